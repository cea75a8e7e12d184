"""Select the revision of a Helm release to roll back to, from the metadata of its release Secrets."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from kubectl_quota.controllers.deployment import get_revision_number
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.evaluation.helm_release import RECORD_ROLE
from kubectl_quota.evaluation.scenario import Hook
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object, parse_integer
from kubectl_quota.model.workload_types import Controller
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.queries import ListQuery


class ReleaseRecord(NamedTuple):
    """The Secret that Helm creates just before it applies a revision."""

    version: int
    created: str
    status: str


def build_record_query(namespace: str, release: str) -> ListQuery:
    return ListQuery(kinds.SECRET, namespace, selector=(("name", (release,)), ("owner", ("helm",))), optional=True)


def get_recorded_release(hook: Hook) -> str | None:
    """Return the name of the release if `hook` creates a release record."""
    record = hook.object_delta
    return record.object.name.removeprefix("sh.helm.release.v1.") if record.role == RECORD_ROLE else None


def list_release_records(index: NamespaceIndex, release: str) -> list[ReleaseRecord]:
    """Return the records of `release` that have been read, oldest first."""
    return sorted(
        ReleaseRecord(version, _get_creation_time(secret), labels.get("status", ""))
        for secret in index.list_objects(kinds.SECRET)
        if (labels := secret.metadata.labels).get("owner") == "helm" and labels.get("name") == release
        if (version := parse_integer(labels.get("version", ""))) is not None
    )


def find_rollback_version(records: Sequence[ReleaseRecord], state: WorkloadState, revision: Object) -> int | None:
    """Return the last version among `records` that has the template of `revision`, or None if that is uncertain."""
    created = _get_creation_time(revision)
    later_revisions = [
        other for other in state.revisions if other is not revision and _get_creation_time(other) >= created
    ]
    if not created or not later_revisions or _is_edited_by_kubectl(state):
        return None
    successor = min(later_revisions, key=lambda other: (_get_creation_time(other), get_revision_number(other)))
    first = _find_active_version(records, created)
    replacing = _find_active_version(records, _get_creation_time(successor))
    if first is None or replacing is None or replacing <= first:
        return None
    # A rollback renumbers the revision that it reuses, so a gap can hide other templates between the two.
    is_consecutive = get_revision_number(successor) == get_revision_number(revision) + 1
    version = replacing - 1 if is_consecutive else first
    statuses = {record.version: record.status for record in records}
    return version if statuses.get(version) in ("superseded", "deployed") else None


def has_newer_claim(index: NamespaceIndex, release: str, records: Sequence[ReleaseRecord], version: int) -> bool:
    """Return whether `release` may have created a claim after `version`. A rollback would delete or orphan it."""
    since = min(record.created for record in records if record.version > version)
    return not index.cache.has_complete_list(kinds.CLAIM, index.name) or any(
        _get_creation_time(claim) >= since
        and claim.metadata.annotations.helm_release in ("", release)
        and not (claim.owner and kinds.POD.matches_ref(claim.owner))
        for claim in index.list_objects(kinds.CLAIM)
    )


def _find_active_version(records: Sequence[ReleaseRecord], timestamp: str) -> int | None:
    """Return the version that Helm had last started at `timestamp`, unless pruning or a tie makes it uncertain."""
    started = [record for record in records if record.created <= timestamp]
    if not started or [record.created for record in started].count(started[-1].created) > 1:
        return None
    version, following = started[-1].version, records[len(started) :]
    return version if not following or following[0].version == version + 1 else None


def _is_edited_by_kubectl(state: WorkloadState) -> bool:
    """Return whether kubectl owns a container field, with which Helm's server-side apply would conflict."""
    obj = state.workload.object
    entries = msgspec.json.decode(obj.metadata.managed_fields) if isinstance(obj, Controller) else None
    return isinstance(entries, list) and any(
        isinstance(entry, dict) and str(entry.get("manager")).startswith("kubectl") and "f:containers" in str(entry)
        for entry in entries
    )


def _get_creation_time(obj: Object) -> str:
    """Return the RFC 3339 timestamp of `obj`. The server writes it in UTC, so it sorts as text."""
    return obj.metadata.creation_timestamp or ""
