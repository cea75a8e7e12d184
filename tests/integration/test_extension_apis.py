"""OpenShift, Argo Rollouts and KEDA kinds, served as CRDs by a real API server.

No controller reconciles them, so each test writes the status that the real controller would.
"""

import json

import pytest
import yaml

from kubectl_quota.model import kinds
from tests.support.builders import (
    build_container,
    build_crd,
    build_deployment,
    build_object,
    build_pod,
    build_quota,
    build_reference,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.namespace import RBAC_GROUP, Namespace
from tests.support.control_plane.proxy import Proxy, Reply, build_status_reply
from tests.support.control_plane.server import ControlPlane, wait_until
from tests.support.extension_builders import (
    APPLIED_QUOTA_KIND,
    build_argo_rollout,
    build_cluster_quota,
    build_config_revision,
    build_deployment_config,
    build_openshift_build,
    build_scaled_object,
)
from tests.support.reports import (
    get_finding,
    get_gap_messages,
    get_owner_chain,
    get_quota_consumers,
    get_quota_rows,
    get_workload,
    list_causes,
    list_fix_commands,
)

TEAM_QUOTA = "ClusterResourceQuota/team"
EXTENSION_KINDS = [
    kinds.CLUSTER_QUOTA,
    kinds.APPLIED_QUOTA,
    kinds.DEPLOYMENT_CONFIG,
    kinds.BUILD,
    kinds.BUILD_CONFIG,
    kinds.ROLLOUT,
    kinds.SCALED_OBJECT,
]
NAMESPACED_KINDS = [kind for kind in EXTENSION_KINDS if kind.namespaced]


@pytest.fixture(scope="module")
def openshift_control_plane():
    """Yield a separate control plane, because OpenShift API groups change the output of other tests."""
    rules = [
        {"apiGroups": [key.group], "resources": [key.plural], "verbs": ["get", "list"]} for key in NAMESPACED_KINDS
    ]
    role = build_object(
        f"{RBAC_GROUP}/v1", "ClusterRole", "stand-ins", labels={f"{RBAC_GROUP}/aggregate-to-view": "true"}
    )
    crds = [build_crd(kind.name, kind.group, kind.version, kind.plural, kind.namespaced) for kind in EXTENSION_KINDS]
    with ControlPlane() as control_plane, Namespace(control_plane) as setup:
        setup.create(role | {"rules": rules}, *crds)
        for kind in NAMESPACED_KINDS:
            path = f"/apis/{kind.api_version}/namespaces/{setup.name}/{kind.plural}"
            wait_until(lambda path=path: control_plane.send_request("GET", path, token="dev")[0] == 200)
        yield control_plane


@pytest.fixture
def project(openshift_control_plane):
    with Namespace(openshift_control_plane) as namespace:
        yield namespace


def build_proxy_flags(proxy, project, user="viewer"):
    return "--kubeconfig", proxy.kubeconfig, "--context", user, "-n", project.name


def create_rewriting_proxy(project, resource, edit):
    """Return a proxy that calls `edit` on the body of each successful reply for `resource`."""

    def handle_request(request):
        if not request.path.endswith(resource):
            return None
        reply = proxy.forward_request(request)
        body = json.loads(reply.body)
        if reply.status < 300:
            edit(body)
        return Reply(reply.status, json.dumps(body).encode())

    proxy = Proxy(project.control_plane, handle_request)
    return proxy


def run_matching_fix_command(project, finding, substring):
    project.run_shell(next(command for command in list_fix_commands(finding) if substring in command))


def test_tenant_reads_applied_quota_without_metadata_namespace(project):
    def remove_namespaces(body):
        for item in body["items"]:
            del item["metadata"]["namespace"]

    project.create(build_cluster_quota("2", {project.name: 0, "blog": 1500}))
    with create_rewriting_proxy(project, kinds.APPLIED_QUOTA.plural, remove_namespaces) as proxy:
        usage = run_json_report("usage", *build_proxy_flags(proxy, project))
        whatif = run_json_report("whatif", *build_proxy_flags(proxy, project), manifests=[build_deployment(cpu="600m")])
    assert (get_quota_rows(usage, TEAM_QUOTA)["requests.cpu"]["free"], usage["gaps"]) == ("500m", [])
    assert get_finding(whatif, "exceeded-quota")["responsible"] == [TEAM_QUOTA]


@pytest.mark.parametrize("status", [403, 503])
def test_unreadable_applied_quota_gives_unknown_verdict(project, status):
    def handle_request(request):
        return build_status_reply(status, "no") if request.path.endswith(kinds.APPLIED_QUOTA.plural) else None

    with Proxy(project.control_plane, handle_request) as proxy:
        report = run_json_report("whatif", *build_proxy_flags(proxy, project), manifests=[build_deployment()])
    assert (report["verdict"], list_causes(report)) == ("unknown", [])


def test_fix_command_raises_cluster_quota(project):
    project.create(
        *(build_cluster_quota("1", {project.name: 0}, kind=key) for key in (APPLIED_QUOTA_KIND, "ClusterResourceQuota"))
    )
    report = project.run_plugin_json("whatif", "-f", "-", stdin=[build_pod(cpu="2")], client="oc")
    run_matching_fix_command(project, get_finding(report, "exceeded-quota"), "oc patch")
    assert project.get("ClusterResourceQuota", "team")["spec"]["quota"]["hard"] == {"requests.cpu": "2"}


def test_snapshot_report_equals_live_report(project, tmp_path):
    strategy = {"rollingParams": {"pre": {"execNewPod": {"containerName": "app"}}}}
    project.create(
        build_cluster_quota("1", {project.name: 0}),
        build_openshift_build("BuildConfig"),
        build_scaled_object("canary"),
    )
    project.create(
        build_deployment_config(**strategy),
        build_argo_rollout({"blueGreen": {}}, 6) | {"metadata": {"name": "b"}},
    )
    saved = tmp_path / "saved.json"
    saved.write_text(run_cli("snapshot", namespace=project, user="viewer").stdout)
    live = run_json_report("whatif", "--no-dry-run", namespace=project, user="viewer")
    assert len(live["namespaces"][0]["workloads"]) == 3
    assert run_json_report("whatif", "--snapshot", saved)["namespaces"] == live["namespaces"]


def test_deployment_config_rejection_is_explained_and_fixed(project):
    project.create(build_quota({"requests.cpu": "300m"}))
    config = project.create(build_deployment_config() | {"status": {"latestVersion": 1, "replicas": 3}})
    project.create(build_config_revision(config, 4))
    wait_until(lambda: any(event["reason"] == "FailedCreate" for event in project.list("Event")))
    wait_until(lambda: len(project.list("Pod")) == 3)
    wait_until(lambda: project.get("ResourceQuota", "compute")["status"]["used"] == {"requests.cpu": "300m"})
    finding = get_finding(project.run_plugin_json("explain", "dc/web", client="oc"), "exceeded-quota")
    assert get_owner_chain(finding) == [
        "DeploymentConfig/web",
        "ReplicationController/web-1",
        "ResourceQuota/compute",
    ]
    run_matching_fix_command(project, finding, "oc patch quota")
    wait_until(lambda: len(project.list("Pod")) == 4)


def test_deployer_violation_matches_api_server_rejection(project):
    project.create(build_quota({"requests.cpu": "1"}, scopes=["Terminating"]))
    deployer = build_pod(spec={"containers": [build_container("deployment")], "activeDeadlineSeconds": 21600})
    wait_until(lambda: "must specify" in project.try_create(deployer, dry_run=True)[1].get("message", ""))
    rejected, sized = (
        run_json_report("whatif", namespace=project, user="dev", manifests=[build_deployment_config(deployer=size)])
        for size in (None, "50m")
    )
    assert list_causes(rejected, "error") == ["must-specify"]
    assert (sized["verdict"], sized["gaps"]) == ("fits", [])


def test_resource_override_is_read_from_dry_run(openshift_control_plane):
    def override_cpu_request(pod):
        if pod["kind"] == "Pod":
            pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "250m"

    labels = {"clusterresourceoverrides.admission.autoscaling.openshift.io/enabled": "true"}
    web = [build_deployment(replicas=3, limits={"cpu": "1"})]
    with (
        Namespace(openshift_control_plane, labels) as project,
        create_rewriting_proxy(project, "/pods", override_cpu_request) as proxy,
    ):
        project.create(build_quota({"requests.cpu": "2"}))
        dev_report, viewer_report = (
            run_json_report("whatif", *build_proxy_flags(proxy, project, user), manifests=web)
            for user in ("dev", "viewer")
        )
    assert (dev_report["verdict"], get_workload(dev_report, "web")["podCost"]["requests.cpu"]) == ("fits", "250m")
    assert "ClusterResourceOverride" in get_gap_messages(viewer_report)["injector-unseen"]


def test_fix_command_caps_scaled_object(project):
    project.create(build_quota({"pods": 5}), build_argo_rollout({"canary": {}}, 0))
    project.create(build_scaled_object(scaleTargetRef=build_reference(build_argo_rollout({}))))
    run_matching_fix_command(
        project,
        get_finding(run_json_report("whatif", "rollout/web", namespace=project), "exceeded-quota"),
        "maxReplicaCount",
    )
    assert run_json_report("whatif", "rollout/web", namespace=project)["verdict"] != "blocked"


@pytest.mark.parametrize("command", ["usage", "whatif", "explain"])
def test_malformed_resources_are_named_and_valid_ones_are_read(project, command):
    malformed = (build_argo_rollout({"canary": {}}, "four") | {"metadata": {"name": name}} for name in ("one", "two"))
    project.create(build_quota({"pods": 1}), build_argo_rollout({"canary": {}}), *malformed)
    report = run_json_report(command, namespace=project, user="viewer")
    assert all(f"Rollout/{name}: spec.replicas" in get_gap_messages(report)["malformed"] for name in ("one", "two"))
    assert get_workload(report, "web")["replicas"] == 4


def test_unknown_api_version_reports_gap(project):
    def set_argo_version_v2(groups):
        (argo,) = (group for group in groups["items"] if group["metadata"]["name"] == "argoproj.io")
        argo["versions"][0]["version"] = "v2"

    with create_rewriting_proxy(project, "/apis", set_argo_version_v2) as proxy:
        assert (
            "argoproj.io/v2"
            in get_gap_messages(run_json_report("usage", *build_proxy_flags(proxy, project)))["malformed"]
        )


def test_oc_process_output_is_valid_manifest_input(project):
    config = build_deployment_config("${{REPLICAS}}", cpu="${CPU}") | {"apiVersion": "v1"}
    parameters = [{"name": "REPLICAS"}, {"name": "CPU", "value": "500m"}]
    template = build_object("template.openshift.io/v1", "Template", "app") | {
        "objects": [config],
        "parameters": parameters,
    }
    processed = project.run_kubectl("process", "--local", "-f", "-", "-p", "REPLICAS=3", stdin=[template], client="oc")
    project.create(build_quota({"requests.cpu": "1"}))
    report = project.run_plugin_json("whatif", "-f", "-", stdin=processed.stdout, client="oc", user="dev")
    assert (report["exit"], get_workload(report, "web")["replicasThatFit"]) == (1, 2)


def test_oc_adm_inspect_directory_is_valid_snapshot_only_with_quotas(project, tmp_path):
    def run_inspect(target):
        project.run_kubectl("adm", "inspect", target, "--dest-dir", str(tmp_path), client="oc")

    project.create(
        build_quota({"requests.cpu": "1"}),
        build_cluster_quota("2", {project.name: 100}),
        build_pod(cpu="100m"),
    )
    run_inspect(f"ns/{project.name}")
    result = run_cli("usage", "--snapshot", tmp_path)
    assert result.exit_code == 2
    assert "holds no quotas" in result.stderr
    run_inspect("resourcequotas,limitranges,appliedclusterresourcequotas")
    report = run_json_report("usage", "--snapshot", tmp_path)
    assert get_quota_consumers(report) == get_quota_consumers(report, TEAM_QUOTA) == {"Pod/p": "100m"}


def test_help_examples_name_oc_when_invoked_by_oc(project):
    assert "oc quota whatif" in project.run_shell("bash -c 'oc quota whatif --help; true'").stdout


def write_oc_login_kubeconfig(project, path, token):
    """Write a kubeconfig with `token` to `path` in the format of `oc login`, and return its context name."""
    config = yaml.safe_load(project.control_plane.kubeconfig.read_text())
    name = f"{project.name}/127-0-0-1:6443/ann"
    context = {"cluster": "lab", "user": "ann/127-0-0-1:6443", "namespace": project.name}
    config["users"] = [{"name": context["user"], "user": {"token": token}}]
    path.write_text(json.dumps(config | {"contexts": [{"name": name, "context": context}], "current-context": name}))
    return name


def test_fix_command_works_with_oc_login_context_name(project, tmp_path):
    context = write_oc_login_kubeconfig(project, tmp_path / "config", "admin")
    project.create(build_quota({"pods": 1}))
    flags = "--kubeconfig", tmp_path / "config", "--context", context
    finding = get_finding(
        run_json_report("whatif", *flags, manifests=[build_pod("a"), build_pod("b")]), "exceeded-quota"
    )
    run_matching_fix_command(project, finding, context)
    assert project.get("ResourceQuota", "compute")["spec"]["hard"] == {"pods": "2"}


def test_expired_token_error_suggests_oc_login(project, tmp_path):
    write_oc_login_kubeconfig(project, tmp_path / "config", "sha256~expired")
    result = run_cli("usage", "--kubeconfig", tmp_path / "config")
    assert result.exit_code == 2
    assert "oc login" in result.stderr
