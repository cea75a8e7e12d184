"""Diagnose the server's error for an invalid ResourceQuota or LimitRange."""

import re
from collections.abc import Iterator

from kubectl_quota.admission.policy_validation import STANDARD_KEYS, PolicyRule, validate_quota
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.admission.status_messages.parser import RejectionMessage
from kubectl_quota.evaluation.checks.quota_keys import KeyChecker
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.server_rejections import FindInvalidField, KeysAllowedInScope, RejectedPolicy
from kubectl_quota.model import kinds
from kubectl_quota.model.policy_types import QuotaSpec
from kubectl_quota.model.quantity import Quantity
from kubectl_quota.state.namespace_policy import NamespacePolicy

_FIELD_KEY = r"spec\.(?:hard|limits\[\d+\]\.\w+)\[([\w./-]+)\]"
_INVALID_KEY = r"spec\.hard\[([\w./-]+)\]: Invalid value: \S+ must be a standard resource"


def diagnose_invalid_policy(rejection: RejectionMessage, policy: NamespacePolicy) -> Finding:
    text = f"{rejection.text} {rejection.continuation}"
    keys = tuple(dict.fromkeys(re.findall(_FIELD_KEY, text)))
    return build_finding(
        FindingCode.INVALID_POLICY,
        policy.index.name or None,
        rejection.responsible,
        RejectedPolicy(rejection),
        resources=keys,
        details=[*_suggest_keys(text, policy), *_list_allowed_keys(text, policy), FindInvalidField(keys)],
    )


def _suggest_keys(text: str, policy: NamespacePolicy) -> Iterator[Message]:
    checker, quota = KeyChecker(policy), Quota("", kinds.QUOTA.build_stub(""), {}, {})
    for key in dict.fromkeys(re.findall(_INVALID_KEY, text)):
        if (problem := checker.check_key(quota, key)) and problem.corrected_key:
            yield problem


def _list_allowed_keys(text: str, policy: NamespacePolicy) -> Iterator[Message]:
    """Yield the keys that the scopes in `text` allow, since the server does not name the offending key."""
    if "unsupported scope applied to resource" not in text:
        return
    spec = QuotaSpec(hard=dict.fromkeys(STANDARD_KEYS, Quantity(0)), scopes=re.findall(r'"(\w+)"', text))
    errors = validate_quota(spec, policy.index.cache.rest_mapper.features)
    if violations := [error for error in errors if error.rule == PolicyRule.SCOPE_KEY]:
        scopes = tuple(dict.fromkeys(error.names[0] for error in violations))
        yield KeysAllowedInScope(scopes, tuple(sorted(STANDARD_KEYS - {error.resource for error in violations})))
