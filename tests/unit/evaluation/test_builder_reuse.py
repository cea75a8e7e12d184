"""`whatif -A` reuses each ScenarioBuilder while it looks for safe values. A new builder must give the same findings."""

import random

import pytest

from kubectl_quota.commands.whatif import report
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from tests.support.builders import build_hpa, build_limit_range, build_pod, build_quota
from tests.support.cli_runner import run_json_report
from tests.support.fleet_builders import build_namespace, build_running_deployment
from tests.support.state_builders import build_quota_snapshot


def initialize_again(builder, manifests):
    builder.__init__(builder.cache, builder.options, builder.namespace, manifests)


def record_findings(monkeypatch, snapshot, manifests):
    """Return the findings of every evaluation of a namespace during one run."""
    recorded, compare = [], report.compare_with_baseline

    def compare_and_record(*arguments):
        findings = compare(*arguments)
        recorded.append([(finding.identity, finding.severity, finding.change) for finding in findings])
        return findings

    with monkeypatch.context() as patch:
        patch.setattr(report, "compare_with_baseline", compare_and_record)
        assert run_json_report("whatif", "-A", manifests=manifests, snapshot=snapshot)["safeValues"]
    return recorded


@pytest.mark.parametrize("seed", range(6))
def test_reused_builders_give_the_findings_of_new_ones(monkeypatch, seed):
    rng = random.Random(seed)

    def build_random_policy():
        limit_range = build_limit_range(default={"cpu": rng.choice(["200m", "1"])}, max={"cpu": rng.choice(["1", "2"])})
        return {"limits.cpu": rng.choice(["2", "8"])}, limit_range

    snapshot = []
    for name in "abcd":
        hard, limit_range = build_random_policy()
        objects = [
            *build_running_deployment(f"w{index}", rng.randint(1, 4), cpu=f"{rng.randint(1, 15)}00m")
            for index in range(2)
        ]
        objects += rng.sample([limit_range, build_hpa("w0", 6), build_pod(cpu="3", limits={"cpu": "3"})], 2)
        snapshot += build_namespace(name, *build_quota_snapshot(hard, *objects))
    hard, limit_range = build_random_policy()
    manifests = [limit_range, build_quota(hard)]
    reused = record_findings(monkeypatch, snapshot, manifests)
    monkeypatch.setattr(ScenarioBuilder, "replace_policy_amounts", initialize_again)
    assert reused == record_findings(monkeypatch, snapshot, manifests)
