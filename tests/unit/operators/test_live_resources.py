"""A live custom resource in every command, with CloudNativePG's Cluster and Crunchy's PostgresCluster."""

import json

import pytest

from tests.support.builders import (
    build_container,
    build_limit_range,
    build_object,
    build_pvc,
    set_namespace,
    set_owner,
)
from tests.support.cli_runner import run_cli, run_snapshot_cli, run_snapshot_report, run_snapshot_whatif
from tests.support.reports import get_finding, get_first_finding, get_gap_messages, get_quota_rows, get_workload
from tests.support.state_builders import build_owned_pods, build_quota_snapshot

LABELS = {"cnpg.io/cluster": "main", "cnpg.io/podRole": "instance"}
HARD = {"requests.cpu": "4", "requests.storage": "100Gi"}


def build_cluster(instances=3, cpu="1", size="10Gi", **fields):
    spec = {"instances": instances, "resources": {"requests": {"cpu": cpu}}, "storage": {"size": size}}
    return build_object("postgresql.cnpg.io/v1", "Cluster", "main", spec | fields)


def build_live_objects(cluster, pod_count=3, sidecars=(), hard=HARD, cpu="1"):
    spec = {"containers": [build_container("postgres", cpu), *sidecars]}
    pods = build_owned_pods(cluster, pod_count, LABELS, spec=spec)
    claims = [set_owner(build_pvc(f"main-{index + 1}", "10Gi"), cluster) for index in range(pod_count)]
    usage = {"requests.storage": f"{10 * pod_count}Gi"}
    return build_quota_snapshot(hard, cluster, *pods, *claims, other_usage=usage)


def get_usage_after_apply(report):
    return [row["afterApply"] for row in get_quota_rows(report).values()]


@pytest.mark.parametrize(
    ("changes", "verdict", "action", "expected"),
    [
        ({}, "fits", "none", ["3", "30Gi"]),
        ({"instances": 4}, "fits", "scale", ["4", "40Gi"]),
        ({"instances": 5}, "blocked", "scale", ["5", "50Gi"]),
        ({"cpu": "1300m"}, "fits", "rollout", ["3900m", "30Gi"]),
        ({"cpu": "1400m"}, "blocked", "rollout", ["4200m", "30Gi"]),
        ({"size": "40Gi"}, "blocked", "none", ["3", "120Gi"]),
    ],
)
def test_update_of_live_resource(changes, verdict, action, expected):
    report = run_snapshot_whatif(build_live_objects(build_cluster()), build_cluster(**changes))
    assert (report["verdict"], get_usage_after_apply(report)) == (verdict, expected)
    assert report["namespaces"][0]["changes"][0]["action"] == action


def test_claims_with_similar_names_do_not_count_for_resource():
    other_claims = [build_pvc(name, "1Gi") for name in ("mainz-1", "main-1-copy", "mai-1", "main", "main-x")]
    snapshot = [*set_namespace(other_claims), *build_live_objects(build_cluster())]
    assert get_usage_after_apply(run_snapshot_whatif(snapshot, build_cluster(instances=4))) == ["4", "40Gi"]


def test_replicas_flag_on_live_resource_has_patch_of_its_own_field():
    snapshot = build_live_objects(build_cluster())
    report = run_snapshot_report("whatif", "cluster/main", "--replicas", 5, snapshot=snapshot)
    assert (report["verdict"], get_workload(report, "main")["replicasThatFit"]) == ("blocked", 4)
    commands = " ".join(fix["command"] or "" for fix in get_first_finding(report)["fixes"])
    assert (
        'patch cluster.postgresql.cnpg.io main -n shop --type=json -p \'[{"op":"add","path":"/spec/instances"'
        in commands
    )


@pytest.mark.parametrize(
    ("fields", "container"),
    [({"sidecars": [build_container("barman", "100m")]}, "barman"), ({"cpu": "1100m"}, "postgres")],
)
def test_live_pods_outrank_definition(fields, container):
    report = run_snapshot_whatif(build_live_objects(build_cluster(), **fields), build_cluster(instances=4))
    assert (report["verdict"], get_usage_after_apply(report)[0]) == ("blocked", "4400m")
    assert f"does not explain {container}" in get_gap_messages(report)["unmodelled-kind"]


@pytest.mark.parametrize(("live_plugins", "verdict"), [([{"name": "barman"}], "fits"), ([], "unknown")])
def test_plugin_sidecar_is_gap_until_live_pods_show_it(live_plugins, verdict):
    snapshot = build_live_objects(build_cluster(plugins=live_plugins))
    assert run_snapshot_whatif(snapshot, build_cluster(4, plugins=[{"name": "barman"}]))["verdict"] == verdict


def test_scaling_live_resource_with_uncovered_field_is_unknown():
    snapshot = build_live_objects(build_cluster(scratch={"resources": {"requests": {"storage": "1Ti"}}}))
    assert run_snapshot_report("whatif", "cluster/main", "--replicas", 4, snapshot=snapshot)["verdict"] == "unknown"


@pytest.mark.parametrize(("used", "verdict"), [("0", "blocked"), ("3", "unknown")])
def test_dump_without_pods_does_not_assume_that_resource_runs(used, verdict):
    snapshot = build_quota_snapshot(HARD, build_cluster(), other_usage={"requests.cpu": used})
    assert run_snapshot_whatif(snapshot, build_cluster(5))["verdict"] == verdict


def test_usage_shows_headroom_and_next_update():
    workload = get_workload(run_snapshot_report("usage", snapshot=build_live_objects(build_cluster())), "main")
    assert (workload["pods"], workload["replicasThatFit"], workload["nextRollout"]) == (3, 4, "clean")


def test_suggest_sizes_namespace_that_has_only_operator_pods():
    result = run_snapshot_cli("suggest", snapshot=build_live_objects(build_cluster()))
    assert (result.exit_code, "requests.cpu" in result.stdout) == (0, True)


@pytest.mark.parametrize("target", [(), ("cluster/main",)])
def test_explain_needs_no_event(target):
    report = run_snapshot_report("explain", *target, snapshot=build_live_objects(build_cluster(5), pod_count=4))
    finding = get_finding(report, "exceeded-quota")
    assert (finding["object"], finding["severity"]) == ("Cluster/main", "error")


def test_explain_fix_names_field_of_sidecar():
    claim = {"resources": {"requests": {"storage": "1Gi"}}}
    instance = {"name": "a", "resources": {"requests": {"cpu": "1"}}, "dataVolumeClaimSpec": claim}
    cluster = build_object("postgres-operator.crunchydata.com/v1", "PostgresCluster", "main", {"instances": [instance]})
    report = run_snapshot_report(
        "explain", "postgrescluster/main", snapshot=[*build_live_objects(build_cluster()), cluster]
    )
    summaries = " ".join(fix["summary"] for fix in get_finding(report, "must-specify")["fixes"])
    assert "spec.instances[0].sidecars.replicaCertCopy.resources.requests.cpu: 100m" in summaries


def test_fix_keeps_defaults_that_setting_one_amount_would_remove():
    spec = {"nodeSets": [{"name": "a", "count": 1}]}
    resource = build_object("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "logs", spec)
    report = run_snapshot_whatif(build_quota_snapshot(HARD), resource)
    summaries = " ".join(fix["summary"] for fix in get_finding(report, "must-specify")["fixes"])
    assert "podTemplate.spec.containers[0].name: elasticsearch" in summaries
    assert "containers[0].resources.limits.memory: 2Gi" in summaries


def test_snapshot_saves_only_fields_that_definition_reads(tmp_path):
    secret = {"env": [{"name": "PASSWORD", "value": "hunter2"}], "bootstrap": {"initdb": {"postInitSQL": ["hunter2"]}}}
    widget = set_owner(build_object("example.com/v1", "Widget", "other", {"token": "hunter2"}), build_cluster())
    objects = [*build_live_objects(build_cluster(**secret)), widget, *build_owned_pods(widget, 1), build_limit_range()]
    text = run_cli("snapshot", "-n", "shop", snapshot=set_namespace(objects)).stdout
    assert "hunter2" not in text
    assert "Widget" in {item["kind"] for item in json.loads(text)["items"]}
    (tmp_path / "saved.json").write_text(text)
    for instances, exit_code in ((4, 0), (5, 1)):
        result = run_cli(
            "whatif", "--snapshot", tmp_path / "saved.json", manifests=[build_cluster(instances, **secret)]
        )
        assert result.exit_code == exit_code, result.stdout


@pytest.mark.parametrize(("replicas", "verdict"), [(3, "fits"), (4, "unknown")])
def test_undefined_resource_decides_nothing_if_unchanged(replicas, verdict):
    live = build_object("example.com/v1", "Widget", "main", {"replicas": 3, "defaulted": True})
    desired = build_object("example.com/v1", "Widget", "main", {"replicas": replicas})
    assert run_snapshot_whatif(build_quota_snapshot(HARD, live), desired)["verdict"] == verdict
