"""What all Kubernetes objects share. A field that is not declared is never decoded, kept or saved."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import field

from kubectl_quota.model.quantity import Quantity, parse_quantity

type ResourceList = dict[str, Quantity]
type Time = Annotated[datetime, msgspec.Meta(tz=True)]
EMPTY = msgspec.Raw(b"{}")
RANDOM_SUFFIX = "[bcdfghjklmnpqrstvwxz2456789]{5}"
"""What the server appends to a generateName, after truncating that to `MAX_GENERATE_NAME_LENGTH`."""
MAX_GENERATE_NAME_LENGTH = 58
STORAGE_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


class Struct(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


def decode_quantity(_: type, value: Any) -> Quantity:
    """msgspec's `dec_hook`: a quantity may be written as a string or a number."""
    return parse_quantity(str(value))


def parse_integer(text: str | int) -> int | None:
    """Return the integer in `text`, a name or an annotation, or None if it is not one."""
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", str(text).strip()) else None


class ObjectReference(NamedTuple):
    group: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class ApiReference(Struct, frozen=True):
    """An ownerReference, a scaleTargetRef or an event's involvedObject."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    controller: bool = False

    @property
    @lru_cache(maxsize=4096)  # noqa: B019 - every replica of an owner asks for the same one
    def ref(self) -> ObjectReference:
        return ObjectReference(self.api_version.rpartition("/")[0], self.kind, self.name)


class Annotations(Struct, frozen=True):
    """The annotations in use. Others can hold a copy of a Secret's data, so they are left unread."""

    helm_release: str = field(default="", name="meta.helm.sh/release-name")
    helm_hook: str = field(default="", name="helm.sh/hook")
    helm_hook_weight: str | int = field(default="", name="helm.sh/hook-weight")
    helm_hook_delete_policy: str = field(default="", name="helm.sh/hook-delete-policy")
    helm_resource_policy: str = field(default="", name="helm.sh/resource-policy")
    argo_tracking_id: str = field(default="", name="argocd.argoproj.io/tracking-id")
    argo_hook: str = field(default="", name="argocd.argoproj.io/hook")
    argo_sync_wave: str | int = field(default="", name="argocd.argoproj.io/sync-wave")
    argo_hook_delete_policy: str = field(default="", name="argocd.argoproj.io/hook-delete-policy")
    flux_force: str = field(default="", name="kustomize.toolkit.fluxcd.io/force")
    argo_sync_options: str = field(default="", name="argocd.argoproj.io/sync-options")
    revision: str = field(default="", name="deployment.kubernetes.io/revision")
    template_generation: str = field(default="", name="deprecated.daemonset.template.generation")
    deployment_phase: str = field(default="", name="openshift.io/deployment.phase")
    limit_ranger: str = field(default="", name="kubernetes.io/limit-ranger")
    storage_class: str | None = field(default=None, name=STORAGE_CLASS_ANNOTATION)
    default_class: str = field(default="", name="storageclass.kubernetes.io/is-default-class")
    beta_default_class: str = field(default="", name="storageclass.beta.kubernetes.io/is-default-class")
    paused_replicas: str = field(default="", name="autoscaling.keda.sh/paused-replicas")
    keda_paused: str = field(default="", name="autoscaling.keda.sh/paused")
    keda_paused_scale_out: str = field(default="", name="autoscaling.keda.sh/paused-scale-out")
    extended_resource_claim: str = field(default="", name="resource.kubernetes.io/extended-resource-claim")
    vpa_updates: str = field(default="", name="vpaUpdates")
    retry: str = field(default="", name="kubectl-quota/retry")


class Metadata(Struct, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: Annotations = Annotations()
    owner_references: list[ApiReference] = []
    creation_timestamp: str | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int | None = None


class AppliedAnnotations(Annotations, frozen=True):
    last_applied: str = field(default="", name="kubectl.kubernetes.io/last-applied-configuration")
    # A snapshot keeps these two facts in place of the last-applied copy and the whole template.
    owns_replicas: str = field(default="", name="kubectl-quota/owns-replicas")
    partial_template: str = field(default="", name="kubectl-quota/partial-template")


class AppliedMetadata(Metadata, frozen=True):
    """Adds the record of which fields the last apply set."""

    annotations: AppliedAnnotations = AppliedAnnotations()
    managed_fields: msgspec.Raw = msgspec.Raw(b"[]")


class Object(Struct, frozen=True):
    """Any object. Kinds that are only counted are read as this, by their metadata alone."""

    api_version: str = ""
    kind: str = ""
    metadata: Metadata = Metadata()

    @property
    def name(self) -> str:
        return self.metadata.name or self.metadata.generate_name

    @property
    def ref(self) -> ObjectReference:
        return ObjectReference(self.api_version.rpartition("/")[0], self.kind, self.name)

    @property
    def creation_time(self) -> datetime | None:
        """None if the timestamp is absent or malformed, as it can be in a dump."""
        try:
            return datetime.fromisoformat(self.metadata.creation_timestamp or "").astimezone(UTC)
        except ValueError, OverflowError:
            return None

    @property
    def creation_order(self) -> str:
        """A sort key for its age, oldest first. An object from a manifest has no timestamp yet, and sorts last."""
        return self.metadata.creation_timestamp or "~"

    @property
    def owner(self) -> ObjectReference | None:
        owners = self.metadata.owner_references
        if len(owners) == 1:
            return owners[0].ref
        return max(owners, key=lambda owner: owner.controller).ref if owners else None


class Condition(Struct, frozen=True):
    type: str = ""
    status: str = ""
    reason: str | None = None
    message: str | None = None


class Requirement(Struct, frozen=True):
    key: str = ""
    operator: str = "Exists"
    values: list[str] = []

    def matches_value(self, value: str | None) -> bool:
        if self.operator in ("Gt", "Lt"):
            number, bound = parse_integer(value or ""), parse_integer("".join(self.values))
            if number is None or bound is None:
                return False
            return number > bound if self.operator == "Gt" else number < bound
        present = value in self.values if self.operator in ("In", "NotIn") else value is not None
        return present == (self.operator in ("In", "Exists"))


class LabelSelector(Struct, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    def matches_labels(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches_value(labels.get(requirement.key)) for requirement in self.match_expressions
        )
