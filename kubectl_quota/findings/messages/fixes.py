"""The summaries of the fixes that change a workload, a claim or a LimitRange."""

from collections import defaultdict
from typing import NamedTuple

from kubectl_quota.findings.fix import Risk
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.managers import Manager, ManagerType
from kubectl_quota.findings.messages.violations import format_container
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import Quantity
from kubectl_quota.model.source_location import SourceLocation

_RISK_CLAUSES: dict[Risk, str] = {
    "restart": "restarts the pods",
    "cpu-throttling": "may throttle a container at its new cpu limit",
    "fewer-replicas": "leaves fewer pods to serve",
    "out-of-memory": "may get a container OOMKilled at its new memory limit",
    "downtime": "causes downtime, as all pods stop before new ones start",
}
_REVERT_STEPS = {
    ManagerType.ARGO_CD: "Argo CD manages it: revert the change in the source of application {}",
    ManagerType.FLUX_KUSTOMIZATION: "Flux manages it: revert the change in the source of Kustomization/{}",
    ManagerType.FLUX_HELM_RELEASE: "Flux manages it: revert the change of HelmRelease/{}",
    ManagerType.OWNER: "{} owns it: revert the change there",
}


class ResourceSetting(NamedTuple):
    container: str
    requirement_type: str
    resource: str
    amount: Quantity


class ObjectChange(Message, frozen=True):
    """A `change`, and where to make it: in a file, through a manager, or in the live object."""

    change: Message
    ref: ObjectReference
    location: SourceLocation | None
    manager: Manager | None

    def __str__(self) -> str:
        if self.location:
            return f"{self.change} ({self.location})"
        return f"{self.change} in {self.ref}" + (f"; {self.manager}" if self.manager else "")


class CombinedChanges(Message, frozen=True):
    changes: tuple[Message, ...]

    def __str__(self) -> str:
        return ", and ".join(map(str, self.changes))


class ReleaseChanges(Message, frozen=True):
    changes: tuple[tuple[ObjectReference, Message], ...]

    def __str__(self) -> str:
        return "; ".join(f"{ref}: {change}" for ref, change in self.changes)


class SideEffects(Message, frozen=True):
    risks: tuple[Risk, ...]

    def __str__(self) -> str:
        return f"This {join_items(_RISK_CLAUSES[risk] for risk in self.risks)}."


class DeletesClaims(Message, frozen=True):
    claims: tuple[ObjectReference, ...]

    def __str__(self) -> str:
        return (
            f"This lets a pending scale-down proceed, which deletes {join_items(self.claims)}. "
            "To keep that data, first restore the StatefulSet's replicas."
        )


class SetFields(Message, frozen=True):
    values: tuple[tuple[str, int | str], ...]

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.values)


class SetResources(Message, frozen=True):
    settings: tuple[ResourceSetting, ...]

    def __str__(self) -> str:
        groups = defaultdict(list)
        for container, requirement_type, resource, amount in self.settings:
            groups[container].append(f"{requirement_type}.{resource}={amount}")
        return "; ".join(f"{', '.join(pairs)} for {format_container(container)}" for container, pairs in groups.items())


class ResizeClaims(Message, frozen=True):
    sizes: tuple[tuple[str, Quantity], ...]

    def __str__(self) -> str:
        return "; ".join(f"requests.storage={size} for claim {name}" for name, size in self.sizes)


class ClaimSize(Message, frozen=True):
    name: str
    size: Quantity
    count: int = 1
    stateful_set: ObjectReference | None = None
    """The owner, if `name` is that of a claim template."""

    def __str__(self) -> str:
        amount = f"{self.count} of {self.size}" if self.count > 1 else str(self.size)
        return f"{self.name}{f' of {self.stateful_set}' if self.stateful_set else ''} ({amount})"


class ClaimSizes(Message, frozen=True):
    new: tuple[ClaimSize, ...]
    existing: tuple[ClaimSize, ...]

    def __str__(self) -> str:
        groups = {"New claims": self.new, "Existing claims": self.existing}
        return " ".join(f"{title}: {join_items(claims)}." for title, claims in groups.items() if claims)


class ImmutableWorkloadChange(Message, frozen=True):
    change: Message
    ref: ObjectReference

    def __str__(self) -> str:
        return f"{self.change}; {self.ref} cannot be edited, so it must be deleted and created again"


class ImmutableClaimTemplateChange(Message, frozen=True):
    change: Message

    def __str__(self) -> str:
        return (
            f"{self.change}; claim templates are immutable, so first delete the StatefulSet with --cascade=orphan, "
            "which keeps its pods and claims"
        )


class Rollback(Message, frozen=True):
    revision: int
    has_pods: bool

    def __str__(self) -> str:
        return f"go back to revision {self.revision}" + ", which its old pods run" * self.has_pods


class ManagedRollback(Message, frozen=True):
    rollback: Rollback
    manager: Manager

    def __str__(self) -> str:
        step = _REVERT_STEPS.get(self.manager.type)
        return f"{self.rollback}; {step.format(self.manager.name) if step else self.manager}"


class HelmRollback(Message, frozen=True):
    release: str
    version: int

    def __str__(self) -> str:
        return f"take all of release {self.release} back to revision {self.version}, the last with pods that ran"


class HelmRollbackScope(Message, frozen=True):
    def __str__(self) -> str:
        return "This undoes every later change of the release, so it may restart or remove pods of its other workloads."


class UncertainHelmRollback(Message, frozen=True):
    release: str
    namespace: str
    deployed_at: str | None
    """The creation time of the workload's revision to return to."""
    may_delete_claim: bool

    def __str__(self) -> str:
        if self.may_delete_claim:
            return (
                f"upgrade release {self.release} with the earlier values; `helm rollback` could delete a claim that is "
                f"newer than the revision to return to (see `helm history {self.release} -n {self.namespace}`)"
            )
        when = f", deployed at about {self.deployed_at}" if self.deployed_at else ""
        return f"use Helm: `helm history {self.release} -n {self.namespace}` has the revision whose pods ran{when}"


class DisableNodePorts(Message, frozen=True):
    services: tuple[tuple[ObjectReference, SourceLocation], ...] = ()

    def __str__(self) -> str:
        services = join_items(f"{ref} ({location})" for ref, location in self.services)
        return f"allocateLoadBalancerNodePorts: false in {services or 'the Service, if it is a LoadBalancer'}"


class NodePortCondition(Message, frozen=True):
    def __str__(self) -> str:
        return "A LoadBalancer takes one node port for each port. It works without them only if it routes to pod IPs."


class LimitHistory(Message, frozen=True):
    release: str
    history_max: int
    deleted_count: int

    def __str__(self) -> str:
        return (
            f"pass --history-max {self.history_max} to Helm, which deletes the oldest "
            f"{format_count(self.deleted_count, 'record')} of release {self.release}; if the quota has not counted "
            "that in time, run the upgrade again"
        )


class RecreateJob(Message, frozen=True):
    job: ObjectReference
    cron_job: ObjectReference | None
    manager: Manager | None

    def __str__(self) -> str:
        if self.cron_job:
            return f"once its pods are admitted, start another run of {self.cron_job}"
        if self.manager:
            return f"once its pods are admitted, delete {self.job} and deploy it again; {self.manager}"
        return f"once its pods are admitted, pass the manifest of {self.job} to `kubectl replace --force -f`"


class AddDefaults(Message, frozen=True):
    ref: ObjectReference
    defaults: tuple[tuple[str, Quantity], ...]

    def __str__(self) -> str:
        amounts = join_items(f"{key}={amount}" for key, amount in self.defaults)
        return f"add {self.ref}, with {amounts} for containers that set none"


class BoundChange(Message, frozen=True):
    item_index: int
    item_type: str
    field: str
    resource: str
    bound: Quantity

    def __str__(self) -> str:
        return f"{self.field}.{self.resource}={self.bound} per {self.item_type}"


class RelaxBounds(Message, frozen=True):
    changes: tuple[BoundChange, ...]

    def __str__(self) -> str:
        return ", ".join(map(str, self.changes))
