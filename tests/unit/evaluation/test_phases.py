"""Argo CD sync waves, Helm hooks, and when a release's own policy takes effect."""

import pytest

from tests.support.builders import build_deployment, build_job, build_quota, set_metadata
from tests.support.cli_runner import run_json_report
from tests.support.reports import get_finding, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot


def set_wave(obj, wave, hook=None):
    annotations = {"argocd.argoproj.io/sync-wave": str(wave)}
    return set_metadata(obj, annotations | ({"argocd.argoproj.io/hook": hook} if hook else {}))


def run_whatif(*manifests, live=()):
    return run_json_report("whatif", manifests=list(manifests), snapshot=build_quota_snapshot({"pods": 4}, *live))


@pytest.mark.parametrize(("wave", "verdict"), [(-1, "blocked"), (0, "at-risk"), (1, "fits")])
def test_wave_cannot_use_quota_that_later_wave_releases(wave, verdict):
    live = build_deployment_tree(build_deployment(replicas=4))
    assert (
        run_whatif(build_deployment(replicas=2), set_wave(build_deployment("db"), wave), live=live)["verdict"]
        == verdict
    )


@pytest.mark.parametrize(("wave", "verdict"), [(-1, "fits"), (1, "blocked")])
def test_sync_hook_runs_in_its_wave(wave, verdict):
    report = run_whatif(build_deployment(replicas=4), set_wave(build_job(), wave, "Sync"))
    assert (
        report["verdict"],
        [finding["stage"] for finding in report["findings"] if finding["severity"] == "error"],
    ) == (
        verdict,
        ["hook"] * (verdict == "blocked"),
    )


def test_wave_before_quota_increase_never_gets_healthy():
    report = run_whatif(set_wave(build_deployment(replicas=5), -1), build_quota({"pods": 20}))
    assert (report["verdict"], get_finding(report, "exceeded-quota")["fixes"][0]["action"]) == (
        "blocked",
        "do it in two steps",
    )


@pytest.mark.parametrize(("hook", "causes"), [("pre-install", []), ("pre-install,pre-upgrade", ["next-rollout-stuck"])])
def test_first_hook_precedes_quota_of_its_chart(hook, causes):
    job = set_metadata(build_job(cpu="2"), {"helm.sh/hook": hook})
    report = run_whatif(job, build_quota({"requests.cpu": 1}, "own"), build_deployment(cpu="100m"))
    assert (list_causes(report, "error"), list_causes(report, "warning")) == ([], causes)
