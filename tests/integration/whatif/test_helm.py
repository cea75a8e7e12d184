"""`whatif` verdicts compared with the result of Helm on the control plane."""

import shlex

import pytest
import yaml

from tests.support.builders import (
    build_deployment,
    build_job,
    build_limit_range,
    build_object,
    build_pvc,
    build_quota,
    set_metadata,
)
from tests.support.control_plane.server import wait_until
from tests.support.reports import get_finding, get_workload, list_causes


class HelmRelease:
    def __init__(self, namespace, directory):
        self.namespace, self.directory = namespace, directory
        (directory / "templates").mkdir()
        (directory / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")

    def run_helm(self, command, objects):
        """Run `helm command` on a chart that contains `objects`, and return its stdout and stderr."""
        (self.directory / "templates/all.yaml").write_text(yaml.safe_dump_all(objects))
        chart = shlex.quote(str(self.directory))
        return self.namespace.run_shell(f"helm {command} shop {chart} -n {self.namespace.name} 2>&1 || true").stdout

    def run_upgrade(self, *objects, flags=""):
        return self.run_helm(f"upgrade --install --timeout 2s {flags}", objects)

    def run_whatif(self, *objects):
        rendered = self.run_helm("template", objects)
        return self.namespace.run_plugin_json("whatif", "-f", "-", "--release", "shop", stdin=rendered, user="viewer")

    def wait_for_quota_usage(self, name, key, used):
        wait_until(lambda: self.namespace.get("ResourceQuota", name)["status"].get("used", {}).get(key) == used)


@pytest.fixture
def release(namespace, tmp_path):
    return HelmRelease(namespace, tmp_path)


def test_pre_upgrade_hook_is_checked_against_old_quota(release):
    def build_chart(pods):
        return (
            build_quota({"pods": pods}),
            build_deployment(),
            set_metadata(build_job(), {"helm.sh/hook": "pre-upgrade"}),
        )

    release.run_upgrade(*build_chart(1))
    release.wait_for_quota_usage("compute", "pods", "1")
    finding = get_finding(release.run_whatif(*build_chart(9)), "exceeded-quota")
    assert (finding["object"], finding["severity"]) == ("Job/migrate", "error")
    assert "pre-upgrade hooks failed" in release.run_upgrade(*build_chart(9))


def test_claim_applied_with_quota_increase_reports_policy_race(namespace):
    namespace.create(build_quota({"persistentvolumeclaims": 0}))
    objects = [build_pvc(), build_quota({"persistentvolumeclaims": 1})]
    assert list_causes(namespace.run_plugin_json("whatif", "-f", "-", stdin=objects)) == ["policy-race"]
    assert "exceeded quota" in namespace.run_kubectl("apply", "-f", "-", stdin=objects).stderr


def test_pruned_limit_range_provides_no_defaults(release):
    release.namespace.create(build_quota({"requests.cpu": 2}))
    release.run_upgrade(build_limit_range(defaultRequest={"cpu": "100m"}), build_deployment())
    assert list_causes(release.run_whatif(build_deployment(image="app:2")), "error") == ["must-specify"]
    release.run_upgrade(build_deployment(image="app:2"))
    assert release.namespace.list("LimitRange") == []


def test_pruned_quota_blocks_claims_but_not_pods(release):
    release.run_upgrade(build_quota({"pods": 1, "persistentvolumeclaims": 0}, "small"), build_deployment())
    release.wait_for_quota_usage("small", "persistentvolumeclaims", "0")
    larger = build_quota({"pods": 9}, "large"), build_deployment(replicas=4)
    assert release.run_whatif(*larger)["verdict"] == "at-risk"
    assert release.run_whatif(*larger, build_pvc())["verdict"] == "blocked"
    assert "exceeded quota: small" in release.run_upgrade(*larger, build_pvc())


def test_unreadable_secret_is_assumed_to_exist_only_if_referenced(release):
    release.namespace.create(build_quota({"secrets": 4}))
    web = (
        build_deployment(spec={"imagePullSecrets": [{"name": "pull"}]}),
        build_object("v1", "Secret", "pull"),
    )
    for _ in range(2):
        release.run_upgrade(*web)
    release.wait_for_quota_usage("compute", "secrets", "3")
    wait_until(lambda: release.namespace.get("Deployment", "web")["status"].get("replicas"))
    assert release.run_whatif(*web)["verdict"] == "fits"
    new = build_object("v1", "Secret", "new")
    assert get_finding(release.run_whatif(*web, new), "exceeded-quota")["object"] == "Secret/new"
    assert "exceeded quota" in release.run_upgrade(*web, new)


def test_omitted_replicas_reset_value_from_client_side_install(release):
    release.namespace.create(build_quota({"pods": 9}))
    release.run_upgrade(build_deployment(replicas=4), flags="--server-side=false")
    predicted = get_workload(release.run_whatif(build_deployment(replicas=None)), "web")["replicas"]
    release.run_upgrade(build_deployment(replicas=None))
    assert predicted == release.namespace.get("Deployment", "web")["spec"]["replicas"] == 1


def test_release_secret_that_fills_quota_reports_history_fills_quota(release):
    release.namespace.create(build_quota({"secrets": 2}))
    assert "history-fills-quota" not in list_causes(release.run_whatif(build_deployment()))
    release.run_upgrade(build_deployment())
    release.wait_for_quota_usage("compute", "secrets", "1")
    assert get_finding(release.run_whatif(build_deployment()), "history-fills-quota")["resources"] == ["secrets"]
    assert "exceeded quota" not in release.run_upgrade(build_deployment())
    assert "exceeded quota" in release.run_upgrade(build_deployment())


def test_helm_dry_run_output_error_suggests_helm_template(release):
    (release.directory / "templates/NOTES.txt").write_text("To log in:\n  1. Run: open it: now\n")
    printed = release.run_upgrade(build_deployment(), flags="--dry-run")
    result = release.namespace.run_plugin("whatif", "-f", "-", stdin=printed)
    assert (result.returncode, "helm template" in result.stderr) == (2, True)
