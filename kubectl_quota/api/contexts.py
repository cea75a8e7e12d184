"""Extend a function of one cluster to several contexts."""

import functools
from collections.abc import Callable
from typing import Concatenate

from kubectl_quota.findings.context_reports import merge_reports
from kubectl_quota.findings.report_schema import Report
from kubectl_quota.sources.source import Source


def merge_contexts[**P, R: Report](
    function: Callable[Concatenate[Source, P], R],
) -> Callable[Concatenate[Source, P], R]:
    """Make `function` run on each context of its source, and return one report."""

    @functools.wraps(function)
    def read_and_merge(source: Source, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return merge_reports(*source.read_contexts(lambda member: function(member, *args, **kwargs)))

    return read_and_merge
