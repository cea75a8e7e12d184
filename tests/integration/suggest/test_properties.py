"""For seeded random releases, the suggested quota is valid, passes `whatif --strict`, and is minimal."""

import random

import pytest
import yaml

from kubectl_quota.commands.suggest import sizing
from kubectl_quota.model.quantity import ONE, build_quantity, parse_quantity
from tests.support.builders import (
    build_container,
    build_cron_job,
    build_deployment,
    build_hpa,
    build_job,
    build_pvc,
    build_quota,
    build_rolling_update,
    build_service,
    build_stateful_set,
    set_metadata,
)
from tests.support.cli_runner import run_cli, run_json_report

STRATEGIES = [{}, {"strategy": {"type": "Recreate"}}, build_rolling_update(1, 0), build_rolling_update(0, 1)]
STRATEGIES += [build_rolling_update("50%", "30%"), build_rolling_update("100%", 0)]


def generate_container(rng, name):
    requests = {"cpu": f"{rng.randint(1, 900)}m", "memory": f"{rng.randint(1, 900)}Mi"}
    limits = {"cpu": "1", "memory": "1Gi"}
    return build_container(
        name,
        requests={key: value for key, value in requests.items() if rng.random() < 0.85},
        limits={key: value for key, value in limits.items() if rng.random() < 0.3},
    )


def generate_pod_spec(rng):
    sidecar = {"restartPolicy": "Always"} if rng.random() < 0.5 else {}
    return {
        "containers": [generate_container(rng, f"app{index}") for index in range(rng.randint(1, 2))],
        "initContainers": [generate_container(rng, "init") | sidecar for _ in range(rng.randint(0, 1))],
    }


def generate_workload(rng, name):
    """Return a random Deployment or StatefulSet called `name`, optionally followed by its HPA."""
    replicas, spec = rng.randint(1, 6), generate_pod_spec(rng)
    if rng.random() < 0.7:
        workload = build_deployment(name, replicas, rng.choice(STRATEGIES), spec=spec)
    else:
        workload = build_stateful_set(name, replicas, rng.choice([None, "3Gi"]), spec=spec)
    hpa = build_hpa(name, replicas + rng.randint(0, 9), kind=workload["kind"])
    return [workload, hpa] if rng.random() < 0.5 else [workload]


def generate_release(rng):
    hook = set_metadata(build_job("hook", spec=generate_pod_spec(rng)), {"helm.sh/hook": "pre-install"})
    extras = [
        hook,
        build_job(fields={"parallelism": 2, "completions": 5}, spec=generate_pod_spec(rng)),
        build_cron_job(spec=generate_pod_spec(rng)),
        build_service(type="LoadBalancer"),
        build_pvc(storage="1.1Gi"),
    ]
    workloads = [obj for index in range(rng.randint(1, 3)) for obj in generate_workload(rng, f"w{index}")]
    return workloads + rng.sample(extras, rng.randint(0, 3))


def run_suggest(manifests, *flags):
    result = run_cli("suggest", *flags, manifests=manifests)
    assert result.exit_code == 0, result.stderr
    return list(yaml.safe_load_all(result.stdout))


def scale_to_max_replicas(manifests):
    """Return `manifests` without HPAs, with each scale target set to its maxReplicas."""
    hpas = [manifest for manifest in manifests if manifest["kind"] == "HorizontalPodAutoscaler"]
    max_replicas = {manifest["metadata"]["name"]: {"replicas": manifest["spec"]["maxReplicas"]} for manifest in hpas}
    others = [manifest for manifest in manifests if manifest not in hpas]
    return [
        manifest | {"spec": manifest["spec"] | max_replicas.get(manifest["metadata"]["name"], {})}
        for manifest in others
    ]


def has_clean_rollouts(manifests):
    whatif = run_json_report("whatif", "--strict", manifests=manifests, snapshot=[])
    outcomes = {workload["nextRollout"] for workload in whatif["namespaces"][0]["workloads"]}
    return whatif["exit"] == 0 and outcomes == {"clean"}


@pytest.mark.parametrize("seed", range(40))
def test_manifests_pass_strict_whatif_under_suggested_quota(seed):
    manifests = generate_release(random.Random(seed))
    whatif = run_json_report("whatif", "--strict", manifests=manifests + run_suggest(manifests), snapshot=[])
    assert whatif["exit"] == 0, whatif["findings"]


@pytest.mark.parametrize("seed", range(40, 45))
def test_suggested_quota_applies_and_passes_strict_whatif_on_cluster(namespace, seed):
    manifests = generate_release(random.Random(seed))
    namespace.apply(*run_suggest(manifests))
    whatif = run_json_report("whatif", "--strict", manifests=manifests, namespace=namespace)
    assert whatif["exit"] == 0, whatif["findings"]


@pytest.mark.parametrize("seed", range(12))
def test_unrounded_hard_limits_are_minimal(seed, monkeypatch):
    monkeypatch.setattr(sizing, "round_hard_limit", build_quantity)
    rng = random.Random(seed)
    manifests = [obj for index in range(rng.randint(1, 3)) for obj in generate_workload(rng, f"w{index}")]
    quota, *defaults = run_suggest(manifests, "--concurrent-rollouts", 1)
    hard, others = quota["spec"]["hard"], scale_to_max_replicas(manifests) + defaults
    assert has_clean_rollouts([quota, *others])
    for key, value in hard.items():
        reduced_limit = build_quantity(key, parse_quantity(value) - (1 if key.endswith("cpu") else ONE))
        assert not has_clean_rollouts([build_quota(hard | {key: reduced_limit}), *others]), key


@pytest.mark.parametrize(("key", "unit"), [("requests.cpu", 10), ("limits.memory", 2**20 * ONE), ("pods", ONE)])
def test_rounding_increases_hard_limit_by_at_most_one_eighth(key, unit):
    rng = random.Random(0)
    for amount in (rng.randrange(unit * 10 ** rng.randint(1, 6)) for _ in range(500)):
        assert amount <= sizing.round_hard_limit(key, amount) <= amount + max(unit, amount // 8)
