"""Functions that block until the controllers have brought a namespace to some state."""

from tests.support.cli_runner import run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.reports import list_causes


def wait_for_pod_count(namespace, expected_count):
    """Wait until `namespace` has `expected_count` pods in any phase."""
    return wait_until(lambda: len(namespace.list("Pod")) == expected_count)


def wait_for_rejection_event(namespace, kind, substring="forbidden"):
    """Wait for an event that involves an object of `kind` and contains `substring`; return its message."""

    def list_messages():
        events = (event for event in namespace.list("Event") if event["involvedObject"]["kind"] == kind)
        return [event["message"] for event in events if substring in event["message"]]

    return wait_until(list_messages)[-1]


def wait_for_usage_report(namespace, *args, **options):
    """Return the first `usage` report of `namespace` that has no drift finding."""

    def get_report_without_drift():
        report = run_json_report("usage", *args, namespace=namespace, **options)
        return "drift" not in list_causes(report) and report

    return wait_until(get_report_without_drift)


def wait_for_steady_state(namespace, pod_count):
    """Wait until exactly `pod_count` pods run, the quotas count them, and every generation is observed."""

    def is_steady():
        pods = namespace.list("Pod")
        are_running = len(pods) == pod_count and all(
            pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"] for pod in pods
        )
        counts = [quota["status"]["used"].get("pods") for quota in namespace.list("ResourceQuota")]
        are_observed = all(
            workload["status"].get("observedGeneration") == workload["metadata"]["generation"]
            for kind in ("Deployment", "StatefulSet", "DaemonSet")
            for workload in namespace.list(kind)
        )
        return are_running and are_observed and all(count in (None, str(pod_count)) for count in counts)

    wait_until(is_steady)
