"""Paths in the repository, and the recorded error messages of tests/data."""

import json
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
DATA_DIRECTORY = REPOSITORY_ROOT / "tests/data"
PASTED_ERRORS = json.loads((DATA_DIRECTORY / "pasted-errors.json").read_text(encoding="utf-8"))
SERVER_MESSAGES = json.loads((DATA_DIRECTORY / "server-messages.json").read_text(encoding="utf-8"))
CAUSE_BY_MESSAGE_CLASS = {
    "invalid.limitrange_object": "invalid-policy",
    "invalid.pod_level_resources": "request-above-limit|invalid-resources",
    "invalid.quota_object": "invalid-policy",
    "invalid.request_above_limit": "request-above-limit",
    "invalid.resources": "invalid-resources",
    "limitrange.max": "limitrange-max",
    "limitrange.min": "limitrange-min",
    "limitrange.multiple": "limitrange-(min|max|ratio)",
    "limitrange.ratio": "limitrange-ratio",
    "quota.conflict": "quota-conflict",
    "quota.exceeded": "exceeded-quota",
    "quota.limited_resource": "scope-needs-quota",
    "quota.limited_scope": "scope-needs-quota",
    "quota.must_specify": "must-specify",
    "quota.status_unknown": "quota-status-unknown",
}
