import pytest
import yaml

from tests.support.builders import (
    build_daemon_set,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
    build_object,
    build_pod,
    build_pvc,
    build_quota,
    build_service,
    set_metadata,
    set_namespace,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.state_builders import build_owned_pods
from tests.support.waits import wait_for_pod_count

WEB_DEPLOYMENT = build_deployment(replicas=2, cpu="250m", memory="256Mi")


def run_suggest(*args, **inputs):
    result = run_cli("suggest", *args, **inputs)
    assert result.exit_code == 0, result.stderr
    return list(yaml.safe_load_all(result.stdout))


def get_suggested_hard(*args, **inputs):
    return run_suggest(*args, **inputs)[0]["spec"]["hard"]


def test_offline_suggestion_comments_every_hard_limit():
    assert run_cli(
        "suggest", "--headroom", 10, manifests=[WEB_DEPLOYMENT, build_hpa(maximum=4), build_pvc(storage="5Gi")]
    ).stdout == (
        """\
apiVersion: v1
kind: ResourceQuota
metadata:
  name: workloads
spec:
  hard:
    # 1 at maximum replicas + 750m to roll out Deployment/web + 10% headroom
    requests.cpu: '2'
    # 1Gi at maximum replicas + 768Mi to roll out Deployment/web + 10% headroom
    requests.memory: 2Gi
    # 5Gi in steady state + 10% headroom
    requests.storage: 5632Mi
    # 4 at maximum replicas + 3 to roll out Deployment/web + 10% headroom
    pods: '8'
    # 1 in steady state + 10% headroom
    persistentvolumeclaims: '2'
"""
    )


@pytest.mark.parametrize(
    ("flags", "expected_hard"),
    [
        ((), {"requests.cpu": "2200m", "requests.memory": "6Gi", "pods": "4"}),
        (("--concurrent-rollouts", 1), {"requests.cpu": "2100m", "requests.memory": "5Gi", "pods": "3"}),
    ],
)
def test_suggestion_covers_concurrent_rollouts(flags, expected_hard):
    deployments = [build_deployment("a", cpu="1", memory="1Gi"), build_deployment("b", cpu="100m", memory="2Gi")]
    assert get_suggested_hard(*flags, manifests=deployments) == expected_hard


def test_limit_device_and_load_balancer_keys_appear_only_when_used():
    trainer = build_job(limits={"cpu": "1", "memory": "1Gi", "nvidia.com/gpu": "2"})
    suggestion = get_suggested_hard(manifests=[trainer, build_service(type="LoadBalancer", ports=2)])
    assert {
        key: suggestion[key] for key in suggestion.keys() - get_suggested_hard(manifests=[WEB_DEPLOYMENT]).keys()
    } == {
        "limits.cpu": "1",
        "limits.memory": "1Gi",
        "requests.nvidia.com/gpu": "2",
        "services.loadbalancers": "1",
        "services.nodeports": "2",
    }


@pytest.mark.parametrize(
    ("manifests", "kinds"),
    [
        ([WEB_DEPLOYMENT], ["ResourceQuota"]),
        ([build_deployment(cpu="1")], ["ResourceQuota", "LimitRange"]),
        ([build_deployment(cpu="1"), build_limit_range(defaultRequest={"memory": "1Gi"})], ["ResourceQuota"]),
    ],
)
def test_limit_range_is_suggested_only_to_prevent_must_specify(manifests, kinds):
    assert [obj["kind"] for obj in run_suggest(manifests=manifests)] == kinds


def test_suggested_limit_range_is_compatible_with_existing_one():
    existing = build_limit_range(defaultRequest={"cpu": "70m", "memory": "64Mi"})
    manifests = [existing, build_deployment("bare"), build_deployment("capped", limits={"cpu": "1"})]
    assert run_json_report("whatif", "--strict", manifests=manifests, snapshot=[])["exit"] == 0
    proposed = manifests + run_suggest(manifests=manifests)
    assert run_json_report("whatif", "--strict", manifests=proposed, snapshot=[])["exit"] == 0


@pytest.mark.parametrize(
    ("args", "manifests", "namespaces"),
    [
        ((), [build_deployment()], [None, None]),
        (("-n", "shop"), [WEB_DEPLOYMENT], ["shop"]),
        ((), [*set_namespace([WEB_DEPLOYMENT], "shop"), build_job(cpu="1", memory="1Gi")], ["shop"]),
        (
            (),
            [*set_namespace([WEB_DEPLOYMENT], "a"), *set_namespace([WEB_DEPLOYMENT], "b"), WEB_DEPLOYMENT],
            ["a", "b", None],
        ),
    ],
)
def test_namespace_is_printed_only_when_specified(args, manifests, namespaces):
    assert [obj["metadata"].get("namespace") for obj in run_suggest(*args, manifests=manifests)] == namespaces


def test_daemon_set_is_sized_by_nodes_flag():
    assert (
        get_suggested_hard("--nodes", 3, manifests=[build_daemon_set(cpu="100m", memory="64Mi")])["requests.cpu"]
        == "300m"
    )


def test_unmodelled_pod_controller_adds_comment_and_warning():
    unknown = build_object("example.com/v1", "Fleet", "f", {"template": WEB_DEPLOYMENT["spec"]["template"]})
    result = run_cli("suggest", manifests=[WEB_DEPLOYMENT, unknown])
    assert result.stdout.startswith("# Gap: could not count the pods or claims of Fleet/f")
    assert "may be too small" in result.stderr


@pytest.mark.parametrize(
    ("args", "manifests", "expected_error"),
    [
        ((), [build_daemon_set()], "--nodes"),
        ((), [build_service()], "no workloads"),
        (
            (),
            [build_deployment(limits={"cpu": "3"}), build_limit_range(max={"cpu": "2"})],
            "refused under any quota",
        ),
        (("--name", "My Quota"), [WEB_DEPLOYMENT], "not a valid name"),
        (("--headroom", "nan"), [WEB_DEPLOYMENT], "--headroom"),
    ],
)
def test_unsizable_input_exits_2_without_output(args, manifests, expected_error):
    result = run_cli("suggest", *args, manifests=manifests)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_error in result.stderr


def test_live_suggestion_admits_hpa_max_replicas(namespace):
    quota = build_quota({"requests.cpu": 9, "requests.memory": "9Gi", "pods": 50}, "workloads")
    namespace.create(quota, WEB_DEPLOYMENT, build_hpa(maximum=4))
    wait_for_pod_count(namespace, 2)
    suggestion = run_suggest(namespace=namespace, user="viewer")
    assert suggestion == run_suggest(namespace=namespace)
    assert suggestion[0]["metadata"] == {"name": "workloads", "namespace": namespace.name}
    assert suggestion[0]["spec"]["hard"] == get_suggested_hard(manifests=[WEB_DEPLOYMENT, build_hpa(maximum=4)])
    namespace.apply(*suggestion)
    assert run_json_report("whatif", "--strict", namespace=namespace)["exit"] == 0
    namespace.patch("Deployment", "web", {"spec": {"replicas": 4}})
    assert wait_for_pod_count(namespace, 4)


def test_live_pods_without_requests_are_sized_with_suggested_defaults(namespace):
    deployments = [build_deployment("a", 3), build_deployment("b", 3)]
    namespace.create(*deployments)
    wait_for_pod_count(namespace, 6)
    assert get_suggested_hard(namespace=namespace) == get_suggested_hard(manifests=deployments)


@pytest.mark.parametrize("events", ["pre-upgrade", "pre-install,pre-upgrade"])
def test_suggestion_covers_pre_upgrade_hook_and_workloads(events):
    migration = set_metadata(build_job(cpu="1", memory="1Mi"), {"helm.sh/hook": events})
    assert get_suggested_hard(manifests=[WEB_DEPLOYMENT, migration])["requests.cpu"] == "1500m"


def test_live_pod_without_requests_adds_limit_range(namespace):
    namespace.create(WEB_DEPLOYMENT, build_pod("debug"))
    assert [obj["kind"] for obj in run_suggest(namespace=namespace)] == ["ResourceQuota", "LimitRange"]


def test_resizing_quota_updates_alias_keys_and_keeps_other_keys(namespace):
    existing_hard = {"cpu": 9, "secrets": 10, "count/pods": 2, "requests.storage": "9Gi"}
    namespace.create(build_quota(existing_hard), WEB_DEPLOYMENT)
    wait_for_pod_count(namespace, 2)
    resized = get_suggested_hard("--name", "compute", namespace=namespace)
    assert resized == {"cpu": "1", "secrets": "10", "count/pods": "4", "requests.storage": "9Gi"}


def test_paused_deployment_is_sized_as_if_resumed():
    small = build_deployment(cpu="100m", memory="1Mi")
    live = [small, *build_owned_pods(small, 1)]
    paused, running = (
        build_deployment(cpu="1", memory="1Mi", fields={"paused": is_paused}) for is_paused in (True, False)
    )
    assert get_suggested_hard(manifests=[paused], snapshot=live) == get_suggested_hard(
        manifests=[running], snapshot=live
    )
