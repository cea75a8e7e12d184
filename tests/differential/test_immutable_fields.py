"""Each `immutable-field` error, and each update without one, is compared with a server dry run of the apply."""

import copy
import json
from functools import reduce
from operator import getitem

import pytest

from tests.support.builders import (
    build_daemon_set,
    build_deployment,
    build_job,
    build_pod,
    build_pvc,
    build_stateful_set,
    set_metadata,
)
from tests.support.cli_runner import run_cli, run_json_report, run_snapshot_cli, run_snapshot_whatif
from tests.support.data import DATA_DIRECTORY
from tests.support.reports import get_finding, list_causes
from tests.support.state_builders import build_quota_snapshot

CLAIM_TEMPLATE = ("volumeClaimTemplates", 0)
CONTAINER = ("template", "spec", "containers", 0)
DATABASE = build_stateful_set(replicas=0, storage="1Gi", fields={"serviceName": "db"})
DATABASE["spec"]["template"]["metadata"]["labels"]["tier"] = "data"
CLAIM_ANNOTATIONS = (*CLAIM_TEMPLATE, "metadata", "annotations")


def build_annotated_database(annotations):
    database = copy.deepcopy(DATABASE)
    database["spec"]["volumeClaimTemplates"][0]["metadata"]["annotations"] = annotations
    return database


# Each is an object, a path in its spec, and the new value there.
UPDATES = [
    (DATABASE, (*CLAIM_TEMPLATE, "spec", "resources", "requests", "storage"), "2Gi"),
    (DATABASE, (*CLAIM_TEMPLATE, "spec", "resources", "requests", "storage"), "1024Mi"),
    (DATABASE, (*CLAIM_TEMPLATE, "spec", "storageClassName"), "fast"),
    (DATABASE, (*CLAIM_TEMPLATE, "spec", "accessModes"), ["ReadWriteMany"]),
    (DATABASE, (*CLAIM_TEMPLATE, "spec", "volumeMode"), "Block"),
    (DATABASE, (*CLAIM_TEMPLATE, "spec", "volumeMode"), "Filesystem"),
    (DATABASE, (*CLAIM_TEMPLATE, "spec", "selector"), {"matchLabels": {"tier": "data"}}),
    (DATABASE, (*CLAIM_TEMPLATE, "spec", "dataSource"), {"kind": "PersistentVolumeClaim", "name": "seed"}),
    (DATABASE, (*CLAIM_TEMPLATE, "metadata", "labels"), {"chart": "v2"}),
    (DATABASE, (*CLAIM_TEMPLATE, "metadata", "name"), "wal"),
    (DATABASE, CLAIM_ANNOTATIONS, {"backup": "daily"}),
    (DATABASE, CLAIM_ANNOTATIONS, {"backup": ""}),
    (DATABASE, CLAIM_ANNOTATIONS, {}),
    (build_annotated_database({"backup": "daily"}), CLAIM_ANNOTATIONS, {"backup": "daily"}),
    (build_annotated_database({"backup": "daily"}), CLAIM_ANNOTATIONS, {"backup": "hourly"}),
    (build_annotated_database({"backup": "daily"}), CLAIM_ANNOTATIONS, {"backup": None}),
    (build_annotated_database({"backup": "daily"}), CLAIM_ANNOTATIONS, None),
    (build_annotated_database({"backup": ""}), CLAIM_ANNOTATIONS, {"backup": None}),
    (DATABASE, ("volumeClaimTemplates",), None),
    (DATABASE, ("serviceName",), "other"),
    (DATABASE, ("podManagementPolicy",), "Parallel"),
    (DATABASE, ("podManagementPolicy",), "OrderedReady"),
    (DATABASE, ("selector", "matchLabels", "tier"), "data"),
    (DATABASE, (*CONTAINER, "image"), "app:2"),
    (build_deployment(replicas=0), ("selector", "matchExpressions"), [{"key": "app", "operator": "Exists"}]),
    (
        build_daemon_set(spec={"nodeName": "none"}),
        ("selector", "matchExpressions"),
        [{"key": "app", "operator": "Exists"}],
    ),
    (build_job(), (*CONTAINER, "image"), "app:2"),
    (build_job(), (*CONTAINER, "args"), ["--again"]),
    (build_job(cpu="100m"), (*CONTAINER, "resources", "requests", "cpu"), "0.1"),
    (build_job(fields={"completions": 2}), ("completions",), 3),
    (build_job(fields={"completions": 2}), ("parallelism",), 2),
    (build_pvc(storage="2Gi"), ("resources", "requests", "storage"), "1Gi"),
    (build_pvc(storage_class="slow"), ("storageClassName",), "fast"),
    (build_pod(cpu="100m"), ("containers", 0, "resources", "requests", "cpu"), "200m"),
    (build_pod(cpu="100m"), ("containers", 0, "image"), "app:2"),
]


def set_spec_field(obj, path, value):
    """Return a copy of `obj` with `value` at `path` in its spec. None removes the field."""
    updated = copy.deepcopy(obj)
    parent = reduce(getitem, path[:-1], updated["spec"])
    parent[path[-1]] = value
    if value is None:
        del parent[path[-1]]
    return updated


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_immutable_field_errors_match_the_server(namespace, flags):
    originals = [obj | {"metadata": {"name": f"case-{index}"}} for index, (obj, _, _) in enumerate(UPDATES)]
    manifests = [set_spec_field(obj, path, value) for obj, (_, path, value) in zip(originals, UPDATES, strict=True)]
    namespace.apply(*originals, flags=flags)
    report = run_json_report("whatif", "--no-dry-run", manifests=manifests, namespace=namespace, user="viewer")
    reply = namespace.run_kubectl("apply", "-f", "-", "--dry-run=server", "-o", "name", *flags, stdin=manifests)
    rejected = {obj["metadata"]["name"] for obj in manifests} - {line.split("/")[1] for line in reply.stdout.split()}
    errors = (finding for finding in report["findings"] if finding["cause"] == "immutable-field")
    assert {finding["object"].split("/")[1] for finding in errors if finding["severity"] == "error"} == rejected
    assert 0 < len(rejected) < len(UPDATES)


def test_claim_template_annotation_value_is_neither_printed_nor_saved(namespace, tmp_path):
    live_annotations = {"example.com/key": "hunter2", "helm.sh/resource-policy": "keep"}
    namespace.apply(build_annotated_database(live_annotations))
    changed = build_annotated_database(live_annotations | {"example.com/key": "hunter3"})
    result = run_cli("whatif", "-o", "yaml", "-v", manifests=[changed], namespace=namespace)
    (snapshot_path := tmp_path / "snapshot.json").write_text(run_cli("snapshot", namespace=namespace).stdout)
    assert result.exit_code == 1
    assert "hunter" not in result.stdout + result.stderr + snapshot_path.read_text()
    for annotations, expected_verdict in [
        (live_annotations, "unknown"),
        (live_annotations | {"example.com/added": "a"}, "blocked"),
        (live_annotations | {"helm.sh/resource-policy": "delete"}, "blocked"),
        ({"helm.sh/resource-policy": "keep"}, "blocked"),
    ]:
        report = run_json_report(
            "whatif", "--snapshot", snapshot_path, manifests=[build_annotated_database(annotations)]
        )
        assert report["verdict"] == expected_verdict, annotations


def test_unchanged_claim_annotation_is_unknown_in_a_snapshot_that_dropped_its_key(tmp_path):
    database = build_annotated_database({"backup": "daily"})
    live = build_quota_snapshot({"pods": 9}, database)
    saved = json.loads(run_snapshot_cli("snapshot", snapshot=live).stdout)
    del saved["snapshot"]["hasClaimAnnotationKeys"]
    (saved_database,) = (item for item in saved["items"] if item["kind"] == "StatefulSet")
    del saved_database["spec"]["volumeClaimTemplates"][0]["metadata"]["annotations"]
    saved_database["spec"]["volumeClaimTemplates"][0]["spec"]["volumeMode"] = "Filesystem"
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    report = run_json_report("whatif", "--snapshot", tmp_path / "saved.json", manifests=[database])
    assert (report["verdict"], run_snapshot_whatif(live, database)["verdict"]) == ("unknown", "fits")


@pytest.mark.parametrize("annotations", [{}, {"backup": "daily"}])
def test_claim_template_is_unknown_in_snapshot_format_1(annotations):
    manifest = set_spec_field(build_stateful_set(storage="5Gi"), CLAIM_ANNOTATIONS, annotations)
    report = run_json_report("whatif", "--snapshot", DATA_DIRECTORY / "snapshot-v1.json", manifests=[manifest])
    assert "immutable-field" not in list_causes(report)
    assert sum(gap["deciding"] and "claim template" in gap["message"] for gap in report["gaps"]) == 1


@pytest.mark.parametrize(
    "annotations",
    [
        {"helm.sh/hook": "pre-upgrade"},
        {"argocd.argoproj.io/sync-options": "Force=true,Replace=true"},
        {"kustomize.toolkit.fluxcd.io/force": "enabled"},
    ],
)
def test_job_that_the_deploy_tool_recreates_may_change(annotations):
    live, manifest = (set_metadata(build_job(image=image), annotations) for image in ("app:1", "app:2"))
    assert "immutable-field" not in list_causes(run_snapshot_whatif([live], manifest))


def test_job_of_a_flux_kustomization_is_at_risk_since_it_may_force():
    live = set_metadata(build_job(), labels={"kustomize.toolkit.fluxcd.io/name": "apps"})
    assert (
        get_finding(run_snapshot_whatif([live], build_job(image="app:2")), "immutable-field")["severity"] == "warning"
    )
