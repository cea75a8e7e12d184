"""Predict random releases in shared namespaces, apply them, and compare: as they are, and at the printed increase."""

from typing import NamedTuple

import pytest

from tests.support.oracle import list_seeds
from tests.support.random_releases import run_releases

BATCH_SIZE = 5


class Observation(NamedTuple):
    seed: str
    was_raised: bool
    verdict: str
    findings: list
    stuck_workloads: set
    rejected_workloads: set
    was_overadmitted: bool

    def has_cause(self, cause):
        return any(finding["cause"] == cause for finding in self.findings)


def find_increase_command(report):
    findings = (item for item in report["findings"] if item["severity"] == "error" or item["cause"] == "rollout-race")
    fixes = (fix for finding in findings for fix in finding["fixes"])
    return next((fix["command"] for fix in fixes if fix["action"] == "raise the quota"), None)


def observe_release(release, raises_quota=False):
    report = release.run_report("whatif", manifests=release.manifests)
    if command := raises_quota and find_increase_command(report):
        release.paste_command(command)
        report = release.run_report("whatif", manifests=release.manifests)
    stuck_workloads = release.apply_manifests()
    return Observation(
        release.seed,
        bool(command),
        report["verdict"],
        report["findings"],
        stuck_workloads,
        release.list_rejected_workloads(),
        release.was_overadmitted,
    )


def assert_prediction(observation):
    is_race = observation.has_cause("rollout-race")
    rollout_errors = [
        item for item in observation.findings if item["severity"] == "error" and item["stage"] == "rollout"
    ]
    if observation.was_raised:
        assert not (rollout_errors or is_race or observation.stuck_workloads), observation
    elif observation.stuck_workloads:
        assert rollout_errors or is_race, observation
    else:
        assert is_race or not rollout_errors, observation


@pytest.mark.parametrize("batch_seed", list_seeds(1))
def test_release_is_stuck_only_as_predicted(batch_seed, control_plane, wait_for_admission, record_property):
    seeds = [f"{batch_seed}-{index}" for index in range(BATCH_SIZE)]
    observations = run_releases(control_plane, wait_for_admission, seeds, observe_release)
    if repeated_seeds := [item.seed for item in observations if find_increase_command({"findings": item.findings})]:
        observations += run_releases(
            control_plane,
            wait_for_admission,
            repeated_seeds,
            lambda release: observe_release(release, raises_quota=True),
        )
    for item in observations:
        causes = sorted({finding["cause"] for finding in item.findings})
        outcome = "stuck" if item.stuck_workloads else "rejected" if item.rejected_workloads else "clean"
        record_property("release", [item.seed, item.was_raised, item.verdict, outcome, item.was_overadmitted, causes])
    for observation in observations:
        if not observation.was_overadmitted:  # the server did not enforce the quota, so it is no oracle
            assert_prediction(observation)
