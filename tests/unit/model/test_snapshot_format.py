"""Every released snapshot format stays readable. Never regenerate a file: add one for the new format."""

import json
import re
from collections import Counter

import pytest

from tests.support.builders import build_deployment
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.data import DATA_DIRECTORY
from tests.support.reports import get_consumers, get_finding, get_quota_rows, get_workload, list_causes

FORMAT_1 = DATA_DIRECTORY / "snapshot-v1.json"
FORMAT_2 = DATA_DIRECTORY / "snapshot-v2.json"


def test_usage_reads_format_1():
    usage = run_json_report("usage", "--snapshot", FORMAT_1)
    assert get_consumers(get_quota_rows(usage)["requests.cpu"]) == {
        "Deployment/web": "1500m",
        "StatefulSet/db": "250m",
    }
    assert [gap["message"] for gap in usage["gaps"]] == ["may not list secrets"]
    assert "drift" not in list_causes(usage)


def test_explain_reads_format_1():
    finding = get_finding(run_json_report("explain", "deploy/web", "--snapshot", FORMAT_1), "exceeded-quota")
    assert (finding["responsible"], finding["resources"]) == (["ResourceQuota/compute"], ["requests.cpu"])


def test_whatif_reads_format_1_field_ownership():
    whatif = run_json_report("whatif", "--snapshot", FORMAT_1, manifests=[build_deployment(replicas=None, cpu="500m")])
    assert get_workload(whatif, "web")["replicas"] == 1
    assert "rollout-assumed" in list_causes(whatif)


@pytest.mark.parametrize("args", [["usage"], ["usage", "-A"], ["whatif"], ["explain", "deploy/web"]])
def test_commands_print_snapshot_age(args):
    assert re.search(r"snapshot taken \d+[smhd] ago", run_cli(*args, "--snapshot", FORMAT_1).unwrapped_stdout)


@pytest.mark.parametrize(
    ("change", "expected_error"),
    [({"version": 3}, "format 3 needs a newer kubectl-quota"), ({"read": 7}, "header is damaged")],
)
def test_unsupported_or_corrupt_header_exits_2(tmp_path, change, expected_error):
    saved = json.loads(FORMAT_1.read_text())
    saved["snapshot"] |= change
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    result = run_cli("usage", "--snapshot", tmp_path / "saved.json")
    assert result.exit_code == 2
    assert expected_error in result.stderr


@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_2])
def test_every_object_and_field_of_a_saved_snapshot_is_read(path):
    def list_fields(value, prefix=""):
        if isinstance(value, list):
            return [*list_fields(item, prefix) for item in value]
        if isinstance(value, dict):
            return [*list_fields(item, f"{prefix}.{key}") for key, item in value.items() if key != "managedFields"]
        return [(prefix, value)]

    exported = json.loads(run_cli("snapshot", "--snapshot", path).stdout)
    assert Counter(list_fields(json.loads(path.read_text())["items"])) <= Counter(list_fields(exported["items"]))


def test_format_1_cannot_tell_whether_an_omitted_request_is_kept():
    whatif = run_json_report("whatif", "--snapshot", FORMAT_1, manifests=[build_deployment(replicas=1, memory="1Gi")])
    assert (whatif["verdict"], list_causes(whatif, "error")) == ("unknown", [])


@pytest.mark.parametrize(("flags", "expected_replicas"), [((), 1), (("--server-side",), 2)])
def test_format_2_records_field_ownership(flags, expected_replicas):
    whatif = run_json_report("whatif", *flags, "--snapshot", FORMAT_2, manifests=[build_deployment(replicas=None)])
    web = get_workload(whatif, "web")
    assert (web["replicas"], web["podCost"], web["rollout"]) == (expected_replicas, {"requests.cpu": "700m"}, None)
    assert [part["source"] for part in web["podCostParts"]] == ["set in the live Deployment/web, and kept by the apply"]


def test_format_2_header_survives_export_and_tolerates_unknown_keys(tmp_path):
    saved = json.loads(FORMAT_2.read_text())
    (tmp_path / "saved.json").write_text(json.dumps(saved | {"snapshot": saved["snapshot"] | {"future": {"a": 1}}}))
    header = json.loads(run_cli("snapshot", "--snapshot", tmp_path / "saved.json").stdout)["snapshot"]
    for key in ("serverVersion", "dryRuns"):
        assert header[key] == saved["snapshot"][key]
        assert header[key]
