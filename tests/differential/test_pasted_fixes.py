"""Paste a printed fix wherever a random release ends stuck: it must clear its finding and do no harm."""

import contextlib
import copy
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import build_pod_template, build_pvc
from tests.support.control_plane.namespace import Namespace
from tests.support.oracle import list_seeds
from tests.support.random_releases import RandomRelease

MAX_ROUNDS = 3
CPU_GROWTH = 0, 100, 200, 300


class StuckRelease(RandomRelease):
    """A release that outgrows its quota again after each fix, with StatefulSets that delete their claims."""

    def _generate_workload(self, kind, name):
        workload = super()._generate_workload(kind, name)
        if kind == "StatefulSet":
            workload["spec"]["volumeClaimTemplates"] = [build_pvc()]
            workload["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenScaled": "Delete"}
        return workload

    def _generate_quotas(self):
        quotas = super()._generate_quotas()
        usage = self._sum_steady_usage(self.live, quotas[0])["requests.cpu"]
        quotas[0]["spec"]["hard"]["requests.cpu"] = f"{usage + self.rng.randint(0, 3) * 100}m"
        return quotas

    def _generate_growth(self):
        """Return the changes, by workload name, that give one or two workloads more replicas or a new template."""
        rng, changes = self.rng, {}
        for workload in rng.choose_subset([item for item in self.live if item["kind"] != "Job"], maximum=2):
            spec = self.namespace.get(workload["kind"], name := workload["metadata"]["name"])["spec"]
            cpu = parse_quantity(spec["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"])
            cpu += rng.choose_one(*CPU_GROWTH)
            template = build_pod_template(name, image=f"app:{rng.getrandbits(32)}", cpu=f"{cpu}m", memory="64Mi")
            is_scaled = "replicas" in spec and rng.draw_boolean(0.4)
            changes[name] = {"replicas": spec["replicas"] + rng.randint(1, 2)} if is_scaled else {"template": template}
        return changes

    def get_kind(self, name):
        return next(item["kind"] for item in (*self.live, *self.manifests) if item["metadata"]["name"] == name)

    def deploy(self):
        self.create_live_state()
        self.apply_manifests()

    def grow_workloads(self):
        for name, change in self._generate_growth().items():
            self.namespace.patch(self.get_kind(name), name, {"spec": change})

    def paste_command(self, command):
        was_overadmitted = self.was_overadmitted
        super().paste_command(command)
        self.was_overadmitted = was_overadmitted  # until now, the detection compared with the earlier hard limits

    def assert_upgradable(self):
        """Nothing manages these objects."""


class StuckHelmRelease(StuckRelease):
    def deploy(self):
        self.live = [workload for workload in self.live if workload["kind"] != "Job"]  # nothing would end it
        self._run_upgrade(self.live)
        assert not self.wait_until_idle(), "no quota exists yet"
        self.namespace.create(*self.quotas)
        self.namespace.kubelet.on_pod_added = self._detect_overadmission
        self.wait_for_quotas()

    def grow_workloads(self):
        workloads, changes = yaml.safe_load_all(self._run_helm("get manifest shop")), self._generate_growth()
        self._run_upgrade(
            [item | {"spec": item["spec"] | changes.get(item["metadata"]["name"], {})} for item in workloads]
        )

    def assert_upgradable(self):
        """Change the fields that `kubectl rollout undo` or `set resources` would have taken over from Helm."""
        workloads = copy.deepcopy(self.live)
        for workload in workloads:
            workload["spec"]["template"] = build_pod_template(workload["metadata"]["name"], image="next", cpu="7m")
        self._run_upgrade(workloads)

    def _run_helm(self, arguments):
        return self.namespace.run_shell(f"helm {arguments} -n {self.namespace.name}").stdout

    def _run_upgrade(self, workloads):
        time.sleep(1 - time.time() % 1)  # creation timestamps tell revisions apart only to the second
        with tempfile.TemporaryDirectory() as chart:
            Path(chart, "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
            Path(chart, "templates").mkdir()
            Path(chart, "templates", "all.yaml").write_text(yaml.safe_dump_all(workloads))
            self._run_helm(f"upgrade --install shop {chart}")


def count_ready_pods(namespace):
    pods = (pod for pod in namespace.list("Pod") if pod["status"].get("phase") == "Running")
    return Counter(pod["metadata"]["labels"]["app"] for pod in pods if pod["spec"]["restartPolicy"] == "Always")


def get_replicas(namespace):
    """Return the replicas of each workload that has them, so that surge pods do not count as lost."""
    workloads = [*namespace.list("Deployment"), *namespace.list("StatefulSet")]
    replicas = {workload["metadata"]["name"]: workload["spec"]["replicas"] for workload in workloads}
    return replicas | {
        item["metadata"]["name"]: item["status"]["desiredNumberScheduled"] for item in namespace.list("DaemonSet")
    }


def list_claims(namespace):
    claims = namespace.list("PersistentVolumeClaim")
    return {claim["metadata"]["uid"] for claim in claims if "deletionTimestamp" not in claim["metadata"]}


def choose_fix(release, stuck_workloads):
    """Return a stuck workload and one of its commands, preferring the edits, which can do harm."""
    rng, name = release.rng, release.rng.choice(sorted(stuck_workloads))
    kind = release.get_kind(name)
    report = release.run_report("explain", *[f"{kind}/{name}"] * rng.draw_boolean(0.5))
    findings = [finding for finding in report["findings"] if finding["workload"] == f"{kind}/{name}"]
    errors = [finding for finding in findings if finding["severity"] == "error"]
    assert errors, (release.seed, name, report["findings"])
    fixes = [fix for fix in errors[0]["fixes"] if fix["command"]]
    weights = [1 if fix["action"] == "raise the quota" else 3 for fix in fixes]
    return name, rng.choices(fixes, weights)[0]


def paste_fixes(release):
    """Paste a fix in each round that ends stuck. Return the action of each, and the harm that it did."""
    namespace, results = release.namespace, []
    release.deploy()
    stuck_workloads = release.wait_until_idle()
    for _ in range(MAX_ROUNDS):
        if not stuck_workloads:
            release.grow_workloads()
            stuck_workloads = release.wait_until_idle()
        if not stuck_workloads:
            continue
        release.was_overadmitted = False
        name, fix = choose_fix(release, stuck_workloads)
        claims, ready_counts, replicas = list_claims(namespace), count_ready_pods(namespace), get_replicas(namespace)
        release.paste_command(fix["command"])
        stuck_workloads = release.wait_until_idle()
        lost_pods = (ready_counts & Counter(replicas)) - count_ready_pods(namespace)
        is_stated = "fewer-replicas" in fix["risks"] and fix["action"] != "change the strategy"
        harm = {
            "still stuck": name in stuck_workloads,
            "deleted claims": claims - list_claims(namespace),
            "lost pods": not is_stated and lost_pods,
        }
        action = "helm rollback" if fix["command"].startswith("helm") else fix["action"]
        if not release.was_overadmitted:  # a server that exceeded the quota is no oracle
            results.append(
                (release.seed, action, fix["command"], {key: str(value) for key, value in harm.items() if value})
            )
    release.assert_upgradable()
    return results


@pytest.mark.parametrize("batch_seed", list_seeds(1))
def test_pasted_fix_clears_finding_without_harm(batch_seed, control_plane, wait_for_admission, record_property):
    def run_release(index, release_type):
        with contextlib.closing(Namespace(control_plane, kubelet=True)) as namespace:
            return paste_fixes(release_type(f"{batch_seed}-{index}", namespace, wait_for_admission))

    release_types = [StuckRelease, StuckRelease, StuckRelease, StuckHelmRelease]
    with ThreadPoolExecutor() as executor:
        results = [*results for results in executor.map(run_release, range(len(release_types)), release_types)]
    record_property("pastes", results)
    assert results
    assert [result for result in results if result[-1]] == []
