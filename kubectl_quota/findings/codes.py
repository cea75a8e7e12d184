"""The public cause of each finding, and its default severity."""

import difflib
from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, Self, get_args

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.missing_data import MissingDataCause

type Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity.__value__)


class FindingCode(StrEnum):
    """Released: gates name the values in --fail-on and --ignore. docs/output.md defines each one."""

    default_severity: Severity

    def __new__(cls, value: str, default_severity: Severity = "note") -> Self:
        code = str.__new__(cls, value)
        code._value_, code.default_severity = value, default_severity
        return code

    EXCEEDED_QUOTA = "exceeded-quota", "error"
    MUST_SPECIFY = "must-specify", "error"
    LIMITRANGE_MIN = "limitrange-min", "error"
    LIMITRANGE_MAX = "limitrange-max", "error"
    LIMITRANGE_RATIO = "limitrange-ratio", "error"
    REQUEST_ABOVE_LIMIT = "request-above-limit", "error"
    INVALID_RESOURCES = "invalid-resources", "error"
    QUOTA_STATUS_UNKNOWN = "quota-status-unknown", "error"
    SCOPE_NEEDS_QUOTA = "scope-needs-quota", "error"
    IMMUTABLE_FIELD = "immutable-field", "error"
    INVALID_POLICY = "invalid-policy", "error"
    ALREADY_EXISTS = "already-exists", "error"
    OOM_DEFAULT_LIMIT = "oom-default-limit", "error"
    POLICY_RACE = "policy-race", "warning"
    ROLLOUT_THROTTLED = "rollout-throttled", "warning"
    ROLLOUT_RACE = "rollout-race", "warning"
    NEXT_ROLLOUT_STUCK = "next-rollout-stuck", "warning"
    WAITS_FOR_QUOTA = "waits-for-quota", "warning"
    AUTOSCALERS_COMPETE = "autoscalers-compete", "warning"
    JOBS_COMPETE = "jobs-compete", "warning"
    JOB_THROTTLED = "job-throttled", "warning"
    LIMITRANGE_ORDER = "limitrange-order", "warning"
    QUOTA_ABOVE_THRESHOLD = "quota-above-threshold", "warning"
    INEFFECTIVE_KEY = "ineffective-key", "warning"
    FRACTIONAL_BYTES = "fractional-bytes", "warning"
    LIMITRANGE_CONFLICT = "limitrange-conflict", "warning"
    MAX_BECAME_DEFAULT = "max-became-default", "warning"
    NO_DEFAULTS = "no-defaults", "warning"
    LIMIT_REMOVED = "limit-removed", "warning"
    QUOTA_NOT_ENFORCED = "quota-not-enforced", "warning"
    UNBOUNDED_RESOURCE = "unbounded-resource", "warning"
    BELOW_MEASURED_USE = "below-measured-use", "warning"
    UNMEASURED_MEMORY_LIMIT = "unmeasured-memory-limit", "warning"
    POD_EXCEEDS_NODES = "pod-exceeds-nodes", "warning"
    POD_NOT_RECREATED = "pod-not-recreated", "warning"
    QUOTA_OVERCOMMIT = "quota-overcommit", "note"
    RELEASE_NOT_FOUND = "release-not-found", "note"
    NOT_QUOTA = "not-quota", "note"
    QUOTA_CONFLICT = "quota-conflict", "note"
    HISTORY_FILLS_QUOTA = "history-fills-quota", "note"
    SLOW_TERMINATION = "slow-termination", "note"
    ROLLOUTS_QUEUE = "rollouts-queue", "warning"
    REPLICAS_CUT = "replicas-cut", "note"
    ROLLOUT_ASSUMED = "rollout-assumed", "note"
    RELEASE_LEFTOVERS = "release-leftovers", "note"
    NO_QUOTA = "no-quota", "note"
    MANAGED_QUOTA = "managed-quota", "note"
    BACKING_OFF = "backing-off", "note"
    QUOTA_TABLE = "quota-table", "note"
    NOT_REFUSED = "not-refused", "note"
    DRIFT = "drift", "note"
    RECLAIMABLE = "reclaimable", "note"
    OVER_RESERVED = "over-reserved", "note"
    UNDER_REQUESTED = "under-requested", "warning"
    RIGHTSIZE_STEP = "rightsize-step", "note"
    RIGHTSIZE_WITHHELD = "rightsize-withheld", "note"


CAUSES = frozenset([*map(str, FindingCode), *get_args(MissingDataCause.__value__)])


def parse_codes(arguments: Iterable[str], allow_severities: bool = False) -> set[str]:
    """Return the causes in comma-separated `arguments`. A misspelt one would disable a gate, so it raises."""
    causes = {cause.strip() for argument in arguments for cause in argument.split(",")}
    valid = CAUSES.union(SEVERITIES) if allow_severities else CAUSES
    for unknown in sorted(causes - valid):
        nearest = difflib.get_close_matches(unknown, valid, 3, 0)
        raise PluginError(f"{unknown!r} is not a cause; the nearest are {join_items(nearest)}")
    return causes
