"""The merged template and replica count of random updates, compared with what the real tools then store."""

import json

import pytest
import yaml

from kubectl_quota.controllers.applied_state import list_merged_templates
from kubectl_quota.model import kinds
from kubectl_quota.model.field_ownership import resets_replicas
from kubectl_quota.model.template_comparison import normalize_template
from kubectl_quota.model.workload import build_workload
from kubectl_quota.sources.object_decoder import decode_object
from tests.support.builders import build_container, build_deployment
from tests.support.cli_runner import run_cli
from tests.support.oracle import SeededRandom, list_seeds

CLIENT_SIDE, SERVER_SIDE = (), ("--server-side", "--force-conflicts")
STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"


def select_some(rng, values):
    return {key: rng.choice(choices) for key, choices in values.items() if rng.draw_boolean(0.5)}


def generate_container(rng, name):
    container = build_container(
        name,
        requests=select_some(rng, {"cpu": ["100m", "0.2"], "memory": ["64Mi", "128Mi"]}),
        limits=select_some(rng, {"cpu": ["1", "2"], "memory": ["1Gi"]}),
        env=[{"name": key, "value": value} for key, value in select_some(rng, {"A": "12", "B": "12"}).items()],
    )
    return {key: value for key, value in container.items() if value}


def generate_deployment(rng, name):
    containers = [generate_container(rng, container) for container in ["app", "proxy"][: rng.randint(1, 2)]]
    spec = {"containers": containers} | select_some(rng, {"nodeSelector": [{"a": "1"}, {"b": "1"}]})
    annotations = select_some(rng, {"a": "12", "b": "12"})
    return build_deployment(name, rng.choose_one(None, 0, 2), {"paused": True}, spec=spec, annotations=annotations)


def generate_edit(rng):
    """Return a strategic merge patch, as `kubectl set`, `scale` or `rollout restart` would send."""
    container = generate_container(rng, rng.choose_one("app", "app", "debug"))
    template = select_some(rng, {"spec": [{"containers": [container]}], "metadata": [{"annotations": {"z": "1"}}]})
    return {"spec": {"template": template} | select_some(rng, {"replicas": [5]})}


def sort_named_items(value):
    """The order of merged list items is not modelled."""
    if isinstance(value, list):
        return sorted(map(sort_named_items, value), key=lambda item: item["name"])
    return {key: sort_named_items(item) for key, item in value.items()} if isinstance(value, dict) else value


def predict_update(live, manifest, server_side):
    live_workload, desired = (
        build_workload(decode_object(kinds.DEPLOYMENT, json.dumps(obj).encode())) for obj in (live, manifest)
    )
    (template,) = list_merged_templates(desired, live_workload, server_side)
    default = 1 if resets_replicas(live_workload.object.metadata, server_side) else live_workload.replicas
    return summarize_spec({"replicas": manifest["spec"].get("replicas", default), "template": json.loads(template)})


def summarize_spec(spec):
    return spec["replicas"], sort_named_items(normalize_template(spec["template"]))


def select_resources(summary):
    replicas, template = summary
    return replicas, {container["name"]: container.get("resources") for container in template["spec"]["containers"]}


def edit_deployments(namespace, rng, names):
    for name in names:
        path = f"/apis/apps/v1/namespaces/{namespace.name}/deployments/{name}?fieldManager=kubectl-edit"
        status, reply = namespace.control_plane.send_request("PATCH", path, generate_edit(rng), STRATEGIC_MERGE_PATCH)
        assert status == 200, reply


def assert_predictions(namespace, manifests, server_side, apply_manifests):
    live = {obj["metadata"]["name"]: obj for obj in namespace.list("Deployment")}
    saved = json.loads(run_cli("snapshot", "--no-dry-run", namespace=namespace).stdout)["items"]
    saved = {obj["metadata"]["name"]: obj for obj in saved if obj["kind"] == "Deployment"}
    apply_manifests()
    for manifest in manifests:
        name = manifest["metadata"]["name"]
        expected = summarize_spec(namespace.get("Deployment", name)["spec"])
        assert predict_update(live[name], manifest, server_side) == expected, yaml.safe_dump([live[name], manifest])
        assert select_resources(predict_update(saved[name], manifest, server_side)) == select_resources(expected)


@pytest.mark.parametrize("seed", list_seeds(1))
@pytest.mark.parametrize(
    ("first_flags", "second_flags", "server_side"),
    [(CLIENT_SIDE, CLIENT_SIDE, None), (SERVER_SIDE, SERVER_SIDE, None), (CLIENT_SIDE, SERVER_SIDE, True)],
    ids=["client-side", "server-side", "migration"],
)
def test_merge_matches_kubectl_apply(namespace, seed, first_flags, second_flags, server_side):
    rng, names = SeededRandom(seed), [f"web-{index}" for index in range(12)]
    namespace.apply(*(generate_deployment(rng, name) for name in names), flags=first_flags)
    edit_deployments(namespace, rng, names)
    manifests = [generate_deployment(rng, name) for name in names]
    assert_predictions(namespace, manifests, server_side, lambda: namespace.apply(*manifests, flags=second_flags))


@pytest.mark.parametrize("seed", list_seeds(1))
def test_merge_matches_helm_upgrade(namespace, tmp_path, seed):
    def run_upgrade(manifests):
        (tmp_path / "templates/all.yaml").write_text(yaml.safe_dump_all(manifests))
        namespace.run_shell(f"helm upgrade --install shop '{tmp_path}' -n {namespace.name} --force-conflicts")

    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    rng, names = SeededRandom(seed), [f"web-{index}" for index in range(10)]
    run_upgrade([generate_deployment(rng, name) for name in names])
    edit_deployments(namespace, rng, names)
    manifests = [generate_deployment(rng, name) for name in names]
    assert_predictions(namespace, manifests, None, lambda: run_upgrade(manifests))
