"""Predicted rollouts compared with outcomes recorded from the real Deployment controller."""

import json

import pytest

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import build_deployment
from tests.support.cli_runner import run_json_report
from tests.support.data import DATA_DIRECTORY
from tests.support.reports import get_workload, list_causes
from tests.support.rollout_oracle import assert_race_prediction
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot

CASES = json.loads((DATA_DIRECTORY / "rollouts.json").read_text())
RACING_CASES = [case for case in CASES if case["timing_reason"] == "scale-up-race"]
DETERMINISTIC_CASES = [case for case in CASES if case not in RACING_CASES]


def build_deployments(case):
    """Return the old and the new Deployment of `case`."""
    fields = {"strategy": case["strategy"]}
    return [
        build_deployment("web", case[revision]["replicas"], fields, requests=case[revision]["requests"], image=revision)
        for revision in ("old", "new")
    ]


def run_whatif(case):
    old, new = build_deployments(case)
    snapshot = build_quota_snapshot(case["quota_hard"], *build_deployment_tree(old), other_usage=case["other_usage"])
    return run_json_report("whatif", manifests=[new], snapshot=snapshot)


@pytest.mark.parametrize("case", DETERMINISTIC_CASES, ids=lambda case: str(case["id"]))
def test_predicted_outcome_and_pod_counts_equal_recording(case):
    report = run_whatif(case)
    rollout = get_workload(report, "web")["rollout"]
    assert (report["verdict"] == "blocked") == (case["outcome"] == "stuck")
    assert (rollout["newPods"], rollout["oldPods"]) == (case["final_new_pods"], case["final_old_pods"])
    if case["timing_reason"] == "termination":
        assert rollout["outcome"] in ("clean", "throttled")
        # Slow termination can throttle a rollout that is predicted clean, which requires a note.
        is_underestimated = rollout["outcome"] == "clean" and case["outcome"] != "clean"
        assert not is_underestimated or "slow-termination" in list_causes(report)
    else:
        assert rollout["outcome"] == case["outcome"]


@pytest.mark.parametrize("case", RACING_CASES, ids=lambda case: str(case["id"]))
def test_scale_up_race_prediction_covers_both_recorded_runs(case):
    usage_budget = {
        key: parse_quantity(hard) - parse_quantity(case["other_usage"].get(key, "0"))
        for key, hard in case["quota_hard"].items()
    }
    runs = case, case["rerun_with_quick_termination"]
    observed_states = [(run["final_new_pods"], run["final_old_pods"]) for run in runs]
    assert_race_prediction(run_whatif(case), *build_deployments(case), usage_budget, observed_states)
