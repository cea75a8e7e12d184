"""Plain `kubectl get` output as the value of --snapshot."""

import pytest
import yaml

from tests.support.builders import build_deployment, build_object, build_pod, build_quota, set_namespace, set_owner
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.reports import get_consumers, get_quota_rows, list_causes
from tests.support.state_builders import build_quota_with_status
from tests.support.waits import wait_for_pod_count, wait_for_usage_report

FULL_QUOTA_OBJECTS = [build_quota_with_status({"pods": 1}, {"pods": 1}), build_pod()]


@pytest.fixture(scope="module")
def shop_namespace(control_plane):
    with Namespace(control_plane) as namespace:
        namespace.create(build_quota({"requests.cpu": 1}), build_deployment(replicas=2, cpu="500m"))
        wait_for_pod_count(namespace, 2)
        yield namespace


def get_comparable_fields(usage):
    """A dump records no context."""
    return [[item | {"context": None} for item in usage[key]] for key in ("namespaces", "findings", "gaps")]


def list_namespace_names(usage):
    return sorted(namespace_report["name"] for namespace_report in usage["namespaces"])


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_dump_report_equals_live_report(shop_namespace, tmp_path, output):
    live = wait_for_usage_report(shop_namespace)
    assert get_comparable_fields(
        run_json_report("usage", "--snapshot", shop_namespace.save_objects(tmp_path / "dump", output=output))
    ) == get_comparable_fields(live)


def test_dump_directory_accepts_mixed_formats_and_duplicate_objects(shop_namespace, tmp_path):
    live = wait_for_usage_report(shop_namespace)
    shop_namespace.save_objects(tmp_path / "policy.yaml", "quota,po", "yaml")
    shop_namespace.save_objects(tmp_path / "workloads.json", "deploy,rs,po")
    (tmp_path / "namespace.yaml").write_text(yaml.safe_dump(shop_namespace.get("Namespace", shop_namespace.name)))
    assert get_comparable_fields(run_json_report("usage", "--snapshot", tmp_path)) == get_comparable_fields(live)


@pytest.mark.parametrize("namespaces", [[], [build_object("v1", "Namespace", name) for name in "ab"]])
def test_dump_with_several_namespaces_requires_namespace_flag(namespaces):
    snapshot = [*namespaces, *set_namespace(FULL_QUOTA_OBJECTS, "a"), *set_namespace(FULL_QUOTA_OBJECTS, "b")]
    assert "choose one with -n" in run_cli("usage", snapshot=snapshot).stderr
    assert list_namespace_names(run_json_report("usage", "-n", "b", snapshot=snapshot)) == ["b"]
    assert list_namespace_names(run_json_report("usage", "-A", snapshot=snapshot)) == ["a", "b"]


def test_only_non_empty_namespace_is_default():
    snapshot = [
        build_object("v1", "Namespace", "a"),
        build_object("v1", "Namespace", "b"),
        *set_namespace(FULL_QUOTA_OBJECTS, "b"),
    ]
    assert list_namespace_names(run_json_report("usage", snapshot=snapshot)) == ["b"]
    assert list_causes(run_json_report("usage", "-n", "a", snapshot=snapshot)) == ["no-quota"]


def test_namespace_absent_from_dump_exits_2():
    result = run_cli("usage", "-n", "other", snapshot=set_namespace(FULL_QUOTA_OBJECTS, "a"))
    assert result.exit_code == 2
    assert 'namespace "other" not found in the snapshot' in result.stderr


@pytest.mark.parametrize(("args", "name"), [((), "default"), (("-n", "shop"), "shop")])
def test_objects_without_namespace_use_selected_namespace(args, name):
    usage = run_json_report("usage", *args, snapshot=FULL_QUOTA_OBJECTS)
    assert (list_namespace_names(usage), get_consumers(get_quota_rows(usage)["pods"])) == ([name], {"Pod/p": "1"})


def test_kind_absent_from_dump_reports_no_drift():
    usage = run_json_report("usage", snapshot=[build_quota_with_status({"secrets": 9}, {"secrets": 4})])
    assert (usage["findings"], get_quota_rows(usage)["secrets"]["unattributed"]) == ([], "4")


def test_custom_resource_usage_is_attributed_to_custom_owner():
    key, tenant = "count/widgets.example.com", build_object("example.com/v1", "Tenant", "t")
    snapshot = set_namespace(
        [
            build_quota_with_status({key: 9}, {key: 1}),
            tenant,
            set_owner(build_object("example.com/v1", "Widget", "w"), tenant),
        ],
        "a",
    )
    assert get_consumers(get_quota_rows(run_json_report("usage", snapshot=snapshot))[key]) == {"Tenant/t": "1"}


def test_snapshots_in_one_directory_track_coverage_per_namespace(tmp_path):
    for name, key in {"a": "secrets", "b": "pods"}.items():
        saved = run_cli("snapshot", snapshot=set_namespace([build_quota_with_status({key: 9}, {key: 0})], name)).stdout
        (tmp_path / f"{name}.json").write_text(saved)
    gaps = {
        name: run_json_report(
            "whatif", "-n", name, "--snapshot", tmp_path, manifests=[build_quota({"secrets": 1}, "new")]
        )["gaps"]
        for name in "ab"
    }
    assert (gaps["a"], [gap["cause"] for gap in gaps["b"]]) == ([], ["not-in-snapshot"])


def test_malformed_object_error_names_file_and_value():
    result = run_cli("usage", snapshot=[build_pod(cpu="lots")])
    assert result.exit_code == 2
    assert "dump.json" in result.stderr
    assert "'lots' is not a quantity" in result.stderr
