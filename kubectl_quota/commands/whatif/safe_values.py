"""The values of a proposed quota or LimitRange that findings show to be too strict, and manifests without them."""

from collections.abc import Iterable, Iterator, Mapping
from copy import replace
from typing import Any, NamedTuple

from kubectl_quota.admission.violation import OutOfBounds, RatioExceeded, RequestAboveLimit, Violation
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages.admission import FurtherViolation, ViolationMessage
from kubectl_quota.findings.messages.future_capacity import LostPodNotReplaced
from kubectl_quota.findings.report_schema import NamespaceReport
from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.metadata import Object, ResourceList
from kubectl_quota.model.pod_types import POD_LEVEL
from kubectl_quota.model.policy_types import ClusterResourceQuota, LimitRange, LimitRangeSpec, ResourceQuota
from kubectl_quota.model.quantity import ONE, Quantity, build_quantity, divide_up

RATIO_FIELD = "maxLimitRequestRatio"
_ITEM_ATTRIBUTES = {"min": "min", "max": "max", "default": "default", RATIO_FIELD: "max_limit_request_ratio"}


class Setting(NamedTuple):
    """One value in a quota or a LimitRange."""

    object: str
    item_type: str
    """Such as Container; empty in a quota."""
    field: str
    resource: str

    def select_loosest(self, *amounts: int) -> Quantity:
        amount = min(amounts) if self.field == "min" else max(amounts)
        return Quantity(amount) if self.field == RATIO_FIELD else build_quantity(self.resource, amount)


type Settings = dict[Setting, Quantity]


def get_settings(manifests: Iterable[Manifest]) -> Settings:
    settings: Settings = {}
    for obj in (manifest.object for manifest in manifests):
        ref = str(obj.ref)
        settings |= {Setting(ref, "", "hard", key): amount for key, amount in _get_hard_limits(obj).items()}
        for item in obj.spec.limits if isinstance(obj, LimitRange) else ():
            for field, attribute in _ITEM_ATTRIBUTES.items():
                settings |= {
                    Setting(ref, item.type, field, key): amount for key, amount in getattr(item, attribute).items()
                }
    return settings


def apply_settings(manifest: Manifest, settings: Settings) -> Manifest:
    """Return `manifest` with the values of `settings`, which must include all of its own."""
    obj, ref = manifest.object, str(manifest.object.ref)
    hard = {key: settings[Setting(ref, "", "hard", key)] for key in _get_hard_limits(obj)}
    if isinstance(obj, ResourceQuota):
        return replace(manifest, object=replace(obj, spec=replace(obj.spec, hard=hard)))
    if isinstance(obj, ClusterResourceQuota):
        spec = replace(obj.spec, quota=replace(obj.spec.quota, hard=hard))
        return replace(manifest, object=replace(obj, spec=spec))
    if not isinstance(obj, LimitRange):
        return manifest
    items = []
    for item in obj.spec.limits:
        bounds: dict[str, Any] = {
            attribute: {key: settings[Setting(ref, item.type, field, key)] for key in getattr(item, attribute)}
            for field, attribute in _ITEM_ATTRIBUTES.items()
        }
        items.append(replace(item, **bounds))
    return replace(manifest, object=replace(obj, spec=LimitRangeSpec(items)))


def loosen_settings(
    settings: Settings, findings: Iterable[Finding], live: Mapping[str, NamespaceReport]
) -> tuple[Settings, dict[Setting, str]]:
    """Return `settings`, loosened as far as `findings` need, and the namespace that decides each changed one.

    `live` has each namespace without the proposal.
    """
    loosened, deciding_namespaces = dict(settings), {}
    for finding in findings:
        namespace = finding.namespace or ""
        for setting, amount in _list_required_values(finding, live[namespace]):
            current = loosened.get(setting)
            if current is not None and (value := setting.select_loosest(current, amount)) != current:
                loosened[setting], deciding_namespaces[setting] = value, namespace
    return loosened, deciding_namespaces


def _get_hard_limits(obj: Object) -> ResourceList:
    if isinstance(obj, ClusterResourceQuota):
        return obj.spec.quota.hard
    return obj.spec.hard if isinstance(obj, ResourceQuota) else {}


def _list_required_values(finding: Finding, live: NamespaceReport) -> Iterator[tuple[Setting, int]]:
    live_limits = {(quota.object, row.name): row.hard for quota in live.quotas for row in quota.resources}
    for deficit in finding.deficits:
        # A lower value can do: today's limit is no regression, and today's usage admits a lost pod's replacement.
        candidates = [deficit.needed, live_limits.get((deficit.quota, deficit.resource), deficit.needed)]
        candidates += [deficit.used] if isinstance(finding.message, LostPodNotReplaced) else []
        amount = min((amount for amount in candidates if amount > deficit.hard), default=deficit.hard)
        yield Setting(deficit.quota, "", "hard", deficit.resource), amount
    for message in (finding.message, *finding.details):
        if isinstance(message, ViolationMessage | FurtherViolation):
            yield from _list_required_bounds(message.violation)


def _list_required_bounds(violation: Violation) -> Iterator[tuple[Setting, int]]:
    match reason := violation.reason:
        case OutOfBounds(amount=int(amount)):
            item_type = "PersistentVolumeClaim" if reason.is_claim else _get_item_type(reason.name)
            yield Setting(reason.limit_range, item_type, reason.bound_type, reason.resource), amount
        case RatioExceeded() if reason.request and reason.limit:
            ratio = max(divide_up(reason.limit * ONE, reason.request), reason.max_ratio + 1)
            yield Setting(reason.limit_range, _get_item_type(reason.name), RATIO_FIELD, reason.resource), ratio
        case RequestAboveLimit():
            # A default limit comes from `default`, or else from `max`, and may not exceed `max`.
            for (_, requirement_type, _), source in violation.sources:
                for field in ("default", "max") if requirement_type == "limits" else ():
                    yield Setting(source.limit_range, "Container", field, reason.resource), reason.request


def _get_item_type(container_name: str) -> str:
    return "Pod" if container_name == POD_LEVEL else "Container"
