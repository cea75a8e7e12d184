"""How far a fix reduces a container whose use is unknown."""

import pytest

from tests.support.builders import build_job
from tests.support.cli_runner import run_snapshot_whatif
from tests.support.reports import get_first_finding
from tests.support.state_builders import build_quota_snapshot


@pytest.mark.parametrize(
    ("hard_cpu", "verdict", "expected_changes"),
    [("1500m", "at-risk", ["requests.cpu=500m"]), ("1490m", "at-risk", []), ("300m", "blocked", ["requests.cpu=300m"])],
)
def test_unmeasured_container_is_at_most_halved_unless_the_release_is_blocked(hard_cpu, verdict, expected_changes):
    job = build_job(fields={"parallelism": 3, "completions": 3}, cpu="1")
    report = run_snapshot_whatif(build_quota_snapshot({"requests.cpu": hard_cpu}), job)
    fixes = (fix for fix in get_first_finding(report)["fixes"] if fix["action"] == "shrink the pod")
    assert (report["verdict"], [fix["summary"].partition(" for ")[0] for fix in fixes]) == (verdict, expected_changes)
