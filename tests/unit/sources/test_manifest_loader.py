import copy
import json
import random

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.manifests.loader import load_manifest_set
from tests.support.builders import (
    build_container,
    build_cron_job,
    build_daemon_set,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
    build_object,
    build_pod,
    build_pvc,
    build_quota,
    build_reference,
    build_rolling_update,
    build_service,
    build_stateful_set,
    set_metadata,
)
from tests.support.cli_runner import run_cli, run_json_report, run_snapshot_report, run_snapshot_whatif
from tests.support.extension_builders import (
    build_argo_rollout,
    build_cluster_quota,
    build_deployment_config,
    build_deployment_config_tree,
    build_openshift_build,
    build_scaled_object,
    build_vpa,
)
from tests.support.reports import get_workload, list_causes
from tests.support.state_builders import (
    build_deployment_tree,
    build_single_key_quota,
    build_warning_event,
    format_exceeded_quota,
)

MAX_INT32 = 2**31 - 1
EDGE_VALUES = [
    *(None, True, False, [], {}, [None], [[]], [{}], {"": None}, {"name": {}}),
    *(0, 1, -1, 0.5, 1e300, MAX_INT32, MAX_INT32 + 1, 2**64, 10**40),
    *("", " ", "0", "0%", "100%", "999999999%", "1e99", "-1", "9" * 5000, "²", "٣", "a/b", "a.b]", "1\n"),
    *("\x00\x1b[2J", "web", "Deployment", "Pod", "apps/v1", "v1", "Recreate", "Always", " - at `$.x[1]`"),
]
HOOK = {"execNewPod": {"containerName": "app"}}
RESOURCES = {"cpu": "100m", "memory": "64Mi", "limits": {"cpu": "1", "memory": "1Gi"}}
COMPLEX_POD_SPEC = {
    "initContainers": [build_container("proxy", cpu="10m", restartPolicy="Always")],
    "volumes": [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": build_pvc()["spec"]}}}],
    "resources": {"requests": {"cpu": "200m"}},
    "priorityClassName": "high",
    "tolerations": [{"key": "a", "operator": "Exists"}],
}
ANNOTATIONS = {"helm.sh/hook": "pre-install", "helm.sh/hook-weight": "1", "kubectl-quota/retry": "1"}
STEPS = [{"setWeight": 20}, {"setCanaryScale": {"replicas": 1}}]
CANARY = {"canary": {"trafficRouting": {"maxTrafficWeight": 100}, "dynamicStableScale": True, "steps": STEPS}}
WEB_DEPLOYMENT = build_deployment("web", 3, build_rolling_update("25%", 0), **RESOURCES)
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
APPLIED = {LAST_APPLIED: json.dumps(WEB_DEPLOYMENT)}
POLICY = [
    build_single_key_quota("1", "300m"),
    build_single_key_quota(9, 3, "pods", "count", scopes=["NotTerminating"]),
    build_single_key_quota("9Gi", "1Gi", "requests.storage", "disks"),
    build_cluster_quota("2", {"shop": 300, "blog": 1000}),
    build_limit_range(default={"cpu": "1"}, min={"cpu": "10m"}, maxLimitRequestRatio={"cpu": "100"}),
]
# Each scenario is a list of manifests and a list of live objects.
SCENARIOS = [
    (
        [build_deployment("web", 4, spec=COMPLEX_POD_SPEC, **RESOURCES), build_hpa()],
        build_deployment_tree(set_metadata(WEB_DEPLOYMENT, APPLIED), 2),
    ),
    (
        [build_stateful_set(replicas=2, storage="1Gi", **RESOURCES), build_service()],
        [build_stateful_set(), build_pvc("data-db-0")],
    ),
    (
        [build_daemon_set(**RESOURCES), build_pod(spec=COMPLEX_POD_SPEC), build_pvc()],
        [build_daemon_set(), build_object("v1", "Node", "a", {})],
    ),
    (
        [
            set_metadata(build_job(fields={"completions": 3, "parallelism": 2}), ANNOTATIONS),
            build_cron_job(**RESOURCES),
        ],
        [build_job()],
    ),
    (
        [build_deployment_config(image="app:2", rollingParams={"pre": HOOK})],
        build_deployment_config_tree(build_deployment_config(), 3),
    ),
    (
        [build_argo_rollout(CANARY, image="app:2"), build_openshift_build("BuildConfig")],
        build_deployment_tree(build_argo_rollout(CANARY), 3),
    ),
    (
        [build_argo_rollout({"blueGreen": {}}, workloadRef=build_reference(WEB_DEPLOYMENT)), WEB_DEPLOYMENT],
        [build_vpa("Off"), *build_deployment_tree(WEB_DEPLOYMENT)],
    ),
    (
        [
            set_metadata(build_scaled_object(), {"autoscaling.keda.sh/paused-replicas": "2"}),
            build_quota({"pods": 2}),
        ],
        [
            *build_deployment_tree(set_metadata(WEB_DEPLOYMENT, ANNOTATIONS), 1),
            build_hpa(),
            build_warning_event(WEB_DEPLOYMENT, format_exceeded_quota("web-x", "requests.cpu", "1", "1", "1")),
        ],
    ),
]


def load_objects(*objects):
    return load_manifest_set([("app.json", "\n".join(json.dumps(obj, indent=1) for obj in objects).encode())])


def walk_fields(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from walk_fields(value[key])


def mutate_objects(objects, rng):
    objects = json.loads(json.dumps(objects))
    fields = [field for element in objects for field in walk_fields(element)]
    values = [copy.deepcopy(parent[key]) for parent, key in fields]
    for parent, key in rng.sample(fields, rng.choice([1, 1, 2, 4])):
        # A value of the same type is more likely to pass the decoder and reach the evaluation.
        pool = rng.choice([EDGE_VALUES, EDGE_VALUES, values])
        same_type = [element for element in pool if type(element) is type(parent[key])]
        parent[key] = copy.deepcopy(rng.choice(same_type if same_type and rng.random() < 0.7 else pool))
    return objects


def run_mutated_scenario(seed):
    rng = random.Random(seed)
    manifests, live = rng.choice(SCENARIOS)
    snapshot = rng.sample(POLICY, rng.randint(1, len(POLICY))) + live
    command = rng.choice(["whatif", "whatif", "whatif", "suggest", "usage", "explain"])
    if command in ("usage", "explain"):
        manifests = None
    if manifests and rng.random() < 0.6:
        manifests = mutate_objects(manifests, rng)
    else:
        snapshot = mutate_objects(snapshot, rng)
    output = ["-o", "json"] if command != "suggest" and rng.random() < 0.3 else []
    return command, run_cli(command, "-n", "shop", *output, manifests=manifests, snapshot=snapshot)


@pytest.mark.parametrize(("manifests", "live"), SCENARIOS)
def test_fuzz_scenarios_are_valid_before_mutation(manifests, live):
    assert run_json_report("whatif", "-n", "shop", manifests=manifests, snapshot=POLICY + live)["namespaces"]


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_mutated_input_yields_report_or_error_message(first_seed):
    for seed in range(first_seed, first_seed + 50):
        command, result = run_mutated_scenario(seed)
        assert result.stdout or (result.exit_code == 2 and result.stderr), seed
        assert result.exit_code != 1 or (command == "whatif" and "blocked" in result.stdout.lower()), seed


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("deployment.kubernetes.io/revision", "9" * 5000),
        ("kubectl-quota/retry", "9" * 5000),
        (LAST_APPLIED, '{"spec": 1}'),
        (LAST_APPLIED, "[" * 5000),
    ],
    ids=["revision", "retry", "no spec", "deep"],
)
def test_malformed_live_annotation_does_not_change_verdict(key, value):
    web = build_deployment("web", 3, cpu="100m")
    snapshot = [
        build_single_key_quota("200m", "200m"),
        *(set_metadata(obj, {key: value}) for obj in build_deployment_tree(web, 2)),
    ]
    assert run_snapshot_whatif(snapshot, build_deployment("web", None, cpu="300m"))["verdict"] == "blocked"
    assert "exceeded-quota" in list_causes(run_snapshot_report("explain", snapshot=snapshot))


def test_oversized_claim_name_suffix_is_not_parsed_as_ordinal():
    snapshot = [build_single_key_quota("1Gi", "1Gi", "requests.storage"), build_pvc("data-db-" + "9" * 5000)]
    assert run_snapshot_whatif(snapshot, build_stateful_set(storage="1Gi"))["verdict"] == "blocked"


@pytest.mark.parametrize(
    "manifest",
    [
        build_deployment("web", MAX_INT32, cpu="100m"),
        build_stateful_set("web", MAX_INT32, storage="1Gi", cpu="100m"),
        build_deployment_config(MAX_INT32),
        build_argo_rollout(CANARY, MAX_INT32),
    ],
    ids=lambda obj: obj["kind"],
)
def test_max_int32_replicas_are_evaluated(manifest):
    report = run_json_report("whatif", manifests=[manifest], snapshot=[build_single_key_quota("1")])
    assert (report["verdict"], get_workload(report, "web")["replicasThatFit"]) == ("blocked", 10)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (build_deployment(replicas="3"), r"app.json:\d+: spec.replicas: expected `int \| null`, got `str`"),
        (build_deployment(replicas=-1), "spec.replicas: expected `int` >= 0"),
        (
            build_deployment(cpu="1 core"),
            r"spec.template.spec.containers\[0\].resources.requests.cpu: '1 core'",
        ),
        (build_cron_job(memory="1GB"), r"spec.jobTemplate.spec.template.spec.containers\[0\].*memory: '1GB'"),
        (build_pod(spec={"nodeSelector": {"ssd": True}}), "spec.nodeSelector: expected `str`, got `bool`"),
        (build_deployment(fields=build_rolling_update("half", 0)), "maxSurge: .*a number or a percentage"),
        (build_deployment(spec={"containers": []}), "Deployment/web has no containers"),
        (build_deployment(name=""), "this Deployment has no metadata.name"),
        (build_deployment() | {"apiVersion": "extensions/v1beta1"}, "write apps/v1"),
    ],
)
def test_invalid_manifest_error_names_field(manifest, message):
    with pytest.raises(PluginError, match=message):
        load_objects(manifest)


def test_objects_with_same_generate_name_remain_distinct():
    job = build_job() | {"metadata": {"generateName": "migrate-"}}
    assert len({manifest.object.ref for manifest in load_objects(job, job, job).manifests}) == 3


def test_input_without_objects_is_error():
    with pytest.raises(PluginError, match=r"no objects in app\.yaml"):
        load_manifest_set([("app.yaml", b"# nothing\n")])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_helm_output_is_detected_from_source_comments(encoding):
    text = f"---\n# Source: shop/templates/web.yaml\n{json.dumps(WEB_DEPLOYMENT)}\n"
    assert load_manifest_set([("stdin", text.encode(encoding))]).from_helm
    assert not load_objects(WEB_DEPLOYMENT).from_helm
