"""The quotas and LimitRanges among the manifests that the API server would reject."""

from collections.abc import Iterator
from copy import replace

import msgspec

from kubectl_quota.admission.policy_validation import PolicyError, PolicyRule, validate_limit_range, validate_quota
from kubectl_quota.controllers.pruning import is_recreated
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.invalid_policy import InvalidPolicy, PolicyCorrection
from kubectl_quota.model.field_ownership import FieldOwnership, get_ownership
from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.policy_types import ClusterResourceQuota, LimitRange, ResourceQuota
from kubectl_quota.model.quantity import Quantity
from kubectl_quota.state.namespace_policy import NamespacePolicy


def check_policy_manifests(policy: NamespacePolicy) -> Iterator[Finding]:
    for ref, manifest in policy.manifests.items():
        spec_path = ("spec", "quota") if isinstance(manifest.object, ClusterResourceQuota) else ("spec",)
        for error in _validate_manifest(policy, manifest):
            location = manifest.location.join_path(*spec_path, *error.path)
            is_immutable = error.rule == PolicyRule.IMMUTABLE_SCOPES
            yield build_finding(
                FindingCode.IMMUTABLE_FIELD if is_immutable else FindingCode.INVALID_POLICY,
                policy.index.name,
                ref,
                InvalidPolicy(str(ref), error),
                responsible=[str(ref)],
                resources=[error.resource] if error.resource else [],
                fixes=[Fix(FixAction.CORRECT_POLICY, PolicyCorrection(error, location))],
            )


def _validate_manifest(policy: NamespacePolicy, manifest: Manifest) -> Iterator[PolicyError]:
    obj, features = manifest.object, policy.index.cache.rest_mapper.features
    if isinstance(obj, LimitRange):
        yield from validate_limit_range(obj.spec)
    elif isinstance(obj, ClusterResourceQuota):
        yield from validate_quota(obj.spec.quota, features)
    elif isinstance(obj, ResourceQuota):
        merged = policy.quotas_by_ref.get(str(obj.ref))  # it has the live keys that the apply keeps
        hard = {key: Quantity(amount) for key, amount in (merged or obj.spec).hard.items()}
        yield from validate_quota(replace(obj.spec, hard=hard), features)
        yield from _check_omitted_operators(obj, manifest.json)
        if (live := policy.index.find_object(obj.ref)) and _changes_scopes(obj, live):
            yield PolicyError(PolicyRule.IMMUTABLE_SCOPES, ("scopes",))


def _check_omitted_operators(quota: ResourceQuota, json: bytes) -> Iterator[PolicyError]:
    """Check the raw `json` of `quota`: its type defaults `operator` to Exists, and the server has no default."""
    for index, expression in enumerate(quota.spec.scope_selector.match_expressions):
        if "operator" not in msgspec.json.decode(json)["spec"]["scopeSelector"]["matchExpressions"][index]:
            path = ("scopeSelector", "matchExpressions", index)
            yield PolicyError(PolicyRule.OPERATOR, path, names=(expression.scope_name, ""))


def _changes_scopes(desired: ResourceQuota, live: ResourceQuota) -> bool:
    """Return whether applying `desired` updates the scopes of `live`, and does not re-create it."""
    if is_recreated(desired):
        return False
    ownership = get_ownership(live.metadata, ("spec",), server_side=None) or FieldOwnership()
    is_managed = desired.spec.scopes or "scopes" in ownership.applied
    return bool(is_managed) and set(desired.spec.scopes) != set(live.spec.scopes)
