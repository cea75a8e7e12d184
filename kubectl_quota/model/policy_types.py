"""ResourceQuota, ClusterResourceQuota and LimitRange."""

from functools import cached_property

from kubectl_quota.model.core_types import Namespace
from kubectl_quota.model.metadata import AppliedMetadata, LabelSelector, Metadata, Object, ResourceList, Struct, Time


class ScopeRequirement(Struct, frozen=True):
    scope_name: str = ""
    operator: str = "Exists"
    values: list[str] = []


class ScopeSelector(Struct, frozen=True):
    match_expressions: list[ScopeRequirement] = []


class QuotaSpec(Struct, frozen=True):
    hard: ResourceList = {}
    scopes: list[str] = []
    scope_selector: ScopeSelector = ScopeSelector()


class QuotaStatus(Struct, frozen=True):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(Object, frozen=True):
    metadata: AppliedMetadata = AppliedMetadata()
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class ProjectSelector(Struct, frozen=True):
    labels: LabelSelector | None = None
    annotations: dict[str, str] | None = None

    def matches_namespace(self, namespace: Namespace) -> bool:
        return (
            bool(self.labels or self.annotations)
            and (self.labels or LabelSelector()).matches_labels(namespace.metadata.labels)
            and (self.annotations or {}).items() <= namespace.metadata.annotations.items()
        )


class ClusterQuotaSpec(Struct, frozen=True):
    selector: ProjectSelector = ProjectSelector()
    quota: QuotaSpec = QuotaSpec()


class ProjectStatus(Struct, frozen=True):
    namespace: str = ""
    status: QuotaStatus = QuotaStatus()


class ClusterQuotaStatus(Struct, frozen=True):
    total: QuotaStatus = QuotaStatus()
    namespaces: list[ProjectStatus] | None = None


class ClusterResourceQuota(Object, frozen=True, dict=True, gc=True):
    """Also the AppliedClusterResourceQuota, a tenant's view of the same fields."""

    spec: ClusterQuotaSpec = ClusterQuotaSpec()
    status: ClusterQuotaStatus = ClusterQuotaStatus()

    def get_namespace_status(self, namespace: str) -> QuotaStatus | None:
        return self._statuses_by_namespace.get(namespace)

    @cached_property
    def _statuses_by_namespace(self) -> dict[str, QuotaStatus]:
        return {entry.namespace: entry.status for entry in self.status.namespaces or ()}


class LimitRangeItem(Struct, frozen=True):
    type: str = ""
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}
    max_limit_request_ratio: ResourceList = {}


class LimitRangeSpec(Struct, frozen=True):
    limits: list[LimitRangeItem] = []


class ManagedFieldsEntry(Struct, frozen=True):
    time: Time | None = None


class LimitRangeMetadata(Metadata, frozen=True):
    managed_fields: list[ManagedFieldsEntry] = []


class LimitRange(Object, frozen=True):
    metadata: LimitRangeMetadata = LimitRangeMetadata()
    spec: LimitRangeSpec = LimitRangeSpec()

    def is_unchanged_since(self, timestamp: Time | None) -> bool:
        """Return whether all writes precede `timestamp`. False without managedFields, which `kubectl get` omits."""
        writes = [entry.time for entry in self.metadata.managed_fields if entry.time]
        return bool(timestamp and writes and max(writes) < timestamp)
