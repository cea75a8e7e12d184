"""Which live objects --release prunes, and which deploy tool a release is evaluated for."""

import pytest

from tests.support.builders import build_deployment, build_object, build_pvc, build_stateful_set, set_metadata
from tests.support.cli_runner import run_snapshot_report
from tests.support.reports import get_quota_rows, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot, build_quota_with_status

TRACKING_ID, SYNC_OPTIONS = "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/sync-options"
ARGO = {TRACKING_ID: "shop:apps/Deployment:shop/old"}
HELM = {"meta.helm.sh/release-name": "shop"}
INSTANCE = {"app.kubernetes.io/instance": "shop"}


def list_deleted_objects(report):
    return [change["object"] for change in report["namespaces"][0]["changes"] if change["action"] == "delete"]


def build_managers(manager):
    return {"managedFields": [{"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": {}}}]}


@pytest.mark.parametrize(
    ("metadata", "release", "is_pruned"),
    [
        ({"annotations": ARGO}, "shop", True),
        ({"annotations": ARGO}, "other", False),
        ({"annotations": {TRACKING_ID: "team_shop:apps/Deployment:shop/old"}}, "shop", True),
        ({"annotations": {TRACKING_ID: "team_shop:apps/Deployment:shop/old"}}, "team/shop", True),
        ({"annotations": {TRACKING_ID: "team_shop:apps/Deployment:shop/old"}}, "other/shop", False),
        ({"annotations": ARGO | {SYNC_OPTIONS: "Validate=false, Prune=false"}}, "shop", False),
        ({"annotations": ARGO | {SYNC_OPTIONS: "Prune=confirm"}}, "shop", False),
        ({"annotations": ARGO | {SYNC_OPTIONS: "Delete=false"}}, "shop", True),
        ({"labels": INSTANCE}, "shop", True),
        ({"labels": INSTANCE} | build_managers("argocd-controller"), "shop", True),
        ({"labels": INSTANCE} | build_managers("kubectl-client-side-apply"), "shop", False),
        ({"labels": INSTANCE, "annotations": {"meta.helm.sh/release-name": "other"}}, "shop", False),
        ({"annotations": HELM}, "shop", True),
        ({"annotations": HELM | {SYNC_OPTIONS: "Prune=false"}}, "shop", True),
        ({"annotations": HELM | {"helm.sh/resource-policy": "keep"}}, "shop", False),
    ],
)
def test_release_prunes_the_objects_that_its_tool_tracks(metadata, release, is_pruned):
    old = build_deployment("old", 2, cpu="1")
    old["metadata"] |= metadata
    snapshot = build_quota_snapshot({"requests.cpu": 2}, *build_deployment_tree(old))
    manifests = [build_deployment("new", 1, cpu="1")]
    report = run_snapshot_report("whatif", "--release", release, snapshot=snapshot, manifests=manifests)
    assert list_deleted_objects(report) == ["Deployment/old"] * is_pruned
    assert (report["verdict"] == "blocked") != is_pruned


def test_label_tracking_does_not_prune_the_claims_of_a_stateful_set():
    database = set_metadata(build_stateful_set(replicas=0, storage="1Gi"), labels=INSTANCE)
    claims = [set_metadata(build_pvc(name), labels=INSTANCE) for name in ("data-db-0", "cache")]
    snapshot = [
        build_quota_with_status({"persistentvolumeclaims": 2}, {"persistentvolumeclaims": 2}),
        database,
        *claims,
    ]
    report = run_snapshot_report("whatif", "--release", "shop", snapshot=snapshot, manifests=[database])
    assert list_deleted_objects(report) == ["PersistentVolumeClaim/cache"]


@pytest.mark.parametrize(("annotations", "verdict"), [(HELM, "blocked"), (ARGO, "fits")])
def test_live_objects_decide_whether_helm_writes_a_record(annotations, verdict):
    settings = build_object("v1", "ConfigMap", "settings")
    hooks = {"helm.sh/hook": "pre-upgrade", "argocd.argoproj.io/hook": "PreSync"}
    manifests = [settings, build_object("v1", "ServiceAccount", "migrate", annotations=hooks)]
    snapshot = [build_quota_with_status({"secrets": 1}, {"secrets": 1}), set_metadata(settings, annotations)]
    assert run_snapshot_report("whatif", snapshot=snapshot, manifests=manifests)["verdict"] == verdict


@pytest.mark.parametrize(
    ("hard", "history_max", "verdict", "causes", "after_apply"),
    [
        (5, 4, "fits", [], "4"),
        (5, 10, "fits", ["history-fills-quota"], "5"),
        (5, 0, "fits", ["history-fills-quota"], "5"),
        (4, 4, "blocked", ["exceeded-quota"], "4"),
        (4, 3, "at-risk", ["exceeded-quota"], "3"),
    ],
)
def test_history_max_bounds_the_release_records(hard, history_max, verdict, causes, after_apply):
    web = build_deployment(replicas=0)
    records = [build_object("v1", "Secret", f"sh.helm.release.v1.shop.v{number}") for number in range(7, 11)]
    snapshot = [build_quota_with_status({"secrets": hard}, {"secrets": 4}), set_metadata(web, HELM), *records]
    flags = "--release", "shop", "--history-max", history_max
    report = run_snapshot_report("whatif", *flags, snapshot=snapshot, manifests=[web])
    assert (report["verdict"], list_causes(report)) == (verdict, causes)
    assert get_quota_rows(report)["secrets"]["afterApply"] == after_apply
