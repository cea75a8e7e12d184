"""The usage that each shipped definition predicts. The expected values are computed by hand from operator source."""

import pytest

from kubectl_quota.model.quantity import parse_quantity
from kubectl_quota.sources.definitions.catalog import DefinitionCatalog
from tests.support.builders import build_container, build_limit_range, build_object, build_pod_template
from tests.support.cli_runner import run_snapshot_whatif
from tests.support.reports import get_gap_messages, get_quota_rows
from tests.support.state_builders import build_quota_with_status

KEYS = ("pods", "requests.cpu", "requests.storage")
POLICY = [
    build_quota_with_status(
        dict.fromkeys((*KEYS, "requests.memory"), "1P"), dict.fromkeys((*KEYS, "requests.memory"), 0)
    ),
    build_limit_range(defaultRequest={"cpu": "1m", "memory": "1Mi"}),
]
ONE_CPU = {"resources": {"requests": {"cpu": "1"}}}
CLAIM = {"resources": {"requests": {"storage": "10Gi"}}}
TEMPLATE = build_pod_template("app", cpu="1")
DASK_PODS = {"replicas": 3, "spec": TEMPLATE["spec"]}
CASES = [
    (
        "postgresql.cnpg.io/v1 Cluster",
        {"instances": 3, "storage": {"size": "10Gi"}, "walStorage": {"pvcTemplate": CLAIM}, **ONE_CPU},
        "3 3 60Gi",
    ),
    (
        "postgresql.cnpg.io/v1 Pooler",
        {"instances": 2, "template": {"spec": {"containers": [build_container("pgbouncer", "1")]}}},
        "2 2 0",
    ),
    (
        "postgres-operator.crunchydata.com/v1beta1 PostgresCluster",
        {
            "instances": [{"name": "a", "replicas": 2, "dataVolumeClaimSpec": CLAIM, **ONE_CPU}],
            "backups": {"pgbackrest": {"repos": [{"name": "repo1", "volume": {"volumeClaimSpec": CLAIM}}]}},
            "proxy": {"pgBouncer": ONE_CPU},
        },
        "5 3014m 30Gi",
    ),
    (
        "acid.zalan.do/v1 postgresql",
        {"numberOfInstances": 2, "volume": {"size": "5Gi"}, "enableConnectionPooler": True}
        | {"resources": {"requests": {"cpu": "2"}}},
        "4 5 10Gi",
    ),
    (
        "kafka.strimzi.io/v1 KafkaNodePool",
        {"replicas": 3, **ONE_CPU}
        | {"storage": {"type": "jbod", "volumes": [{"id": 0, "type": "persistent-claim", "size": "10Gi"}]}},
        "3 3 30Gi",
    ),
    (
        "kafka.strimzi.io/v1 Kafka",
        {"entityOperator": {"topicOperator": {}, "userOperator": ONE_CPU}, "cruiseControl": {}},
        "2 1002m 0",
    ),
    ("kafka.strimzi.io/v1 KafkaConnect", {"replicas": 2, **ONE_CPU}, "2 2 0"),
    (
        "monitoring.coreos.com/v1 Prometheus",
        {"replicas": 2, "shards": 2, "storage": {"volumeClaimTemplate": {"spec": CLAIM}}, **ONE_CPU},
        "4 4040m 40Gi",
    ),
    ("monitoring.coreos.com/v1 Alertmanager", {"replicas": 3}, "3 33m 0"),
    ("elasticsearch.k8s.elastic.co/v1 Elasticsearch", {"nodeSets": [{"name": "a", "count": 3}]}, "3 300m 3Gi"),
    ("kibana.k8s.elastic.co/v1 Kibana", {"count": 2, **ONE_CPU}, "2 2 0"),
    ("rabbitmq.com/v1beta1 RabbitmqCluster", {"replicas": 3}, "3 3 30Gi"),
    (
        "serving.knative.dev/v1 Service",
        {"template": build_pod_template("app", annotations={"autoscaling.knative.dev/min-scale": "2"}, cpu="1")},
        "2 2050m 0",
    ),
    (
        "keda.sh/v1alpha1 ScaledJob",
        {"minReplicaCount": 2, "jobTargetRef": {"parallelism": 2, "template": TEMPLATE}},
        "4 4 0",
    ),
    (
        "ray.io/v1 RayCluster",
        {
            "enableInTreeAutoscaling": True,
            "headGroupSpec": {"template": TEMPLATE},
            "workerGroupSpecs": [
                {"groupName": "a", "replicas": 1, "minReplicas": 2, "numOfHosts": 2, "template": TEMPLATE}
            ],
        },
        "5 5500m 0",
    ),
    (
        "jobset.x-k8s.io/v1alpha2 JobSet",
        {
            "replicatedJobs": [
                {
                    "name": "a",
                    "replicas": 2,
                    "template": {"spec": {"parallelism": 4, "completions": 3, "template": TEMPLATE}},
                }
            ]
        },
        "6 6 0",
    ),
    ("cdi.kubevirt.io/v1beta1 DataVolume", {"source": {"registry": {}}, "pvc": CLAIM}, "1 100m 30Gi"),
    ("kubernetes.dask.org/v1 DaskCluster", {"worker": DASK_PODS, "scheduler": DASK_PODS}, "4 4 0"),
    ("kubernetes.dask.org/v1 DaskWorkerGroup", {"worker": DASK_PODS}, "3 3 0"),
    (
        "sparkoperator.k8s.io/v1beta2 SparkApplication",
        {"type": "Python", "driver": {"coreRequest": "500m"}, "executor": {"instances": 2, "cores": 2, "memory": "4g"}},
        "3 4500m 0 12901Mi",
    ),
    (
        "kubevirt.io/v1 VirtualMachine",
        {"template": {"spec": {"domain": {"cpu": {"cores": 4}, "memory": {"guest": "512M"}}}}},
        f"1 405m 0 {512_000_000 + 1_000_000 + 312 * 2**20 + 35_000_000}",
    ),
]


def build_resource(type_name, spec):
    return build_object(*type_name.split(), "main", spec, labels={"strimzi.io/cluster": "events"})


def test_every_shipped_definition_matches_its_file_name_and_has_a_case():
    catalog = DefinitionCatalog()
    expected = {(type_name.partition("/")[0], type_name.split()[1]) for type_name, _, _ in CASES}
    assert {(catalog[key].group, catalog[key].kind) for key in catalog} == set(catalog) == expected


@pytest.mark.parametrize(("type_name", "spec", "expected"), CASES, ids=[case[0].split()[1] for case in CASES])
def test_usage_after_apply(type_name, spec, expected):
    report = run_snapshot_whatif(POLICY, build_resource(type_name, spec))
    assert (report["verdict"], report["gaps"]) == ("fits", [])
    amounts = [parse_quantity(get_quota_rows(report)[key]["afterApply"]) for key in (*KEYS, "requests.memory")]
    assert amounts[: len(expected.split())] == list(map(parse_quantity, expected.split()))


@pytest.mark.parametrize(
    ("type_name", "spec", "expected"),
    [
        ("postgresql.cnpg.io/v2 Cluster", {"instances": 1}, "covers v1, not v2"),
        ("postgresql.cnpg.io/v1 Cluster", {"instances": "many", "storage": {"size": "1Gi"}}, "spec.instances"),
        (
            "postgresql.cnpg.io/v1 Cluster",
            {"storage": {"size": "1Gi"}, "plugins": [{"name": "barman"}]},
            "spec.plugins",
        ),
        ("postgresql.cnpg.io/v1 Cluster", {"storage": {"size": "1Gi"}, "newSidecar": ONE_CPU}, "spec.newSidecar"),
        ("sparkoperator.k8s.io/v1beta2 SparkApplication", {"memoryOverheadFactor": "1e308"}, "infinity"),
        ("kubevirt.io/v1 VirtualMachine", {"instancetype": {"name": "u1.large"}}, "spec.instancetype"),
    ],
)
def test_uncovered_version_or_field_is_deciding_gap(type_name, spec, expected):
    report = run_snapshot_whatif(POLICY, build_resource(type_name, spec))
    assert report["verdict"] == "unknown"
    assert expected in get_gap_messages(report)["unmodelled-kind"]


@pytest.mark.parametrize(("hard", "verdict"), [(5, "unknown"), (50, "fits")])
def test_uncounted_secrets_decide_only_under_tight_quota(hard, verdict):
    quota = build_quota_with_status({"secrets": hard}, {"secrets": 0})
    assert run_snapshot_whatif([quota], build_resource(*CASES[0][:2]))["verdict"] == verdict


def test_virtual_machine_without_quota_for_migration_is_at_risk():
    quota = build_quota_with_status({"pods": 1}, {"pods": 0})
    assert run_snapshot_whatif([quota], build_resource(*CASES[-1][:2]))["verdict"] == "at-risk"


@pytest.mark.parametrize("value", ["on", True, [1]])
def test_fix_below_a_field_that_is_not_a_map_sets_that_field(value):
    kafka = build_object("kafka.strimzi.io/v1", "Kafka", "main", {"cruiseControl": value})
    quota = build_quota_with_status({"requests.cpu": "900m"}, {"requests.cpu": 0})
    report = run_snapshot_whatif([quota, build_limit_range(defaultRequest={"cpu": "1"})], kafka)
    assert any("spec.cruiseControl.resources" in fix["summary"] for fix in report["findings"][0]["fixes"])
