"""Quota keys that limit nothing, and their likely corrections."""

import difflib
import re
from functools import cached_property
from typing import Any

from kubectl_quota.admission.policy_validation import STANDARD_KEYS
from kubectl_quota.admission.quota_evaluators import (
    COUNT_ALIASES,
    STORAGE_CLASS_INFIX,
    compute_count_usage,
    get_counted_kind,
    get_storage_class,
)
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.findings.messages.policy import KeyDefect, KeyProblem
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import Kind
from kubectl_quota.state.namespace_policy import NamespacePolicy

_PLAIN_KEYS = sorted({*STANDARD_KEYS, *COUNT_ALIASES.values()})
# Misspellings of a storage class key. Each pattern captures the class, and is paired with the correct suffix.
_CLASS_KEYS = (
    (re.compile(r"requests\.([^/]+)\.storage"), "requests.storage"),
    (re.compile(r"([^/]+?)\.storage-?class[^/]*/.*(?:claim|pvc).*"), "persistentvolumeclaims"),
    (re.compile(r"([^/]+?)\.storage-?class[^/]*/.*storage"), "requests.storage"),
)
_STRICT_CUTOFF = 0.85
_LOOSE_CUTOFF = 0.7


class KeyChecker:
    def __init__(self, policy: NamespacePolicy) -> None:
        self._policy, self._rest_mapper = policy, policy.index.cache.rest_mapper

    def check_key(self, quota: Quota, key: str) -> KeyProblem | None:
        if kind := get_counted_kind(key, self._rest_mapper):
            return self._check_known_key(quota, key, kind)
        if key in quota.used:  # the server knows more kinds than a dump shows
            return None
        corrected_key = self._correct_key(key)
        if "/" not in key:
            return KeyProblem(key, KeyDefect.INVALID_NAME, corrected_key)
        if corrected_key or self._rest_mapper.complete or not quota.location:
            return KeyProblem(key, KeyDefect.NO_EFFECT, corrected_key)
        return None

    def _check_known_key(self, quota: Quota, key: str, kind: Kind[Any]) -> KeyProblem | None:
        if self._rest_mapper.complete and not self._rest_mapper.is_served(kind):
            return KeyProblem(key, KeyDefect.KIND_NOT_SERVED)
        scoped = {kinds.CLAIM if scope.key == "VolumeAttributesClass" else kinds.POD for scope in quota.scopes}
        if scoped - {kind}:
            return KeyProblem(key, KeyDefect.OUT_OF_SCOPE)
        if STORAGE_CLASS_INFIX in key and (problem := self._check_storage_class(key)):
            return problem
        return None if key in quota.used else KeyProblem(key, KeyDefect.NOT_COUNTED)

    def _check_storage_class(self, key: str) -> KeyProblem | None:
        """Check the storage class of `key`. If classes cannot be listed, compare it with those in use."""
        name, _, suffix = key.partition(STORAGE_CLASS_INFIX)
        if name in self._known_classes:
            return None
        cutoff = _LOOSE_CUTOFF if self._listed_classes else _STRICT_CUTOFF
        matches = difflib.get_close_matches(name, self._unlimited_classes, 1, cutoff)
        corrected_key = matches[0] + STORAGE_CLASS_INFIX + suffix if matches else ""
        if self._listed_classes:
            return KeyProblem(key, KeyDefect.UNKNOWN_STORAGE_CLASS, corrected_key)
        return KeyProblem(key, KeyDefect.SIMILAR_STORAGE_CLASS, corrected_key, matches[0]) if matches else None

    @cached_property
    def _listed_classes(self) -> set[str]:
        return {storage_class.name for storage_class in self._policy.list_objects(kinds.STORAGE_CLASS)}

    @cached_property
    def _known_classes(self) -> set[str]:
        in_use = map(get_storage_class, self._policy.list_objects(kinds.CLAIM))
        return self._listed_classes | {name for name in in_use if name}

    @cached_property
    def _unlimited_classes(self) -> set[str]:
        return self._known_classes - {key.partition(STORAGE_CLASS_INFIX)[0] for key in self._policy.hard_keys}

    def _correct_key(self, key: str) -> str:
        for pattern, suffix in _CLASS_KEYS:
            if found := pattern.fullmatch(key):
                return found[1] + STORAGE_CLASS_INFIX + suffix
        name = key.removeprefix("count/").removeprefix("limits.")
        if kind := self._rest_mapper.find_by_name(name):
            return f"count/{kind.resource}" if compute_count_usage(kind).amounts else ""
        request_key = f"requests.{name}"
        if not key.startswith("count/") and get_counted_kind(request_key, self._rest_mapper):
            return request_key
        counts = [f"count/{kind.resource}" for kind in self._rest_mapper if kind.namespaced]
        matches = difflib.get_close_matches(key, [*_PLAIN_KEYS, *counts], 1, _STRICT_CUTOFF)
        return matches[0] if matches else ""
