"""Findings for misconfigured ResourceQuotas and LimitRanges, as the API server stores them."""

import pytest

from tests.support.builders import (
    build_deployment,
    build_limit_range,
    build_object,
    build_pvc,
    build_quota,
    set_metadata,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.reports import get_finding, get_quota_rows, join_messages, list_causes
from tests.support.state_builders import build_quota_with_status
from tests.support.waits import wait_for_pod_count

STORAGE_CLASS_INFIX = ".storageclass.storage.k8s.io/"
IGNORED_KEYS = {
    "nvidia.com/gpu": "requests.nvidia.com/gpu",
    "limits.nvidia.com/gpu": "requests.nvidia.com/gpu",
    "count/deployments": "count/deployments.apps",
    "count/deployment.apps": "count/deployments.apps",
    "count/job": "count/jobs.batch",
    "count/statefulsets.app": "count/statefulsets.apps",
    f"gold{STORAGE_CLASS_INFIX}request.storage": f"gold{STORAGE_CLASS_INFIX}requests.storage",
    "gold.storageclass.k8s.io/persistentvolumeclaims": f"gold{STORAGE_CLASS_INFIX}persistentvolumeclaims",
}
REJECTED_KEYS = {
    "deployments": "count/deployments.apps",
    "routes": "count/routes.route.openshift.io",
    "requests.gold.storage": f"gold{STORAGE_CLASS_INFIX}requests.storage",
    "storage": "requests.storage",
    "limits.hugepages-2Mi": "requests.hugepages-2Mi",
}


def get_key_corrections(report):
    ineffective = [finding for finding in report["findings"] if finding["cause"] == "ineffective-key"]
    return {finding["resources"][0]: finding["message"].partition("; write ")[2].rstrip(".") for finding in ineffective}


@pytest.mark.parametrize("user", ["admin", "viewer"])
def test_key_ignored_by_server_reports_correct_spelling(namespace, user):
    ineffective_keys = IGNORED_KEYS | {"count/events": "", "count/nodes": ""}
    stored = namespace.create(build_quota(dict.fromkeys([*ineffective_keys, "pods"], 2000)))
    assert list(stored["status"]["used"]) == ["pods"]
    usage = run_json_report("usage", namespace=namespace, user=user)
    assert get_key_corrections(usage) == ineffective_keys
    assert [key for key, row in get_quota_rows(usage).items() if row["enforced"]] == ["pods"]


def test_corrected_keys_are_counted_and_yield_no_finding(namespace):
    correct_keys = set(IGNORED_KEYS.values()) | set(REJECTED_KEYS.values()) - {REJECTED_KEYS["routes"]}
    stored = namespace.create(build_pvc(storage_class="gold"), build_quota(dict.fromkeys(correct_keys, "1T")))
    assert set(stored["status"]["used"]) == correct_keys
    assert get_key_corrections(run_json_report("usage", namespace=namespace)) == {}


def test_manifest_key_rejected_by_server_blocks(namespace):
    assert {namespace.try_create(build_quota({key: 1}), dry_run=True)[0] for key in REJECTED_KEYS} == {422}
    whatif = run_json_report("whatif", manifests=[build_quota(dict.fromkeys(REJECTED_KEYS, "1G"))], namespace=namespace)
    assert get_key_corrections(whatif) == REJECTED_KEYS
    assert whatif["verdict"] == "blocked"


@pytest.mark.parametrize("user", ["admin", "viewer"])
def test_misspelled_storage_class_is_corrected_from_classes_or_claims(namespace, user):
    name, misspelled_key = f"fast-{namespace.name}", f"fsat-{namespace.name}{STORAGE_CLASS_INFIX}requests.storage"
    namespace.create(build_object("storage.k8s.io/v1", "StorageClass", name) | {"provisioner": "example.com/none"})
    namespace.create(build_pvc(storage_class=name), build_quota({misspelled_key: "1Gi"}))
    assert get_key_corrections(run_json_report("usage", namespace=namespace, user=user)) == {
        misspelled_key: f"{name}{STORAGE_CLASS_INFIX}requests.storage"
    }


def test_object_count_key_in_pod_scoped_quota_is_ineffective(namespace):
    namespace.create(build_quota({"count/configmaps": 0, "count/pods": 1}, scopes=["Terminating"]))
    assert namespace.try_create(build_object("v1", "ConfigMap", "admitted"))[0] == 201
    assert get_key_corrections(run_json_report("usage", namespace=namespace)) == {"count/configmaps": ""}


def test_memory_with_milli_suffix_reports_fractional_bytes(namespace):
    namespace.create(build_quota({"requests.memory": "500m", "limits.memory": "4000m", "requests.storage": "0.1Gi"}))
    messages = join_messages(run_json_report("usage", namespace=namespace), "fractional-bytes")
    assert "requests.memory is 500m, which is 0.5 bytes. Did you mean 500Mi?" in messages
    assert "limits.memory is only 4 bytes" in messages
    assert "storage" not in messages


def test_limit_range_with_only_max_reports_max_became_default(namespace):
    namespace.create(build_limit_range(max={"cpu": "2"}))
    assert "a container that sets nothing requests 2 cpu" in join_messages(
        run_json_report("usage", namespace=namespace), "max-became-default"
    )


@pytest.mark.parametrize(
    ("first_item", "second_item", "expected_reason"),
    [
        ({"min": {"cpu": "2"}}, {"max": {"cpu": "1"}}, "so nothing can pass"),
        ({"default": {"cpu": "2"}}, {"max": {"cpu": "1"}}, "default of 2 cpu, above the other's max of 1"),
        ({"default": {"cpu": "2"}}, {"default": {"cpu": "1"}}, "each pod gets one at random"),
    ],
)
def test_conflicting_limit_ranges_are_both_named(first_item, second_item, expected_reason):
    usage = run_json_report(
        "usage", snapshot=[build_limit_range("a", **first_item), build_limit_range("b", **second_item)]
    )
    assert get_finding(usage, "limitrange-conflict")["responsible"] == ["LimitRange/a", "LimitRange/b"]
    assert expected_reason in join_messages(usage, "limitrange-conflict")


def test_no_defaults_lists_only_required_keys():
    keys = dict.fromkeys(["cpu", "limits.memory", "requests.ephemeral-storage"], "1G")
    snapshot = [
        build_quota_with_status(keys, dict.fromkeys(keys, 0)),
        build_limit_range(defaultRequest={"cpu": "100m"}),
    ]
    assert get_finding(run_json_report("usage", snapshot=snapshot), "no-defaults")["resources"] == ["limits.memory"]


def test_limit_range_violated_by_running_workload_is_named_with_manager(namespace):
    namespace.create(build_deployment(limits={"cpu": "3"}))
    wait_for_pod_count(namespace, 1)
    namespace.create(set_metadata(build_limit_range(max={"cpu": "2"}), {"meta.helm.sh/release-name": "neighbour"}))
    finding = get_finding(run_json_report("usage", namespace=namespace, user="viewer"), "limitrange-max")
    assert (finding["severity"], finding["responsible"]) == ("warning", ["LimitRange/defaults"])
    assert "Deployment/web runs, but its pods would be refused if re-created" in finding["message"]
    assert "release neighbour" in " ".join(finding["details"])


def test_zero_quota_is_note_naming_its_manager():
    rancher = {"resourcequota.management.cattle.io/default-resource-quota": "true"}
    snapshot = [set_metadata(build_quota_with_status({"secrets": 0}, {"secrets": 1}), labels=rancher)]
    usage = run_json_report("usage", "--fail-above", 0, snapshot=snapshot)
    assert (usage["exit"], list_causes(usage), list_causes(usage, "note")) == (
        0,
        ["managed-quota"],
        ["managed-quota"],
    )
    assert "secrets is limited to 0. Rancher manages it" in join_messages(usage, "managed-quota")
    assert "none allowed" in run_cli("usage", snapshot=snapshot).stdout
