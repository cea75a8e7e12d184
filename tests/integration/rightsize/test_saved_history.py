"""The steps for each kind of workload, from the history in a snapshot."""

import json
import os

import pytest

from tests.support.builders import build_cron_job, build_deployment, build_object, build_pod, build_stateful_set
from tests.support.chart_builders import build_deployment_template, build_shop_snapshot, write_web_chart
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.binaries import install_binaries
from tests.support.data import REPOSITORY_ROOT
from tests.support.reports import join_messages
from tests.support.state_builders import build_deployment_tree, build_owned_pods

MEASURED = {"measuredHours": 48, "cpuP95": "100m", "memoryPeak": "100Mi"}


@pytest.fixture
def rightsize(tmp_path):
    def rightsize(workload, objects, *args, container="app"):
        saved = json.loads(run_cli("snapshot", snapshot=build_shop_snapshot({"requests.cpu": 9}, *objects)).stdout)
        saved["snapshot"]["history"] = {"shop": {"windowHours": 48, "workloads": {workload: {container: MEASURED}}}}
        (tmp_path / "saved.json").write_text(json.dumps(saved))
        return run_json_report("rightsize", "--snapshot", tmp_path / "saved.json", *args)

    return rightsize


def get_first_fix(report):
    return next(finding["fixes"][0] for finding in report["findings"] if finding["cause"] == "rightsize-step")


def test_stateful_set_is_awaited_and_cron_job_is_not(rightsize):
    stateful_set = build_stateful_set(replicas=2, cpu="1", memory="1Gi")
    report = rightsize("StatefulSet/db", [stateful_set, *build_owned_pods(stateful_set, 2, cpu="1", memory="1Gi")])
    assert get_first_fix(report)["command"].endswith("memory=116Mi && kubectl rollout status sts db -n shop")
    report = rightsize("CronJob/report", [build_cron_job(cpu="1", memory="1Gi")])
    assert get_first_fix(report)["command"].endswith("cj report -n shop -c app --requests=cpu=120m,memory=116Mi")


def test_bare_pod_has_a_recommendation_and_no_step(rightsize):
    report = rightsize("Pod/p", [build_pod(cpu="1", memory="1Gi")])
    assert report["namespaces"][0]["containers"][0]["recommended"]["requests.cpu"] == "120m"
    assert "cannot be edited" in join_messages(report, "rightsize-withheld")


def test_custom_resource_gets_a_patch_of_its_own_field(rightsize):
    spec = {"instances": 2, "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}, "storage": {"size": "1Gi"}}
    cluster = build_object("postgresql.cnpg.io/v1", "Cluster", "main", spec)
    labels = {"cnpg.io/cluster": "main", "cnpg.io/podRole": "instance"}
    pod_spec = {"containers": [{"name": "postgres", "resources": spec["resources"]}]}
    report = rightsize(
        "Cluster/main", [cluster, *build_owned_pods(cluster, 2, labels, spec=pod_spec)], container="postgres"
    )
    assert '"path":"/spec/resources/requests/cpu","value":"120m"' in get_first_fix(report)["command"]


@pytest.mark.parametrize("is_shared", [False, True])
def test_chart_gives_values_unless_another_workload_shares_them(rightsize, tmp_path, monkeypatch, is_shared):
    monkeypatch.setenv("PATH", f"{install_binaries()}{os.pathsep}{os.environ['PATH']}")
    templates = {"api": build_deployment_template("api", ".Values.web.resources")} if is_shared else {}
    chart = write_web_chart(tmp_path / "chart", **templates)
    deployment = build_deployment(replicas=2, cpu="500m")
    deployment["metadata"]["annotations"] = {"meta.helm.sh/release-name": "shop"}
    report = rightsize("Deployment/web", build_deployment_tree(deployment), "--chart", chart, "--release", "shop")
    expected = {"web.resources.requests.cpu": "120m", "web.resources.requests.memory": "116Mi"}
    assert get_first_fix(report)["values"] == (None if is_shared else expected)


def test_documented_output_is_that_of_the_example():
    documented = (REPOSITORY_ROOT / "docs/rightsize.md").read_text().partition("```text\n")[2].partition("  ...\n")[0]
    assert run_cli("rightsize", "--snapshot", REPOSITORY_ROOT / "examples/history.json").stdout.startswith(documented)
    assert "In this order" in documented
