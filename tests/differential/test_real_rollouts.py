"""Predict the final state of random rollouts, then run them on the real controllers."""

import contextlib
import warnings
from collections import Counter

import pytest

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import (
    build_daemon_set,
    build_deployment,
    build_pod,
    build_quota,
    build_rolling_update,
    build_stateful_set,
)
from tests.support.cli_runner import run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import wait_until
from tests.support.oracle import SeededRandom, list_seeds, read_quota_usage, recount_quota_usage
from tests.support.reports import get_workload
from tests.support.rollout_oracle import assert_race_prediction, compute_pod_usage

KINDS = ["Deployment"] * 6 + ["StatefulSet", "DaemonSet"] * 2
TIMEOUT_SECONDS = 180


def generate_strategy(rng, kind, replicas):
    if kind == "StatefulSet":
        return {
            "podManagementPolicy": rng.choose_one("OrderedReady", "Parallel"),
            "updateStrategy": {"rollingUpdate": {"partition": rng.choose_one(0, 0, rng.randint(0, replicas))}},
        }
    limit = rng.choose_one(1, 2, "25%", "50%", "100%")
    if kind == "DaemonSet":
        return {"updateStrategy": build_rolling_update(*rng.choose_one((0, limit), (limit, 0)))["strategy"]}
    rolling_updates = [build_rolling_update(limit, 0), build_rolling_update(rng.choose_one(0, 1, "50%"), limit)]
    return rng.choose_one({}, {"strategy": {"type": "Recreate"}}, *rolling_updates * 2)


def sum_pod_usage(pods):
    return sum((compute_pod_usage(pod["spec"]) for pod in pods), Counter())


class RandomRollout:
    """The update of one workload, in its own namespace, from the image `old` to the image `new`."""

    def __init__(self, seed, kind, namespace):
        rng = SeededRandom(seed)
        self.rng, self.kind, self.namespace = rng, kind, namespace
        namespace.kubelet.start_delay, namespace.kubelet.stop_delay = 0.05, rng.choose_one(0, 0.2)
        self.old_replicas = len(namespace.list("Node")) if kind == "DaemonSet" else rng.randint(1, 6)
        is_scaled = kind != "DaemonSet" and rng.draw_boolean(0.25)
        self.new_replicas = rng.randint(1, 7) if is_scaled else self.old_replicas
        fields = generate_strategy(rng, kind, self.new_replicas)
        self.old = self._generate_manifest("old", self.old_replicas, fields)
        self.new = self._generate_manifest("new", self.new_replicas, fields)
        self.hard = {}
        self.was_overadmitted = False
        self.report = self.final_state = None
        self._idle_states = []
        namespace.create(self.old)

    def create_quota(self):
        """Wait for the old pods, then create a quota that is close to what the rollout requires."""
        wait_until(lambda: self._get_available_count() == self.old_replicas, TIMEOUT_SECONDS)
        old, new = (compute_pod_usage(manifest["spec"]["template"]["spec"]) for manifest in (self.old, self.new))
        for key in self.rng.choose_subset(old, maximum=2):
            old_total, new_total = old[key] * self.old_replicas, new[key] * self.new_replicas
            steady_usage = self.rng.choose_one(*[max(old_total, new_total)] * 3, old_total)
            margin = self.rng.choose_one(-1, 0, 0, 0, 1, 2) * self.rng.choose_one(old, new)[key]
            self.hard[key] = parse_quantity(f"{max(0, steady_usage + margin)}m")
        self.namespace.create(build_quota(self.hard))
        wait_until(lambda: self._is_usage_current(self.namespace.list("Pod")))

    def predict_and_start(self):
        self.report = run_json_report("whatif", manifests=[self.new], namespace=self.namespace)
        self.namespace.kubelet.on_pod_added = self._detect_overadmission
        self.namespace.patch(self.kind, "web", {"spec": self.new["spec"]})

    def poll_final_state(self):
        """Return (new pods, old pods) once three forced resyncs in a row have changed nothing, else None."""
        if self.final_state or (available_count := self._get_available_count()) is None:
            return self.final_state
        pods, replica_sets = self.namespace.list("Pod"), self.namespace.list("ReplicaSet")
        if (
            any("deletionTimestamp" in pod["metadata"] or pod["status"]["phase"] != "Running" for pod in pods)
            or available_count != len(pods)
            or not self._is_usage_current(pods)
            or any(map(self._can_progress, replica_sets))
        ):
            self._idle_states.clear()
        else:
            desired_counts = [replica_set["spec"]["replicas"] for replica_set in replica_sets]
            self._idle_states.append(({pod["metadata"]["uid"] for pod in pods}, desired_counts))
        if self._idle_states[-3:] == self._idle_states[-1:] * 3 != []:
            images = Counter(pod["spec"]["containers"][0]["image"] for pod in pods)
            self.final_state = images["new"], images["old"]
        else:
            self._force_resync(replica_sets)
        return self.final_state

    def assert_prediction(self):
        rollout = get_workload(self.report, "web")["rollout"]
        partition = self.new["spec"].get("updateStrategy", {}).get("rollingUpdate", {}).get("partition", 0)
        retained_count = min(partition, self.new_replicas)
        is_stuck = self.final_state != (self.new_replicas - retained_count, retained_count)
        if self.kind == "Deployment" and self.new_replicas > self.old_replicas:
            assert_race_prediction(self.report, self.old, self.new, self.hard, [self.final_state])
        elif rollout:
            assert (rollout["outcome"] == "stuck", rollout["newPods"], rollout["oldPods"]) == (
                is_stuck,
                *self.final_state,
            )
        else:
            assert partition >= min(self.old_replicas, self.new_replicas), "the partition leaves a pod to replace"
            assert (self.report["verdict"] == "blocked") == is_stuck

    def _generate_manifest(self, image, replicas, fields):
        requests = {"cpu": f"{self.rng.randint(1, 4)}00m", "memory": f"{self.rng.randint(2, 4) * 64}Mi"}
        if self.kind == "DaemonSet":
            return build_daemon_set("web", fields, image=image, **requests)
        build_workload = build_deployment if self.kind == "Deployment" else build_stateful_set
        return build_workload("web", replicas, fields=fields, image=image, **requests)

    def _detect_overadmission(self, active_pods):
        usage = sum_pod_usage(active_pods)
        self.was_overadmitted |= any(usage[key] > limit for key, limit in self.hard.items())

    def _get_available_count(self):
        """Return the available pod count in the workload's status, or None if its generation is not observed."""
        workload = self.namespace.get(self.kind, "web")
        status = workload["status"]
        if status.get("observedGeneration") == workload["metadata"]["generation"]:
            return status.get("numberAvailable", status.get("availableReplicas", 0))
        return None

    def _is_usage_current(self, pods):
        """Return whether the quota status equals the usage of `pods`, after a forced recount if necessary."""
        expected = sum_pod_usage(pods)
        statuses = (read_usage(self.namespace) for read_usage in (read_quota_usage, recount_quota_usage))
        return any(all(amount == expected[key] for (_, key), amount in used.items()) for used in statuses)

    def _can_progress(self, replica_set):
        missing_count = replica_set["spec"]["replicas"] - replica_set["status"]["replicas"]
        pod = build_pod(spec=replica_set["spec"]["template"]["spec"])
        return missing_count < 0 or (missing_count > 0 and self.namespace.try_create(pod, dry_run=True)[0] != 403)

    def _force_resync(self, replica_sets):
        # Any update bypasses the backoff, and a spec update is acknowledged in observedGeneration.
        history_limit = self.namespace.get(self.kind, "web")["spec"]["revisionHistoryLimit"] + 1
        patch = {"metadata": {"annotations": {"retry": str(history_limit)}}}
        for replica_set in replica_sets:
            self.namespace.patch("ReplicaSet", replica_set["metadata"]["name"], patch)
        self.namespace.patch(self.kind, "web", {"spec": {"revisionHistoryLimit": history_limit}})


def run_rollouts(control_plane, wait_for_admission, kinds_by_seed):
    """Run a RandomRollout for each of `kinds_by_seed` concurrently, and return them by seed once all have stopped."""
    with contextlib.ExitStack() as stack:
        rollouts = {
            seed: RandomRollout(seed, kind, stack.enter_context(Namespace(control_plane, kubelet=True)))
            for seed, kind in kinds_by_seed.items()
        }
        for rollout in rollouts.values():
            rollout.create_quota()
        wait_for_admission()
        for rollout in rollouts.values():
            rollout.predict_and_start()
        wait_until(lambda: None not in [rollout.poll_final_state() for rollout in rollouts.values()], TIMEOUT_SECONDS)
    return rollouts


@pytest.mark.parametrize("seed", list_seeds(1))
def test_final_pod_counts_match_prediction(seed, control_plane, wait_for_admission):
    kinds_by_seed = {f"{seed}-{index}": kind for index, kind in enumerate(KINDS)}
    rollouts = run_rollouts(control_plane, wait_for_admission, kinds_by_seed)
    # A quota recount can miss a pod that is admitted but not yet stored, so that the server exceeds the hard limit.
    if overadmitted := {
        rollout_seed: rollout.kind for rollout_seed, rollout in rollouts.items() if rollout.was_overadmitted
    }:
        warnings.warn(f"the server exceeded a hard limit, so these rollouts are repeated: {overadmitted}", stacklevel=1)
        rollouts |= run_rollouts(control_plane, wait_for_admission, overadmitted)
    for rollout_seed, rollout in rollouts.items():
        try:
            rollout.assert_prediction()
        except AssertionError as error:
            error.add_note(f"seed {rollout_seed}, hard {rollout.hard}, final state {rollout.final_state}")
            error.add_note(f"old: {rollout.old}\nnew: {rollout.new}\nfindings: {rollout.report['findings']}")
            raise
