"""The overlap of a CronJob's past runs."""

import pytest

from tests.support.builders import build_cron_job, build_job, set_owner
from tests.support.cli_runner import run_snapshot_whatif
from tests.support.reports import list_causes
from tests.support.state_builders import build_quota_snapshot


@pytest.mark.parametrize(
    ("timestamp", "expected_causes"),
    [("2020-01-01T00:00:00Z", ["jobs-compete"]), ("2020-01-01T00:00:00", ["jobs-compete"]), ("yesterday", [])],
)
def test_run_counts_as_overlapping_only_with_valid_creation_timestamp(timestamp, expected_causes):
    cron_job = build_cron_job(cpu="600m")
    status = {"completionTime": "2020-01-03T00:00:00Z", "conditions": [{"type": "Complete", "status": "True"}]}
    runs = [set_owner(build_job(name), cron_job, creationTimestamp=timestamp) | {"status": status} for name in "ab"]
    report = run_snapshot_whatif(build_quota_snapshot({"requests.cpu": "1"}, cron_job, *runs), cron_job)
    assert list_causes(report) == expected_causes
