"""One Prometheus for all the tests. Each namespace holds one case whose right answer is known."""

import pytest

from tests.support.history import DAY, HOUR, SCRAPE_INTERVAL, History

POD = "web-7d4b9c6f8d-x2x4z"


def _add_cases(history):
    def get_cpu(age):  # 340m for a tenth of each day, and a burst that is too short for the p95
        return 2 if age % DAY < 600 else 0.34 if age % DAY < 0.1 * DAY else 0.1

    def get_memory(age):  # one sample of 880Mi, in a pod that has been replaced
        return 880 if 10 * DAY <= age < 10 * DAY + SCRAPE_INTERVAL else 300

    history.add_deployment_pod("shop", "web-5f6c7b8d9-aaaaa", get_cpu, get_memory, end_age=7 * DAY)
    history.add_deployment_pod("shop", POD, get_cpu, 300, 7 * DAY, reset_age=3 * DAY)
    history.add_deployment_pod("shop", "web-7d4b9c6f8d-start", 1.5, 300, 600)
    history.add_container(5, 4000, 2 * DAY, namespace="shop", pod=POD)  # the pod-level series
    history.add_container(0.04, 40, 2 * DAY, namespace="shop", pod=POD, container="proxy")
    history.add_deployment_pod("shop", "new-7d4b9c6f8d-x2x4z", 0.01, 10, 23 * HOUR)
    for suffix in ("aaaaa", "bbbbb"):  # together 400m, and 2400m for an hour, each scraped twice
        pod, get_load = f"web-7d4b9c6f8d-{suffix}", lambda age: 1.2 if DAY <= age < DAY + HOUR else 0.2
        history.add_deployment_pod("scaled", pod, get_load, 100, 2 * DAY)
        history.add_container(get_load, 100, 2 * DAY, namespace="scaled", pod=pod, container="app", job="second")
    for namespace in ("oom", "oom-unknown-limit"):
        history.add_deployment_pod(namespace, POD, 0.1, 200, 2 * DAY)
        kill = {"start_age": DAY + HOUR, "end_age": DAY, "interval": 60, "namespace": namespace, "pod": POD}
        history.add_series(
            "kube_pod_container_status_last_terminated_reason", lambda _: 1, container="app", reason="OOMKilled", **kill
        )
    limit = kill | {"namespace": "oom", "container": "app", "resource": "memory"}
    history.add_series("kube_pod_container_resource_limits", lambda _: 2**29, **limit)
    history.add_deployment_pod("no-memory", POD, 0.1, None, 2 * DAY)
    history.add_container(0.1, 100, 2 * DAY, namespace="no-owner", pod=POD, container="app")
    for cluster, cpu in (("east", 0.1), ('we"st', 0.2)):
        history.add_deployment_pod("clusters", POD, cpu, 100, 2 * DAY, cluster=cluster)
    for namespace in ("rightsize-full", "rightsize-lower"):
        history.add_deployment_pod(namespace, "idle-7d4b9c6f8d-x2x4z", 0.1, 100, 2 * DAY)
    history.add_container(
        0.01, 10, 2 * DAY, namespace="rightsize-lower", pod="idle-7d4b9c6f8d-x2x4z", container="proxy"
    )


@pytest.fixture(scope="session")
def prometheus():
    history = History()
    _add_cases(history)
    with history.start_server() as server:
        yield server
