"""The desired state of a workload after an apply, and its live pods."""

from collections.abc import Mapping, Sequence
from copy import replace
from typing import Any

import msgspec

from kubectl_quota.admission.limit_ranger import list_possible_defaults
from kubectl_quota.admission.pod_admission import Mutation, admit_pod
from kubectl_quota.controllers.controller_revision import is_pod_of_revision
from kubectl_quota.controllers.deployment import find_new_replica_set, get_revision_number, has_unobserved_generation
from kubectl_quota.controllers.stateful_set import get_ordinal, is_condemned
from kubectl_quota.findings.codes import FindingCode, Severity
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import Message, ObjectLabel
from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import Autoscaler
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import DEPLOYER_LABEL, Workload, WorkloadType, build_workload, is_workload
from kubectl_quota.model.workload_types import Controller
from kubectl_quota.state.namespace_index import NamespaceIndex

_MAX_CLUSTER_PODS = 150_000


class WorkloadState(msgspec.Struct, frozen=True):
    workload: Workload
    owner: ObjectReference
    """The root owner, which is the workload itself unless an operator created it."""
    replicas: int
    autoscaler: Autoscaler | None = None
    mutation: Mutation = msgspec.field(default_factory=Mutation)
    lifecycle_pods: Mapping[str, WorkloadState] = {}
    role: str = ""
    """Such as "pre-upgrade hook"."""
    live_replicas: int | None = None
    """`spec.replicas` of the live object; None if there is none."""
    updated_pods: Sequence[Pod] = ()
    outdated_pods: Sequence[Pod] = ()
    """The pods of earlier templates. The controller replaces the last one first."""
    condemned_pods: Sequence[Pod] = ()
    """A StatefulSet's pods outside its range of ordinals. They are deleted once no ordinal in it is missing."""
    terminating_pods: Sequence[Pod] = ()
    revisions: Sequence[Object] = ()
    revision: Object | None = None
    """The one among `revisions` that has its template."""
    active_runs: int = 0
    """A CronJob's unfinished Jobs, where `revisions` are the finished ones."""
    creates_revision: bool = False
    rollout_assumed: bool = False
    """Whether the template changed is unknown."""
    alternatives: Sequence[WorkloadState] = ()
    """The other states that the apply can give, depending on live fields that could not be read."""

    @property
    def ref(self) -> ObjectReference:
        return self.workload.ref

    @property
    def label(self) -> ObjectLabel:
        return ObjectLabel(self.ref, self.role)

    @property
    def max_replicas(self) -> int:
        if not self.autoscaler or self.autoscaler.min_replicas > 0 == self.replicas:  # only KEDA scales from zero
            return self.replicas
        return max(self.replicas, self.autoscaler.max_replicas * self.autoscaler.can_scale_out)

    @property
    def pod_count(self) -> int:
        return len(self.updated_pods) + len(self.outdated_pods)

    @property
    def awaits_missing_ordinals(self) -> bool:
        """Whether a StatefulSet has to create pods before it deletes its condemned ones."""
        return bool(self.condemned_pods) and self.pod_count < self.replicas

    @property
    def active_pods(self) -> list[Pod]:
        return [*self.updated_pods, *self.outdated_pods, *self.condemned_pods]

    @property
    def requires_rollout(self) -> bool:
        strategy = self.workload.strategy
        has_replaceable_pods = bool(self.outdated_pods) and self.replicas > strategy.partition
        return has_replaceable_pods and strategy.automatic and not self.workload.paused

    @property
    def deployer_phase(self) -> str:
        return self.revision.metadata.annotations.deployment_phase if self.revision else ""

    @property
    def awaits_deployer(self) -> bool:
        return self.deployer_phase in ("New", "Failed")

    def build_finding(
        self, code: FindingCode, namespace: str, message: Message, *, severity: Severity | None = None, **fields: Any
    ) -> Finding:
        """Return a finding about this workload. `fields` are further fields of `Finding`."""
        return Finding(
            code=code,
            severity=severity or code.default_severity,
            namespace=namespace,
            object=str(self.owner),
            workload=str(self.ref),
            message=message,
            **fields,
        )

    def replace_template(self, template: bytes) -> WorkloadState:
        """Return this state with `template`, which makes every live pod outdated."""
        changed = replace(self, workload=replace(self.workload, template=template))
        if self.workload.is_batch:
            return changed
        pods = [*self.updated_pods, *self.outdated_pods]
        return replace(changed, updated_pods=(), outdated_pods=pods, revision=None, creates_revision=True)

    def match_ordinals(self) -> WorkloadState:
        """Return this state with the pods that a StatefulSet of `replicas` has no ordinal for as condemned."""
        if not kinds.STATEFUL_SET.matches_ref(self.ref):
            return self
        pods = (*self.updated_pods, *self.outdated_pods)
        condemned = {pod.name: pod for pod in pods if is_condemned(pod, self.workload, self.replicas)}
        return replace(
            self,
            updated_pods=[pod for pod in self.updated_pods if pod.name not in condemned],
            outdated_pods=sorted((pod for pod in self.outdated_pods if pod.name not in condemned), key=get_ordinal),
            condemned_pods=[*self.condemned_pods, *condemned.values()],
        )


def build_new_state(workload: Workload, autoscaler: Autoscaler | None = None, role: str = "") -> WorkloadState:
    """Return the state of `workload`, which does not exist yet."""
    return WorkloadState(
        workload,
        workload.ref,
        0 if workload.paused else clamp_replicas(workload.replicas_or_default, autoscaler),
        autoscaler,
        lifecycle_pods={stage: build_new_state(pod) for stage, pod in workload.lifecycle_pods.items()},
        role=role,
        creates_revision=workload.type == WorkloadType.REPLICATED and not workload.paused,
    )


def clamp_replicas(replicas: int, autoscaler: Autoscaler | None) -> int:
    if not autoscaler or (replicas == 0 and autoscaler.object.kind == kinds.HPA.name):
        return replicas
    return min(max(replicas, autoscaler.min_replicas), autoscaler.max_replicas)


def build_live_state(index: NamespaceIndex, live: Workload, autoscaler: Autoscaler | None) -> WorkloadState:
    """Return the state of the workload `live`, with no manifest applied to it."""
    return build_unscaled_state(index, live, autoscaler).match_ordinals()


def build_unscaled_state(index: NamespaceIndex, live: Workload, autoscaler: Autoscaler | None) -> WorkloadState:
    """Return the state of `live` with no pod condemned yet, for a caller that may change its replica count."""
    state = build_new_state(replace(live, paused=False), autoscaler)
    live_replicas = state.replicas if live.replicas is None else live.replicas
    state = replace(state, workload=live, owner=index.get_root_owner(live.object), live_replicas=live_replicas)
    revisions = index.list_children(live.ref, live.revision_kind) if live.revision_kind else []
    pods = [pod for pod in index.list_pods(live.ref) if not pod.finished or live.type == WorkloadType.POD]
    if live.type == WorkloadType.CRON_JOB:  # its next run is evaluated, and the active ones end before that
        finished = [job for job in revisions if not build_workload(job).completions]
        return replace(state, terminating_pods=pods, revisions=finished, active_runs=len(revisions) - len(finished))
    if index.cache.without_pods and live.status_replicas:
        return replace(state, updated_pods=_synthesize_pods(index, live), revisions=revisions, creates_revision=False)
    return _classify_pods(replace(state, revisions=revisions), pods)


def _classify_pods(state: WorkloadState, pods: Sequence[Pod]) -> WorkloadState:
    """Return `state` with its current revision, and with `pods` split into updated, outdated and terminating."""
    live, revisions = state.workload, state.revisions
    label, value = live.revision_label or ("", "")
    matches_by_owner = not label and live.revision_kind == kinds.REPLICA_SET and bool(revisions)
    if matches_by_owner:
        revision = find_new_replica_set(live, revisions)
    elif live.per_node:  # its label is a generation, which no revision records
        revision = None if has_unobserved_generation(live) else max(revisions, key=get_revision_number, default=None)
    else:
        revision = next((revision for revision in revisions if label and revision.name.endswith(value)), None)
    # A DeploymentConfig increments its version before its ReplicationController is admitted.
    if matches_by_owner or (live.lifecycle_pods and (revisions or not pods)):
        lacks_revision = not revision
    else:
        lacks_revision = bool(live.revision_kind) and has_unobserved_generation(live)
    updated, outdated, terminating = [], [], []
    for pod in pods:
        if pod.metadata.deletion_timestamp or DEPLOYER_LABEL in pod.metadata.labels:
            terminating.append(pod)
        elif (revision and is_pod_of_revision(pod, revision)) or (
            not matches_by_owner and pod.metadata.labels.get(label, value) == value
        ):
            updated.append(pod)
        else:
            outdated.append(pod)
    if live.paused and matches_by_owner and revision:  # it scales with the template that it last rolled out
        live = replace(live, template=build_workload(revision).template)
    return replace(
        state,
        workload=live,
        updated_pods=updated,
        outdated_pods=_sort_by_retention(outdated, state),
        terminating_pods=terminating,
        revision=revision,
        creates_revision=lacks_revision and not live.paused,
    )


def _sort_by_retention(pods: Sequence[Pod], state: WorkloadState) -> list[Pod]:
    """Sort `pods` so that the one that its controller replaces first is last: unready ones, then the oldest."""
    if kinds.STATEFUL_SET.matches_ref(state.ref):
        return sorted(pods, key=get_ordinal)
    numbers = {revision.ref: get_revision_number(revision) for revision in state.revisions}
    return sorted(
        pods,
        key=lambda pod: (pod.get_condition("Ready").status != "True", -numbers.get(pod.owner or pod.ref, 0), pod.name),
    )


def _synthesize_pods(index: NamespaceIndex, live: Workload) -> list[Pod]:
    """Return the pods that the status of `live` counts, built from its template and the LimitRange defaults."""
    defaults = list_possible_defaults(index.list_objects(kinds.LIMIT_RANGE))[0]
    pod = Pod("v1", kinds.POD.name, spec=admit_pod(live.pod_template.spec, Mutation(), defaults, ()).spec)
    return [pod] * min(live.status_replicas, _MAX_CLUSTER_PODS)


def roll_back_to_revision(
    state: WorkloadState, revision: Object, template: bytes, pods: Sequence[Pod]
) -> WorkloadState:
    """Return `state` with the earlier `revision` as its current one, and with its `pods` counted as updated."""
    names = {pod.name for pod in pods}
    return replace(
        state,
        workload=replace(state.workload, template=template),
        updated_pods=pods,
        outdated_pods=[pod for pod in (*state.updated_pods, *state.outdated_pods) if pod.name not in names],
        revision=revision,
        creates_revision=False,
    )


def get_replica_set(state: WorkloadState) -> Object | None:
    """Return the ReplicaSet or ReplicationController that creates the updated pods of `state`."""
    return state.revision if state.revision and is_workload(state.revision.ref) else None


def has_pending_status(workload: Workload) -> bool:
    """Return whether the status of `workload` shows too few pods, outdated pods or an unobserved generation."""
    obj, strategy = workload.object, workload.strategy
    if workload.type == WorkloadType.CRON_JOB or not isinstance(obj, Controller) or obj.metadata.deletion_timestamp:
        return False
    replicas, can_roll = workload.replicas_or_default, strategy.automatic and not workload.paused
    updated_count, observed = workload.updated_replicas, obj.status.observed_generation
    is_outdated = can_roll and updated_count is not None and updated_count < replicas - strategy.partition
    is_unobserved = isinstance(observed, int) and 0 < observed < obj.metadata.generation
    return workload.status_replicas < replicas or is_outdated or is_unobserved


def is_missing_pods(state: WorkloadState) -> bool:
    """Return whether the controller of `state` is trying to create a pod or a revision now."""
    workload = state.workload
    if state.awaits_missing_ordinals:  # the status counts the condemned pods as replicas
        return True
    if not has_pending_status(workload):
        return False
    replica_set = get_replica_set(state)
    if replica_set and (len(state.updated_pods) < (build_workload(replica_set).replicas or 0) or state.awaits_deployer):
        return True
    is_surging = workload.per_node and bool(state.outdated_pods) and not workload.strategy.waits_for_termination
    return not workload.paused and (state.creates_revision or is_surging or state.pod_count < state.replicas)


def has_pods_to_create(state: WorkloadState) -> bool:
    """Return whether `state` is missing pods now, or has outdated pods left to replace in a running rollout."""
    return is_missing_pods(state) or (state.requires_rollout and has_pending_status(state.workload))
