"""`usage -o prometheus`, the exporter, and the files in deploy/."""

import contextlib
import json
import re
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families

from kubectl_quota import api
from kubectl_quota.cli.metrics_server import UsageCollector
from tests.support.builders import (
    build_deployment,
    build_hpa,
    build_object,
    build_quota,
    build_rolling_update,
    set_namespace,
)
from tests.support.cli_runner import run_cli
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.proxy import Proxy, build_status_reply
from tests.support.control_plane.server import wait_until
from tests.support.prometheus import Prometheus
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot

DEPLOY_DIRECTORY = Path(__file__).parents[3] / "deploy"
EXEC_VERSION = "client.authentication.k8s.io/v1"


@contextlib.contextmanager
def run_exporter(*arguments):
    """Run the exporter on a free loopback port, and yield its address. It must exit 0 on SIGTERM."""
    command = [sys.executable, "-m", "kubectl_quota", "exporter", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            match = re.fullmatch(r"Serving http://(127\.0\.0\.1:\d+)/metrics\n", line)
            assert match, line
            yield match[1]
        finally:
            process.terminate()
    assert process.returncode == 0


def parse_samples(text):
    """Return the values in `text`, by the name without its prefix and the sorted labels other than `context`."""
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {
        (
            sample.name.removeprefix("kubectl_quota_"),
            *(v for k, v in sorted(sample.labels.items()) if k != "context"),
        ): sample.value
        for sample in samples
    }


def scrape_samples(address):
    return parse_samples(urllib3.request("GET", f"http://{address}/metrics").data.decode())


def build_surging_deployment(replicas):
    return build_deployment("web", replicas, build_rolling_update(1, 0), cpu="100m")


@pytest.mark.parametrize(("hard", "state", "more_pods", "stuck"), [(2, "at-risk", 0, 1), (9, "ok", 7, 0)])
def test_gauges_have_the_figures_of_the_report(hard, state, more_pods, stuck):
    objects = build_quota_snapshot(
        {"pods": hard}, *build_deployment_tree(build_surging_deployment(2)), build_hpa(maximum=5)
    )
    samples = parse_samples(run_cli("usage", "-o", "prometheus", snapshot=objects).stdout)
    assert [key[2] for key, value in samples.items() if key[0] == "namespace_state" and value] == [state]
    assert {key[0]: value for key, value in samples.items() if key[0].startswith("workload_")} == {
        "workload_pods_that_fit": more_pods,
        "workload_next_rollout_stuck": stuck,
        "workload_reachable_replicas": min(hard, 5),
        "workload_max_replicas": 5,
    }
    assert (samples["up",], samples["gaps", "forbidden"]) == (1, 0)


def test_label_value_stays_one_label():
    name = 'a"} 1\nup{b="\\'
    objects = set_namespace([build_quota({"pods": 1}), build_deployment(name, 0)])
    samples = parse_samples(run_cli("usage", "-o", "prometheus", snapshot=objects).stdout)
    assert ("workload_pods_that_fit", "shop", f"Deployment/{name}") in samples


def test_expired_refresh_is_not_served(snapshot_path):
    source = api.open_snapshot(snapshot_path)
    collector = UsageCollector(lambda: api.get_usage(source, all_namespaces=True), [""], lifetime_seconds=0)
    collector.refresh_metrics()
    up, last_success = collector.collect()
    assert ([sample.value for sample in up.samples], len(last_success.samples)) == ([0], 1)


def test_scrape_sends_no_request(namespace):
    with (
        Proxy(namespace.control_plane) as proxy,
        run_exporter("--kubeconfig", proxy.kubeconfig, "-n", namespace.name, "--interval", "1h") as address,
    ):
        wait_until(lambda: scrape_samples(address)["up",])
        request_count = len(proxy.requests)
        assert scrape_samples(address)["namespace_state", namespace.name, "no-quota"] == 1
        assert len(proxy.requests) == request_count


def test_exporter_drops_usage_during_outage_and_renews_credentials(namespace, client_environment):
    def write_token(token):
        client_environment.write("credential", json.dumps({"apiVersion": EXEC_VERSION, "status": {"token": token}}))

    write_token("dev")
    plugin = {"apiVersion": EXEC_VERSION, "command": "cat", "args": [client_environment.directory / "credential"]}
    with Proxy(namespace.control_plane) as proxy:
        client_environment.write_kubeconfig({"exec": plugin}, {"server": proxy.url})
        with run_exporter("-n", namespace.name, "--interval", "100ms") as address:
            wait_until(lambda: scrape_samples(address)["up",])
            proxy.rule = lambda request: build_status_reply(503, "etcd is down")
            wait_until(lambda: not scrape_samples(address)["up",])
            samples = scrape_samples(address)
            assert samples.keys() == {("up",), ("last_success_timestamp_seconds",)}

            revoked = build_status_reply(401, "Unauthorized")
            proxy.rule = lambda request: revoked if request.headers["Authorization"] == "Bearer dev" else None
            write_token("viewer")
            key = ("last_success_timestamp_seconds",)
            wait_until(lambda: scrape_samples(address)[key] > samples[key])


def test_prometheus_fires_each_alert(namespace):
    rules = yaml.safe_load((DEPLOY_DIRECTORY / "alerts.yaml").read_text())
    for rule in rules["groups"][0]["rules"]:
        del rule["for"]
    namespace.create(build_quota({"pods": 2, "secrets": 9}), build_surging_deployment(2), build_hpa(maximum=5))
    wait_until(lambda: len(namespace.list("Pod")) == 2)
    flags = "--kubeconfig", namespace.control_plane.kubeconfig, "--context", "viewer", "-n", namespace.name
    with contextlib.ExitStack() as exporter:
        address = exporter.enter_context(run_exporter(*flags, "--interval", "300ms"))
        config = {
            "global": {"scrape_interval": "300ms", "evaluation_interval": "300ms"},
            "rule_files": ["alerts.yaml"],
            "scrape_configs": [{"job_name": "quota", "honor_labels": True, "static_configs": [{"targets": [address]}]}],
        }
        with Prometheus(config, {"alerts.yaml": yaml.safe_dump(rules)}) as prometheus:

            def get_summaries():
                alerts = prometheus.get_data("alerts")["alerts"]
                return {alert["labels"]["alertname"]: alert["annotations"]["summary"] for alert in alerts}

            expected_alerts = {"QuotaNextRolloutStuck", "QuotaLimitsAutoscaler", "QuotaExporterHasGaps"}
            wait_until(lambda: get_summaries().keys() == expected_alerts, timeout=60)
            expected_summary = f"The next rollout of Deployment/web in {namespace.name} would be stuck."
            assert get_summaries()["QuotaNextRolloutStuck"] == expected_summary

            namespace.create(build_deployment("refused"))
            assert "Deployment/refused" in wait_until(lambda: get_summaries().get("QuotaBlocksWorkload"))
            namespace.patch("ResourceQuota", "compute", {"spec": {"hard": {"pods": 9}}})
            wait_until(lambda: not {"QuotaNextRolloutStuck", "QuotaLimitsAutoscaler"} & get_summaries().keys())
            exporter.close()
            wait_until(lambda: "QuotaExporterDown" in get_summaries())


def test_cluster_role_leaves_no_gap(control_plane):
    role = yaml.safe_load((DEPLOY_DIRECTORY / "clusterrole.yaml").read_text())
    binding = build_object(role["apiVersion"], "ClusterRoleBinding", "exporter") | {
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "User", "name": "exporter"}],
    }
    label = uuid.uuid4().hex
    with Namespace(control_plane, {label: "true"}) as namespace:
        quota = build_quota({"requests.cpu": 1, "requests.storage": "1Gi", "services": 1})
        namespace.create(role, binding, quota, build_surging_deployment(1), build_hpa())
        arguments = "usage", "-A", "-l", label, "-o", "prometheus", "--as", "exporter"
        samples = parse_samples(wait_until(lambda: run_cli(*arguments, namespace=namespace).stdout))
    assert {value for key, value in samples.items() if key[0] == "gaps"} == {0}
    assert ("workload_pods_that_fit", namespace.name, "Deployment/web") in samples


def test_k9s_commands_run(namespace):
    namespace.create(build_deployment())
    plugins = yaml.safe_load((DEPLOY_DIRECTORY / "k9s-plugins.yaml").read_text())["plugins"]
    for plugin, name in zip(plugins.values(), (namespace.name, "web"), strict=True):
        variables = {"NAME": name, "NAMESPACE": namespace.name, "RESOURCE_NAME": "deployments", "CONTEXT": "viewer"}
        arguments = [
            re.sub(r"\$(\w+)", lambda match, values=variables: values[match[1]], word) for word in plugin["args"][3:]
        ]
        assert run_cli(*arguments, "--kubeconfig", namespace.control_plane.kubeconfig).exit_code == 0


def test_invalid_exporter_flags_exit_2(snapshot_path):
    command = [sys.executable, "-m", "kubectl_quota", "exporter", "--snapshot", snapshot_path]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = subprocess.run([*command, f"--port={listener.getsockname()[1]}"], capture_output=True, text=True)
    assert (result.returncode, result.stderr.partition(" port")[0]) == (2, "error: cannot listen on 127.0.0.1")
    assert "above zero" in run_cli("exporter", "--interval", "0s").stderr
    assert "no kubeconfig" in run_cli("exporter").stderr
