"""Seeded random namespaces and releases, run by the real controllers."""

import contextlib
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import (
    build_daemon_set,
    build_deployment,
    build_job,
    build_pod,
    build_quota,
    build_rolling_update,
    build_stateful_set,
)
from tests.support.cli_runner import run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import wait_until
from tests.support.oracle import SeededRandom, read_quota_usage, recount_quota_usage

TIMEOUT_SECONDS = 240
WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Job")
RUN_SECONDS = "fake-kubelet/run-seconds"
_IDLE_POLL_COUNT = 3
_POLL_SECONDS = 0.3
_cli_lock = threading.Lock()  # the in-process CLI redirects stdout


def compute_pod_usage(spec, quota):
    """Return what a pod with `spec` adds to `quota`, without the plugin's evaluator."""
    is_terminating = "activeDeadlineSeconds" in spec
    if quota["spec"].get("scopes", [None])[0] == ("NotTerminating" if is_terminating else "Terminating"):
        return Counter()
    requests = spec["containers"][0]["resources"]["requests"]
    usage = {f"requests.{name}": parse_quantity(amount) for name, amount in requests.items()}
    return Counter(usage, pods=parse_quantity("1"))


def is_active(pod):
    return pod["status"].get("phase") not in ("Succeeded", "Failed")


class RandomRelease:
    """A namespace with running workloads under tight quotas, and `manifests` to apply to it."""

    def __init__(self, seed, namespace, wait_for_admission):
        self.seed, self.namespace, self._wait_for_admission = seed, namespace, wait_for_admission
        self.rng = rng = SeededRandom(seed)
        namespace.kubelet.start_delay, namespace.kubelet.stop_delay = 0.4, rng.choose_one(0, 0.1)
        self._node_count = len(namespace.list("Node"))
        kinds = [rng.choose_one(*["Deployment"] * 4, "StatefulSet", "DaemonSet") for _ in range(rng.randint(2, 4))]
        self.live = [self._generate_workload(kind, f"w{index}") for index, kind in enumerate(kinds)]
        self.live += [self._generate_job("running", None)] * rng.draw_boolean(0.2)
        changed = [self._generate_update(workload) for workload in self.live[: len(kinds)] if rng.draw_boolean(0.7)]
        added = [self._generate_workload(rng.choose_one(*WORKLOAD_KINDS[:2]), "added")] * rng.draw_boolean(0.3)
        jobs = [self._generate_job("migrate", 0.5)] * rng.draw_boolean(0.25)
        self.manifests = changed + added + jobs or [self._generate_update(self.live[0])]
        rng.shuffle(self.manifests)
        self.quotas = self._generate_quotas()
        self.was_overadmitted = False
        self._stale_poll_count = 0

    # Generation.

    def _generate_pod_fields(self, image):
        return {"image": image, "cpu": f"{self.rng.randint(1, 3)}00m", "memory": f"{self.rng.randint(1, 3) * 64}Mi"}

    def _generate_workload(self, kind, name):
        rng, pod_fields = self.rng, self._generate_pod_fields("old")
        count = rng.choose_one(1, 2, "25%", "50%")
        if kind == "DaemonSet":
            strategy = build_rolling_update(*rng.choose_one((0, count), (count, 0)))["strategy"]
            return build_daemon_set(name, {"updateStrategy": strategy}, **pod_fields)
        if kind == "StatefulSet":
            fields = {"podManagementPolicy": rng.choose_one("OrderedReady", "Parallel")}
            return build_stateful_set(name, rng.randint(1, 3), fields=fields, **pod_fields)
        strategies = (
            {},
            {},
            {"strategy": {"type": "Recreate"}},
            *map(build_rolling_update, (count, 0, 1), (0, count, 1), strict=True),
        )
        return build_deployment(name, rng.randint(1, 5), rng.choice(strategies), **pod_fields)

    def _generate_job(self, name, run_seconds):
        spec = {"activeDeadlineSeconds": 3600} if self.rng.draw_boolean(0.5) else {}
        annotations = {RUN_SECONDS: str(run_seconds)} if run_seconds else None
        return build_job(name, spec=spec, annotations=annotations, **self._generate_pod_fields("job"))

    def _generate_update(self, workload):
        rng, spec = self.rng, dict(workload["spec"])
        if "replicas" in spec and rng.draw_boolean(0.3):
            spec["replicas"] = max(1, spec["replicas"] + rng.choose_one(-2, -1, 1, 2))
        if spec == workload["spec"] or rng.draw_boolean(0.5):
            container = spec["template"]["spec"]["containers"][0] | {"image": "new"}
            if rng.draw_boolean(0.6):
                container = build_pod(**self._generate_pod_fields("new"))["spec"]["containers"][0]
            spec["template"] = spec["template"] | {"spec": {"containers": [container]}}
        return workload | {"spec": spec}

    def _sum_steady_usage(self, workloads, quota):
        usage = Counter()
        for workload in workloads:
            pod_count = self._node_count if workload["kind"] == "DaemonSet" else workload["spec"].get("replicas", 1)
            pod_usage = compute_pod_usage(workload["spec"]["template"]["spec"], quota)
            usage.update({key: amount * pod_count for key, amount in pod_usage.items()})
        return usage

    def _generate_quotas(self):
        """Return quotas at or a few pods above the larger of the two steady states, or just below the new one."""
        rng, pod_sizes = self.rng, {"requests.cpu": "100m", "requests.memory": "64Mi", "pods": "500m"}
        applied = {workload["metadata"]["name"]: workload for workload in (*self.live, *self.manifests)}
        quotas = [build_quota({}), *[build_quota({}, "scoped", scopes=["NotTerminating"])] * rng.draw_boolean(0.3)]
        spare_counts = rng.choose_one((-1, 0, 0, 1), (0, 1, 2, 3), (2, 4, 6), (8, 14, 30))
        for quota in quotas:
            before, after = (self._sum_steady_usage(workloads, quota) for workloads in (self.live, applied.values()))
            for key in rng.choose_subset(pod_sizes, maximum=2):
                hard = max(
                    before[key],
                    max(before[key], after[key]) + rng.choice(spare_counts) * parse_quantity(pod_sizes[key]),
                )
                quota["spec"]["hard"][key] = f"{hard}m" if key == "requests.cpu" else str(hard // 1000)
        return quotas

    # Running.

    def create_live_state(self):
        """Run the live workloads, add the quotas, and in some namespaces leave a Deployment stuck."""
        namespace = self.namespace
        namespace.create(*self.live)
        assert not self.wait_until_idle(), "no quota exists yet"
        namespace.create(*self.quotas)
        namespace.kubelet.on_pod_added = self._detect_overadmission
        self.wait_for_quotas()
        deployments = [workload for workload in self.live if workload["kind"] == "Deployment"]
        if deployments and self.rng.draw_boolean(0.2):
            workload = self.rng.choice(deployments)
            template = build_deployment(workload["metadata"]["name"], image="big", cpu="900m", memory="576Mi")
            change = self.rng.choose_one(
                {"replicas": workload["spec"]["replicas"] + 3}, {"template": template["spec"]["template"]}
            )
            namespace.patch("Deployment", workload["metadata"]["name"], {"spec": change})
            self.wait_until_idle()

    def wait_for_quotas(self):
        wait_until(lambda: self._is_usage_current(self.namespace.list("Pod")), TIMEOUT_SECONDS)
        with _cli_lock:
            self._wait_for_admission()

    def run_report(self, *args, **inputs):
        with _cli_lock:
            return run_json_report(*args, namespace=self.namespace, **inputs)

    def apply_manifests(self):
        """Apply the release, let the running Job end, and return the names of the release's stuck workloads."""
        namespace = self.namespace
        self._earlier_rejections = self._count_rejections()
        for manifest in self.manifests:
            if namespace.try_create(manifest)[0] == 409:
                namespace.patch(manifest["kind"], manifest["metadata"]["name"], {"spec": manifest["spec"]})
        for pod in namespace.list("Pod"):
            if pod["metadata"]["labels"]["app"] == "running":
                namespace.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {RUN_SECONDS: "1"}}})
        return self.wait_until_idle() & {manifest["metadata"]["name"] for manifest in self.manifests}

    def list_rejected_workloads(self):
        """Return the names of the release's workloads for which a pod was rejected since the apply."""
        return set(self._count_rejections() - self._earlier_rejections) & {
            m["metadata"]["name"] for m in self.manifests
        }

    def _count_rejections(self):
        counts = Counter()
        for event in self.namespace.list("Event"):
            if "exceeded quota" in event["message"]:
                counts[event["involvedObject"]["name"].partition("-")[0]] += event.get("count", 1)
        return counts

    def wait_until_idle(self):
        """Return the names of the unfinished workloads, once forced resyncs change nothing and no pod is admitted."""
        idle_states = []

        def poll_state():
            time.sleep(_POLL_SECONDS)
            pods = self.namespace.list("Pod")
            if any(map(self._is_changing, pods)):
                return idle_states.clear()
            replica_sets = self.namespace.list("ReplicaSet")
            workloads = [workload for kind in WORKLOAD_KINDS for workload in self.namespace.list(kind)]
            unfinished = [workload for workload in workloads if not self._is_finished(workload, pods)]
            if not unfinished:
                return [set()]
            is_idle = self._is_usage_current(pods) and all(self._is_observed(item, pods) for item in unfinished)
            if not is_idle or any(self._can_create_pod(item, pods) for item in (*replica_sets, *unfinished)):
                idle_states.clear()
            idle_states.append(
                ({pod["metadata"]["uid"] for pod in pods}, [item["spec"]["replicas"] for item in replica_sets])
            )
            if idle_states[-_IDLE_POLL_COUNT:] == idle_states[-1:] * _IDLE_POLL_COUNT:
                return [{workload["metadata"]["name"] for workload in unfinished}]
            return self._force_resync(unfinished, replica_sets) if is_idle else None

        return wait_until(poll_state, TIMEOUT_SECONDS)[0]

    def _is_changing(self, pod):
        will_exit = RUN_SECONDS in pod["metadata"].get("annotations", {}) and is_active(pod)
        return will_exit or "deletionTimestamp" in pod["metadata"] or pod["status"].get("phase") == "Pending"

    def _list_own_pods(self, workload, pods):
        return [pod for pod in pods if pod["metadata"]["labels"]["app"] == workload["metadata"]["name"]]

    def _count_desired_pods(self, workload):
        return self._node_count if workload["kind"] == "DaemonSet" else workload["spec"].get("replicas", 1)

    def _is_finished(self, workload, pods):
        def get_containers(spec):
            return [(item["image"], item["resources"]) for item in spec["containers"]]

        expected = [get_containers(workload["spec"]["template"]["spec"])] * self._count_desired_pods(workload)
        actual = [get_containers(pod["spec"]) for pod in self._list_own_pods(workload, pods)]
        return actual == expected and self._is_observed(workload, pods)

    def _is_observed(self, workload, pods):
        status = workload["status"]
        if workload["kind"] == "Job":
            return "startTime" in status
        available_count = status.get("numberAvailable", status.get("availableReplicas", 0))
        is_current = status.get("observedGeneration") == workload["metadata"]["generation"]
        return is_current and available_count == len(self._list_own_pods(workload, pods))

    def _can_create_pod(self, controller, pods):
        """Return whether `controller` has a pod to delete, or one to create that the server would admit."""
        if controller["kind"] == "Deployment":
            return False
        missing_count = 1
        if controller["kind"] == "ReplicaSet":
            missing_count = controller["spec"]["replicas"] - controller["status"]["replicas"]
        pod = build_pod(spec=controller["spec"]["template"]["spec"])
        return missing_count < 0 or (missing_count > 0 and self.namespace.try_create(pod, dry_run=True)[0] != 403)

    def _force_resync(self, workloads, replica_sets):
        """Any update bypasses a controller's backoff, and one of the spec shows in observedGeneration."""
        for workload in workloads:
            field = "backoffLimit" if workload["kind"] == "Job" else "revisionHistoryLimit"
            self.namespace.patch(
                workload["kind"], workload["metadata"]["name"], {"spec": {field: workload["spec"][field] + 1}}
            )
        for replica_set in replica_sets:
            if replica_set["spec"]["replicas"] > replica_set["status"]["replicas"]:
                patch = {"metadata": {"annotations": {"retry": replica_set["metadata"]["resourceVersion"]}}}
                self.namespace.patch("ReplicaSet", replica_set["metadata"]["name"], patch)

    def _sum_pod_usage(self, pods, quota):
        return sum((compute_pod_usage(pod["spec"], quota) for pod in pods if is_active(pod)), Counter())

    def _is_usage_current(self, pods):
        quotas = {f"ResourceQuota/{quota['metadata']['name']}": quota for quota in self.quotas}
        expected = {name: self._sum_pod_usage(pods, quota) for name, quota in quotas.items()}
        # A recount can make the server admit too many pods, so it is forced only on a lasting difference.
        read_usage = recount_quota_usage if self._stale_poll_count > _IDLE_POLL_COUNT else read_quota_usage
        is_current = all(amount == expected[name][key] for (name, key), amount in read_usage(self.namespace).items())
        self._stale_poll_count = 0 if is_current or read_usage is recount_quota_usage else self._stale_poll_count + 1
        return is_current

    def _detect_overadmission(self, pods):
        """A quota recount can miss a pod that is admitted but not yet stored, and so admit one too many."""
        for quota in self.quotas:
            usage = self._sum_pod_usage(pods, quota)
            self.was_overadmitted |= any(
                usage[key] > parse_quantity(hard) for key, hard in quota["spec"]["hard"].items()
            )

    def paste_command(self, command):
        """Run a printed fix, and wait until admission has the quotas that it may have changed."""
        self.namespace.run_shell(command)

        def list_reconciled_quotas():
            quotas = self.namespace.list("ResourceQuota")
            return all(quota["status"]["hard"] == quota["spec"]["hard"] for quota in quotas) and quotas

        self.quotas = wait_until(list_reconciled_quotas)
        self.wait_for_quotas()


def run_releases(control_plane, wait_for_admission, seeds, run_release):
    """Call `run_release(release)` for each of `seeds` concurrently, on its live state, and return the results."""

    def run_seed(seed):
        with contextlib.closing(Namespace(control_plane, kubelet=True)) as namespace:
            release = RandomRelease(seed, namespace, wait_for_admission)
            release.create_live_state()
            return run_release(release)

    with ThreadPoolExecutor(len(seeds)) as executor:
        return list(executor.map(run_seed, seeds))
