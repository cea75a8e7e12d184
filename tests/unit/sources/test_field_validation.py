import json

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.manifests.documents import read_manifest
from kubectl_quota.sources.manifests.field_validation import SPEC_SCHEMAS

POD = "template: {spec: {containers: [{%s}]}}"


def read_spec(type_, spec):
    version, kind = type_.split()
    return list(read_manifest("app.yaml", f"apiVersion: {version}\nkind: {kind}\nspec: {{{spec}}}".encode()))


@pytest.mark.parametrize(
    ("type_", "spec", "expected_name"),
    [
        ("apps/v1 Deployment", POD % "resources: {request: {cpu: 1}}", "requests"),
        ("apps/v1 Deployment", POD % "resources: {Limits: {cpu: 1}}", "limits"),
        ("apps/v1 Deployment", POD % "resoruces: {}", "resources"),
        ("apps/v1 Deployment", POD % "resources: {limits: {mem: 1Gi}}", "memory"),
        ("apps/v1 Deployment", "replica: 2", "replicas"),
        ("apps/v1 Deployment", "strategy: {rollingUpdate: {max_surge: 1}}", "maxSurge"),
        ("apps/v1 StatefulSet", "volumeClaimTemplate: []", "volumeClaimTemplates"),
        (
            "batch/v1 CronJob",
            "jobTemplate: {spec: {template: {spec: {initContainer: []}}}}",
            "initContainers",
        ),
        ("autoscaling/v2 HorizontalPodAutoscaler", "maxreplicas: 9", "maxReplicas"),
        ("v1 ResourceQuota", "hrad: {}", "hard"),
        ("v1 ResourceQuota", "hard: {request.cpu: 1}", "requests.cpu"),
        ("v1 LimitRange", "limits: [{defaultRequests: {}}]", "defaultRequest"),
        ("keda.sh/v1alpha1 ScaledObject", "maxReplicas: 9", "maxReplicaCount"),
        ("argoproj.io/v1alpha1 Rollout", "strategy: {bluegreen: {}}", "blueGreen"),
    ],
)
def test_misspelled_field_error_suggests_correct_name(type_, spec, expected_name):
    with pytest.raises(PluginError, match=rf"^app.yaml:3: unknown field '.*'; did you mean '{expected_name}'\?$"):
        read_spec(type_, spec)


@pytest.mark.parametrize(
    ("spec", "expected_path"),
    [
        ("resources: {}", "spec.template.spec.containers.resources"),
        (POD % "resources: {cpu: 1}", "spec.template.spec.containers.resources.requests.cpu"),
        (POD % "resources: null, limits: {}", "spec.template.spec.containers.resources.limits"),
        ("template: {spec: {initContainers: [{requests: {}}]}}", "initContainers.resources.requests"),
        ("template: {replicas: 2}", "spec.replicas"),
        ("strategy: {maxSurge: 2}", "spec.strategy.rollingUpdate.maxSurge"),
        ("namespace: shop", "at metadata.namespace"),
    ],
)
def test_misplaced_field_error_suggests_correct_path(spec, expected_path):
    with pytest.raises(PluginError, match=rf"^app.yaml:3: '\w+' is misplaced; it belongs .*{expected_path}$"):
        read_spec("apps/v1 Deployment", spec)


@pytest.mark.parametrize("kind", ["deployment", "Deployments", "Deploymnet"])
def test_misspelled_kind_is_not_accepted_as_custom_resource(kind):
    with pytest.raises(PluginError, match=r"^app.yaml:2: unknown kind .* did you mean 'Deployment'"):
        read_spec(f"apps/v1 {kind}", "")


def test_metadata_is_validated_for_every_kind():
    with pytest.raises(PluginError, match=r"^f:5: unknown field 'namepsace'"):
        list(read_manifest("f", b"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  namepsace: b"))


@pytest.mark.parametrize(
    ("type_", "spec"),
    [
        ("serving.knative.dev/v1 Service", "port: 1, types: []"),
        ("example.com/v1 Deployment", "replica: 1, resources: {}"),
        ("apps/v1 Deployment", "fieldOfTheFuture: {replica: 1}, selector: {matchLabels: {replica: a}}"),
        ("apps/v1 Deployment", "template: {metadata: {labels: {cpu: a, Name: b}}}"),
        ("apps/v1 Deployment", POD % "resources: {limits: {nvidia.com/gpu: 1, hugepages-2Mi: 1}}"),
        ("apps.openshift.io/v1 DeploymentConfig", "strategy: {resources: {}, labels: {}}, test: false"),
        ("argoproj.io/v1alpha1 Rollout", "template: {spec: {workloadRef: {}}}"),
        ("keda.sh/v1alpha1 ScaledObject", "idleReplicaCount: 0, fallback: {replicas: 1}"),
    ],
)
def test_unrelated_unknown_fields_are_accepted(type_, spec):
    assert len(read_spec(type_, spec)) == 1


def build_full_object(schema, schemas):
    if "allOf" in schema:
        return build_full_object(schema["allOf"][0], schemas)
    if "$ref" in schema:
        return build_full_object(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if "items" in schema:
        return [build_full_object(schema["items"], schemas)]
    return {name: build_full_object(child, schemas) for name, child in schema.get("properties", {}).items()}


def list_unknown_fields(known_fields, schema_fields):
    schema_fields = schema_fields[0] if isinstance(schema_fields, list) else schema_fields
    if not schema_fields:  # a map with arbitrary keys
        return []
    return [
        unknown_field
        for key in known_fields
        for unknown_field in (
            list_unknown_fields(known_fields[key], schema_fields[key]) if key in schema_fields else [key]
        )
    ]


@pytest.mark.parametrize("version", ["v1", "apps/v1", "batch/v1", "autoscaling/v1", "autoscaling/v2"])
def test_field_table_matches_server_openapi_schema(control_plane, version):
    group = version.rpartition("/")[0]
    schemas = control_plane.send_request("GET", f"/openapi/v3/{'apis' if group else 'api'}/{version}")[1]["components"][
        "schemas"
    ]
    for kind in [kind for in_group, kind in SPEC_SCHEMAS if in_group == group]:
        schema = next(schema for name, schema in schemas.items() if name.endswith(f"{version[-2:]}.{kind}"))
        obj = build_full_object(schema, schemas) | {"apiVersion": version, "kind": kind}
        assert [document.kind for document in read_manifest(kind, json.dumps(obj).encode())] == [kind]
        assert list_unknown_fields(SPEC_SCHEMAS[group, kind], obj["spec"]) == []
