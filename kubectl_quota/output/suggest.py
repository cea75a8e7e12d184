"""Suggested quotas as YAML manifests, with a comment that gives the reason for each value."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from kubectl_quota.findings.suggest_schema import Suggestion, SuggestReport
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.quantity import format_quantity
from kubectl_quota.output.serialization import format_yaml
from kubectl_quota.output.text_writer import escape_control_characters, wrap_text

_MAX_WIDTH = 80
_KEY_INDENT = "    "
_DEFAULTS_COMMENT = "Check these defaults for containers that set no value: the quota counts them."


def format_suggestions(report: SuggestReport, named_namespaces: Collection[str] | None = None) -> str:
    """Return `report` as YAML. A namespace outside `named_namespaces`, if given, is left to `kubectl apply -n`."""
    comments: dict[str | None, list[str]] = defaultdict(list)
    for gap in report.missing_data:
        comments[gap.namespace].append(f"Gap: {gap.message}.")
    for finding in report.findings:
        comments[finding.namespace].append(f"Warning: {finding.message}")
    documents = []
    for suggestion in report.suggestions:
        is_named = named_namespaces is None or suggestion.namespace in named_namespaces
        quota, *limit_ranges = (
            manifest if is_named else manifest | {"metadata": {"name": manifest["metadata"]["name"]}}
            for manifest in suggestion.manifests
        )
        quota_comments = [*comments.pop(None, []), *comments[suggestion.namespace]]
        documents.append("".join(_format_quota(suggestion, quota, quota_comments)))
        documents += [_format_comment(_DEFAULTS_COMMENT) + format_yaml(limit_range) for limit_range in limit_ranges]
    return "---\n".join(documents)


def _format_quota(suggestion: Suggestion, manifest: dict[str, Any], comments: Sequence[str]) -> Iterator[str]:
    yield from map(_format_comment, comments)
    if suggestion.omitted_keys_reason:
        yield _format_comment(f"Keys are omitted, because {suggestion.omitted_keys_reason}.")
    if suggestion.other_quotas:
        others = join_items(suggestion.other_quotas)
        yield _format_comment(f"The limits of {others} still apply. To replace a quota, pass its name as --name.")
    scopes = {key: value for key, value in manifest["spec"].items() if key != "hard"}
    yield format_yaml({key: value for key, value in manifest.items() if key != "spec"})
    yield format_yaml({"spec": scopes}) if scopes else "spec:\n"
    yield "  hard:\n"
    for row in suggestion.resources:
        current = "" if row.current in (None, row.suggested) else f"; {row.current} today"
        yield _format_comment(f"{row.reason}{current}", _KEY_INDENT)
        if row.peak is not None:
            yield _format_comment(f"use peaked at {format_quantity(row.name, row.peak)}", _KEY_INDENT)
        yield f"{_KEY_INDENT}{_format_scalar(row.name)}: {_format_scalar(str(row.suggested))}\n"


def _format_comment(text: str, indent: str = "") -> str:
    prefix = f"{indent}# "
    return "".join(f"{prefix}{line}\n" for line in wrap_text(escape_control_characters(text), _MAX_WIDTH - len(prefix)))


def _format_scalar(text: str) -> str:
    """Return `text` as YAML on one line. As a mapping key, a very long one would get a line of its own."""
    return format_yaml([text]).removeprefix("- ").strip()
