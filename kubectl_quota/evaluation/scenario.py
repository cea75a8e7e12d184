"""The input of an evaluation: the policy of one namespace, and everything that would be created under it."""

from collections.abc import Mapping, Sequence
from copy import replace
from typing import NamedTuple

import msgspec

from kubectl_quota.admission.resource_vector import ResourceVector
from kubectl_quota.admission.violation import Violation
from kubectl_quota.controllers.release_phases import FIRST, STEPS, Order, When
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.rollout_search import SearchBudget
from kubectl_quota.findings.message import ObjectLabel
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.state.namespace_policy import NamespacePolicy


class ObjectDelta(msgspec.Struct, frozen=True):
    """The change in usage from an object that is admitted or rejected as it is applied."""

    object: Object
    delta: ResourceVector
    violations: Sequence[Violation] = ()
    role: str = ""
    if_new: ResourceVector = msgspec.field(default_factory=ResourceVector)
    """Its usage if it does not exist after all, for a kind that the user may not list."""
    if_kept: ResourceVector | None = None
    """Its delta if the apply keeps the live fields that the manifest omits, where their ownership is unknown."""

    @classmethod
    def for_creation(cls, policy: NamespacePolicy, obj: Object, role: str = "") -> ObjectDelta:
        return cls(obj, policy.to_vector(policy.compute_new_usage(obj)), policy.check_object(obj), role)

    @property
    def label(self) -> ObjectLabel:
        return ObjectLabel(self.object.ref, self.role)


class Hook(msgspec.Struct, frozen=True):
    when: When
    object_delta: ObjectDelta
    demand: WorkloadDemand | None = None
    stays: bool = True
    """It is not deleted once its phase has succeeded."""
    accumulates: bool = False
    """Each run adds one, beside those of the earlier runs."""
    order: Order = FIRST


class Phase(NamedTuple):
    """Objects that are applied together. The next phase starts once all of them are healthy or complete."""

    when: When
    order: Order
    object_deltas: list[ObjectDelta]
    demands: list[WorkloadDemand]
    hooks: list[Hook]


class TransientUsage(NamedTuple):
    """The usage of a running Job, or of an owner's terminating pods, which is released without any action."""

    ref: ObjectReference
    usage: ResourceVector
    is_job: bool


class BlockedWorkload(NamedTuple):
    """A workload whose pods a quota rejects now, and that no demand of the scenario stands for."""

    name: str
    pod_usage: ResourceVector
    missing_count: int
    is_superseded: bool = False
    """The release replaces its template, so it competes only until the apply: for an increase that comes first."""


class Scenario(msgspec.Struct, frozen=True):
    policy: NamespacePolicy
    demands: Sequence[WorkloadDemand] = ()
    object_deltas: Sequence[ObjectDelta] = ()
    hooks: Sequence[Hook] = ()
    sync_waves: Mapping[ObjectReference, int] = {}
    """The Argo CD sync wave of each object that is not in wave 0."""
    neighbors: Sequence[WorkloadDemand] = ()
    """The live workloads outside the scenario, built from their templates."""
    transient_usage: Sequence[TransientUsage] = ()
    competing_growth: Sequence[tuple[str, ResourceVector]] = ()
    """The name of each autoscaled workload outside the scenario, and the usage that it can still add."""
    blocked_workloads: Sequence[BlockedWorkload] = ()
    pruned_usage: ResourceVector = msgspec.field(default_factory=ResourceVector)
    """Released after the apply: in time for pods, which are retried, but not for other objects."""
    quota_increase: ResourceVector = msgspec.field(default_factory=ResourceVector)
    """Added to the hard limits, as by a fix."""
    external_usage: ResourceVector = msgspec.field(default_factory=ResourceVector)
    """Added to `status.used` by changes outside the scenario, such as other namespaces of a cluster quota."""
    check_future_rollouts: bool = True
    check_restart_throttling: bool = False
    searches_orders: bool = True
    """If False, concurrent rollouts that the bounds do not prove to finish are a race. That is quick, and safe."""
    search_budget: SearchBudget = msgspec.field(default_factory=SearchBudget)
    """Shared with every copy of the scenario."""

    def list_phases(self) -> list[Phase]:
        """Return the phases in the order in which the deploy tool runs them."""
        phases: dict[tuple[When, Order], Phase] = {}

        def get_phase(when: When, order: Order) -> Phase:
            return phases.setdefault((when, order), Phase(when, order, [], [], []))

        default_phase = get_phase("apply", Order())

        def get_wave(ref: ObjectReference) -> Phase:
            return get_phase("apply", Order(self.sync_waves[ref])) if ref in self.sync_waves else default_phase

        for obj in self.object_deltas:
            get_wave(obj.object.ref).object_deltas.append(obj)
        for demand in self.demands:
            get_wave(demand.state.ref).demands.append(demand)
        for hook in self.hooks:
            phase = get_phase(hook.when, hook.order)
            phase.hooks.append(hook)
            phase.object_deltas.append(hook.object_delta)
            phase.demands.extend(filter(None, [hook.demand]))
        return sorted(phases.values(), key=lambda phase: (STEPS.index(phase.when), phase.order))

    def replace_demands(self, changes: Mapping[WorkloadDemand, WorkloadDemand]) -> Scenario:
        demands = [changes.get(demand, demand) for demand in self.demands]
        hooks = [replace(hook, demand=hook.demand and changes.get(hook.demand, hook.demand)) for hook in self.hooks]
        return replace(self, demands=demands, hooks=hooks)

    def replace_policy(self, policy: NamespacePolicy) -> Scenario:
        changes = {demand: WorkloadDemand(demand.state, policy) for demand in self.all_demands}
        return replace(self.replace_demands(changes), policy=policy)

    @property
    def all_demands(self) -> list[WorkloadDemand]:
        return [*self.demands, *(hook.demand for hook in self.hooks if hook.demand)]
