"""A damaged reply gives a history or a PluginError. PROMETHEUS_FUZZ_CASES sets the number of cases."""

import json
import os
import random
import re

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.prometheus import summary
from kubectl_quota.sources.prometheus.reply import Series, decode_series
from kubectl_quota.sources.prometheus.summary import summarize_peak, summarize_workloads
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache

LABELS = {"pod": "web-abcde", "prefix": "web", "container": "app", "owner_kind": "Job", "owner_name": "web"}
QUERY_NAMES = [f"{kind} {resource}" for kind in ("hourly", "total", "peak") for resource in ("cpu", "memory")]
QUERY_NAMES += ["cpu p95", "owners", "oom limits"]
TOKENS = [b"null", b"[]", b"{}", b'"NaN"', b'"+Inf"', b'"-1"', b'"1e308"', b"1e999", b'""', b"0", b'"\\ud800"', b"\xff"]


def build_reply(value="0.5"):
    series = {"metric": LABELS, "value": [7200, value], "values": [[3600, value], [7200, value]]}
    return json.dumps({"status": "success", "data": {"result": [series]}}).encode()


def summarize_replies(bodies):
    results = {name: decode_series(200, body) for name, body in bodies.items()}
    return summarize_workloads(NamespaceIndex(ObjectCache(None), "shop"), results, 0, 2), summarize_peak(results)


@pytest.mark.parametrize("value", ["NaN", "+Inf", "-1", "1e300", ""])
def test_impossible_sample_is_an_error(value):
    with pytest.raises(PluginError, match="not a query result"):
        decode_series(200, build_reply(value))


def test_total_use_is_summed_once_for_workloads_that_share_a_prefix(monkeypatch):
    calls, sum_series = [], summary._sum_series
    monkeypatch.setattr(summary, "_sum_series", lambda series: calls.append(1) or sum_series(series))
    samples = [(3600, 0.5), (7200, 0.5)]
    pods = [Series(LABELS | {"pod": f"web-{name}", "owner_name": name}, samples[0], samples) for name in "abc"]
    results = dict.fromkeys(QUERY_NAMES, pods) | {"total cpu": pods[:1]}
    workloads = summarize_workloads(NamespaceIndex(ObjectCache(None), "shop"), results, 0, 2)
    assert ([history["app"].total_peak["cpu"] for history in workloads.values()], len(calls)) == ([500] * 3, 2)


def test_damaged_replies_never_crash():
    generator, intact = random.Random(1), dict.fromkeys(QUERY_NAMES, build_reply())
    assert summarize_replies(intact)[0]["Job/web"]["app"].cpu_p95 == 500
    outcomes = set()
    for _ in range(int(os.environ.get("PROMETHEUS_FUZZ_CASES", "1000"))):
        body = build_reply()
        for _ in range(generator.randint(1, 3)):
            spans = [match.span() for match in re.finditer(rb'"[^"]*"|\d+|\[[^][]*\]|\{[^{}]*\}|\S', body)]
            start, end = generator.choice(spans)
            body = body[:start] + generator.choice([*TOKENS, b"", generator.randbytes(2)]) + body[end:]
        try:
            outcomes.add(bool(summarize_replies(intact | {generator.choice(QUERY_NAMES): body})))
        except PluginError:
            outcomes.add(False)
    assert outcomes == {True, False}
