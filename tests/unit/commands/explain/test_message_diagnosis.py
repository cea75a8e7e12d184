import json
import re

import pytest

from tests.support.builders import build_deployment, build_limit_range, set_namespace
from tests.support.cli_runner import explain_stdin, redirect_stdin, run_cli
from tests.support.data import CAUSE_BY_MESSAGE_CLASS, PASTED_ERRORS, SERVER_MESSAGES
from tests.support.reports import get_first_finding, get_fix, join_finding_text, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_with_status, format_exceeded_quota

CPU_REJECTION = format_exceeded_quota("web-6d4f9c7b8-x2k9q", "requests.cpu", "300m", "900m", 1)


@pytest.mark.parametrize("case", PASTED_ERRORS, ids=lambda case: case["id"])
def test_first_rejection_in_text_is_first_finding(case):
    report, expected = explain_stdin(case["text"]), case["expect"]
    finding = get_first_finding(report)
    quotas = [entry.partition("/")[2] for entry in finding["responsible"]]
    assert (report["exit"], report["gaps"]) == (0, [])
    assert (finding["cause"], finding["resources"]) == (expected["cause"], expected["resources"])
    assert quotas == ([expected["quota"]] if expected["quota"] else [])
    assert {entry["cause"] for entry in case.get("also", ())} - {"not-quota"} <= set(list_causes(report))


def test_recorded_message_reports_its_cause_and_quota():
    for case in SERVER_MESSAGES:
        text, cause = (
            case["message"],
            CAUSE_BY_MESSAGE_CLASS.get(re.sub(r"\.(event|kubectl)$", "", case["class"])),
        )
        finding = get_first_finding(explain_stdin(text))
        assert re.fullmatch(cause or "not-quota", finding["cause"]), text
        assert all(resource in text for resource in finding["resources"])
        if cause and (quota_match := re.search(r"quota: ([\w.-]+)", text)):
            assert finding["responsible"] == [f"ResourceQuota/{quota_match[1]}"]


def test_text_without_rejection_reports_one_note():
    report = explain_stdin("the quota of the mailbox is exceeded")
    assert (report["exit"], list_causes(report, "note")) == (0, ["not-quota"])


def test_more_than_100_rejections_are_truncated_with_count():
    report = explain_stdin("\n".join(format_exceeded_quota(f"job{index}", "pods", 1, 5, 5) for index in range(300)))
    assert len(report["findings"]) == 101
    assert "100 of 300" in report["findings"][-1]["message"]


def test_offline_text_output_has_cause_quantities_and_fix():
    with redirect_stdin(CPU_REJECTION):
        text = run_cli("explain", "-").unwrapped_stdout
    assert text.startswith("Pod/web-6d4f9c7b8-x2k9q was refused by ResourceQuota/compute: it adds")
    assert "300m to requests.cpu, and 100m of 1 was free" in text
    assert json.dumps({"requests.cpu": "1200m"}, separators=(",", ":")) in text


def test_recovered_workload_at_full_quota_is_note():
    objects = [
        build_quota_with_status({"requests.cpu": 1}, {"requests.cpu": 1}),
        *build_deployment_tree(build_deployment(cpu="1"), pod_count=1),
    ]
    finding = get_first_finding(explain_stdin(CPU_REJECTION, snapshot=set_namespace(objects)))
    assert (finding["severity"], finding["object"], finding["fixes"]) == ("note", "Deployment/web", [])


def test_quota_absent_from_namespace_gets_no_fix_command():
    finding = get_first_finding(
        explain_stdin(
            CPU_REJECTION, snapshot=set_namespace([build_quota_with_status({"pods": 1}, {"pods": 0}, "other")])
        )
    )
    assert "has no such quota" in join_finding_text(finding)
    assert get_fix(finding, "raise the quota")["command"] is None


def test_exceeded_quota_missing_from_message_is_also_listed():
    quotas = [
        build_quota_with_status({"requests.cpu": 1}, {"requests.cpu": "900m"}, name) for name in ("compute", "team")
    ]
    finding = get_first_finding(explain_stdin(CPU_REJECTION, snapshot=set_namespace(quotas)))
    assert finding["responsible"] == ["ResourceQuota/compute", "ResourceQuota/team"]


def test_later_limit_range_default_resolves_must_specify():
    text = 'pods "p" is forbidden: failed quota: compute: must specify limits.cpu for: app'
    objects = [
        build_quota_with_status({"limits.cpu": 4}, {"limits.cpu": 0}),
        build_limit_range(default={"cpu": "1"}),
    ]
    assert get_first_finding(explain_stdin(text, snapshot=set_namespace(objects[:1])))["severity"] == "error"
    assert get_first_finding(explain_stdin(text, snapshot=set_namespace(objects)))["severity"] == "note"


@pytest.mark.parametrize(
    "snapshot",
    [None, set_namespace([build_quota_with_status({"requests.storage": "5Gi"}, {"requests.storage": 0})])],
)
def test_rejections_of_one_apply_share_one_quota_increase(snapshot):
    resources = {"a": "10Gi", "b": "8Gi"}
    lines = (
        format_exceeded_quota(name, "requests.storage", size, 0, "5Gi", "persistentvolumeclaims")
        for name, size in resources.items()
    )
    findings = explain_stdin("\n".join(lines), snapshot=snapshot)["findings"]
    assert ['"18Gi"' in get_fix(finding, "raise the quota")["command"] for finding in findings] == [True, True]


@pytest.mark.parametrize(("maximum", "severity"), [("1Gi", "error"), ("1536Mi", "error"), ("2Gi", "note")])
def test_raised_limit_range_maximum_resolves_rejection(maximum, severity):
    text = 'pods "p" is forbidden: maximum memory usage per Container is 1Gi, but limit is 2Gi'
    assert (
        get_first_finding(explain_stdin(text, snapshot=set_namespace([build_limit_range(max={"memory": maximum})])))[
            "severity"
        ]
        == severity
    )


def test_error_text_as_argument_exits_2_and_suggests_stdin():
    result = run_cli("explain", format_exceeded_quota("web", "pods", 1, 2, 2))
    assert (result.exit_code, "`explain -`" in result.stderr) == (2, True)
