"""`suggest` for live namespaces: keys, scopes, defaults and `-A`."""

import json

import pytest
import yaml

from tests.support.builders import build_custom_resource, build_job, build_limit_range, build_quota
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.fleet_builders import build_namespace, build_pod_metrics, build_running_deployment
from tests.support.reports import list_causes
from tests.support.state_builders import build_owned_pods, build_quota_snapshot

WEB = build_running_deployment(cpu="1", memory="1Gi")
UNLIMITED = build_running_deployment("crm")
MIXED = [*UNLIMITED, *build_running_deployment("db", limits={"cpu": "1", "memory": "4Gi"})]


def run_suggest(*flags, snapshot):
    result = run_cli("suggest", *flags, snapshot=snapshot)
    assert result.exit_code == 0, result.stderr
    return list(yaml.safe_load_all(result.stdout))


def test_running_containers_get_no_invented_limit():
    snapshot = build_namespace("shop", *MIXED, *build_pod_metrics(UNLIMITED, memory="3Gi"))
    quota, limit_range = run_suggest(snapshot=snapshot)
    assert list(quota["spec"]["hard"]) == ["requests.cpu", "requests.memory", "pods"]
    assert "default" not in limit_range["spec"]["limits"][0]
    assert run_json_report("whatif", "--strict", manifests=[quota, limit_range], snapshot=snapshot)["exit"] == 0


def test_own_limit_range_is_used_and_checked_against_measured_use(tmp_path):
    defaults = build_limit_range("org", default={"cpu": "2", "memory": "1Gi"})
    (tmp_path / "defaults.json").write_text(json.dumps(defaults))
    snapshot = build_namespace("shop", *MIXED, *build_pod_metrics(UNLIMITED, memory="3Gi"))
    report = run_json_report("suggest", "--limit-range", tmp_path / "defaults.json", snapshot=snapshot)
    quota, limit_range = report["suggestions"][0]["manifests"]
    assert (quota["spec"]["hard"]["limits.memory"], limit_range["spec"]) == ("20Gi", defaults["spec"])
    assert list_causes(report) == ["below-measured-use"]


def test_resized_quota_keeps_its_scopes_and_keys():
    job = build_job(spec={"activeDeadlineSeconds": 60}, cpu="3")
    scoped = build_quota({"requests.cpu": 9}, "batch", scopes=["Terminating"])
    (quota,) = run_suggest("--name", "batch", snapshot=[scoped, job, *WEB, *UNLIMITED])
    assert quota["spec"] == {"scopes": ["Terminating"], "hard": {"requests.cpu": "3"}}


@pytest.mark.parametrize(
    ("name", "expected_hard"),
    [("new", {"requests.cpu": "4"}), ("compute", {"requests.cpu": "4", "pods": "50"})],
)
def test_keys_flag_sizes_only_those_keys_and_drops_no_live_limit(name, expected_hard):
    snapshot = build_quota_snapshot({"requests.cpu": 9, "pods": 50}, *WEB)
    assert run_suggest("--keys", "requests.cpu", "--name", name, snapshot=snapshot)[0]["spec"]["hard"] == expected_hard


def test_current_value_is_beside_each_suggestion():
    snapshot = build_quota_snapshot({"cpu": 9}, *WEB)
    row = run_json_report("suggest", snapshot=snapshot)["suggestions"][0]["resources"][0]
    assert (row["name"], row["current"], row["suggested"]) == ("requests.cpu", "9", "4")
    assert "to roll out Deployment/web; 9 today" in run_cli("suggest", snapshot=snapshot).stdout


def test_namespace_with_only_an_operator_is_sized():
    cluster = build_custom_resource("Cluster", "main")
    (quota,) = run_suggest(snapshot=[cluster, *build_owned_pods(cluster, 1, cpu="2500m", memory="8Gi")])
    assert quota["spec"]["hard"] == {"requests.cpu": "2500m", "requests.memory": "8Gi", "pods": "1"}


def test_all_namespaces_skips_empty_system_and_unsizable_namespaces():
    snapshot = [
        *build_namespace("shop", *WEB),
        *build_namespace("empty"),
        *build_namespace("kube-system", *WEB),
        *build_namespace("broken", build_limit_range(min={"cpu": "2"}), *WEB),
    ]
    report = run_json_report("suggest", "-A", snapshot=snapshot)
    assert [row["namespace"] for row in report["skipped"]] == ["broken", "kube-system"]
    assert run_suggest("-A", snapshot=snapshot) == run_suggest("-n", "shop", snapshot=snapshot)


@pytest.mark.parametrize(
    ("flags", "expected_error"),
    [(("--keys", "limits.memory"), "--limit-range"), (("--keys", "nvidia.com/gpu"), "not a key that a quota counts")],
)
def test_unusable_keys_exit_2(flags, expected_error):
    result = run_cli("suggest", *flags, snapshot=MIXED)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_error in result.stderr
