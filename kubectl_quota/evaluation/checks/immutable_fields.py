"""Updates that the API server rejects because they change an immutable field."""

from copy import replace

from kubectl_quota.admission.update_validation import FieldChange, changes_claim_details, list_immutable_changes
from kubectl_quota.controllers.applied_state import changes_template
from kubectl_quota.controllers.pruning import is_recreated
from kubectl_quota.evaluation.manifest_index import ManifestIndex
from kubectl_quota.findings.codes import FindingCode, Severity
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages import apply as messages
from kubectl_quota.model import kinds
from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.metadata import Object
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.workload import build_workload
from kubectl_quota.model.workload_types import Job, StatefulSet
from kubectl_quota.state.namespace_index import NamespaceIndex

_TEMPLATE_CHANGE = FieldChange(("spec", "template"))
_CLAIM_TEMPLATE_CHANGE = FieldChange(("spec", "volumeClaimTemplates"))


def check_immutable_fields(index: NamespaceIndex, manifests: ManifestIndex) -> tuple[list[Finding], list[MissingData]]:
    findings, missing_data = [], []
    for ref, manifest in manifests.applied.items():
        live = index.find_object(ref)
        if not live or manifest.decode_error or is_recreated(manifest.object) or live.metadata.deletion_timestamp:
            continue
        changes = list_immutable_changes(manifest.object, live)
        is_changed: bool | None = False
        if isinstance(live, Job):
            change, description = _TEMPLATE_CHANGE, "the template"
            is_changed = changes_template(manifests.workloads[ref], build_workload(live), manifest.server_side)
        elif isinstance(live, StatefulSet) and isinstance(manifest.object, StatefulSet):
            change, description = _CLAIM_TEMPLATE_CHANGE, "a claim template"
            is_changed = changes_claim_details(manifest.object, live, index.cache.has_claim_annotation_keys)
        if changes or is_changed:
            findings.append(_build_finding(index, manifest, live, changes[0] if changes else change))
        elif is_changed is None:
            message = f"could not see whether the manifest changes {description} of {ref}, which is immutable"
            missing_data.append(MissingData("not-in-snapshot", index.name, message, affects_verdict=True))
    return findings, missing_data


def _build_finding(index: NamespaceIndex, manifest: Manifest, live: Object, change: FieldChange) -> Finding:
    details: list[Message] = [messages.ImmutableFieldAdvice(live.ref)]
    if kinds.STATEFUL_SET.matches_ref(live.ref) and change.path[-1] == "volumeClaimTemplates" and change.desired_value:
        details.append(messages.ResizeClaimsInstead(str(change.desired_value)))
    # Each of these makes the update valid, and depends on a setting that cannot be read here.
    if is_uncertain := "kustomize.toolkit.fluxcd.io/name" in live.metadata.labels:
        details.append(messages.FluxMayRecreate())
    elif is_uncertain := isinstance(live, Job) and live.spec.suspend and change == _TEMPLATE_CHANGE:
        details.append(messages.SuspendedJobMayChange())
    message = messages.ImmutableFieldChanged(live.ref, change, manifest.location.join_path(*change.path))
    severity: Severity = "warning" if is_uncertain else "error"
    finding = build_finding(FindingCode.IMMUTABLE_FIELD, index.name, live.ref, message, details=details)
    return replace(finding, severity=severity, stage="apply")
