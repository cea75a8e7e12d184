"""A custom resource without a definition makes the verdict unknown if anything suggests pods or claims."""

import pytest

from tests.support.builders import build_crd, build_object, build_pod, build_pvc, build_stateful_set, set_owner
from tests.support.cli_runner import run_snapshot_whatif
from tests.support.reports import get_gap_messages
from tests.support.state_builders import build_single_key_quota

CPU_QUOTA = build_single_key_quota("2")


def build_widget(spec, name="main"):
    return build_object("example.com/v1", "Widget", name, spec)


@pytest.mark.parametrize("key", ["requests.cpu", "requests.storage", "pods"])
@pytest.mark.parametrize(
    ("spec", "evidence"),
    [
        ({"instances": [{"replicas": 3}]}, "spec.instances"),
        ({"engine": {"image": "db:1"}}, "spec.engine.image"),
        ({"target": {"resources": {"requests": {"storage": "90Gi"}}}}, "spec.target.resources.requests.storage"),
        ({"version": "8.1"}, "spec.version"),
        ({}, "operator's defaults"),
    ],
)
def test_size_field_under_bounded_key_is_unknown(spec, evidence, key):
    report = run_snapshot_whatif([build_single_key_quota("2", key=key)], build_widget(spec))
    assert report["verdict"] == "unknown"
    assert evidence in get_gap_messages(report)["unmodelled-kind"]


@pytest.mark.parametrize(("api_version", "kind"), [("grafana.integreatly.org/v1", "Grafana"), ("a.io/v1", "SqlJob")])
def test_kind_named_like_product_or_workload_is_unknown(api_version, kind):
    resource = build_object(api_version, kind, "main", {"config": {"log": "debug"}})
    assert run_snapshot_whatif([CPU_QUOTA], resource)["verdict"] == "unknown"


def test_size_field_without_bounded_key_fits():
    quota = build_single_key_quota("2", key="configmaps")
    assert run_snapshot_whatif([quota], build_widget({"replicas": 3}))["verdict"] == "fits"


@pytest.mark.parametrize("owned", [build_pod(), build_pvc(), build_stateful_set()], ids=lambda obj: obj["kind"])
def test_live_object_of_same_kind_that_owns_pods_or_claims_is_evidence(owned):
    live = build_widget({"plan": "small"}, "other")
    report = run_snapshot_whatif([CPU_QUOTA, live, set_owner(owned, live)], build_widget({"plan": "large"}))
    assert report["verdict"] == "unknown"
    assert f"Widget/other owns {owned['kind']}/" in get_gap_messages(report)["unmodelled-kind"]


def test_scale_subresource_is_evidence():
    crd, widget = build_crd("Widget", "example.com"), build_widget({"plan": "large"})
    assert run_snapshot_whatif([CPU_QUOTA, crd], widget)["verdict"] == "fits"
    crd["spec"]["versions"][0]["subresources"] = {"scale": {"specReplicasPath": ".spec.n"}}
    assert run_snapshot_whatif([CPU_QUOTA, crd], widget)["verdict"] == "unknown"
    assert run_snapshot_whatif([CPU_QUOTA], crd, widget)["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
        ("argoproj.io/v1alpha1", "Application"),
        ("argoproj.io/v1alpha1", "ApplicationSet"),
        ("helm.cattle.io/v1", "HelmChart"),
    ],
)
def test_resource_that_deploys_manifests_is_unknown(api_version, kind):
    report = run_snapshot_whatif([CPU_QUOTA], build_object(api_version, kind, "shop", {"interval": "5m"}))
    assert report["verdict"] == "unknown"
    assert f"what {kind}/shop" in get_gap_messages(report)["unmodelled-kind"]


def test_passive_kinds_fit_and_are_listed():
    report = run_snapshot_whatif(
        [CPU_QUOTA],
        build_object("kafka.strimzi.io/v1", "KafkaTopic", "orders", {"replicas": 3}),
        build_object("cert-manager.io/v1", "Certificate", "tls", {"privateKey": {"size": 2048}}),
    )
    assert report["verdict"] == "fits"
    assert "only counted KafkaTopic/orders and Certificate/tls" in get_gap_messages(report)["unmodelled-kind"]
