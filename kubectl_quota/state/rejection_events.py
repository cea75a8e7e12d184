"""Rejections that events and conditions record. They are evidence, and may be stale or expired."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from kubectl_quota.admission.status_messages.parser import RejectionMessage, parse_rejections
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import FAILED_CREATE, Event
from kubectl_quota.model.kinds import RestMapper
from kubectl_quota.model.metadata import RANDOM_SUFFIX, Object, ObjectReference
from kubectl_quota.model.workload import Workload, WorkloadType, build_workload
from kubectl_quota.model.workload_types import Controller, Job
from kubectl_quota.state.namespace_index import NamespaceIndex

_POD_SECURITY_LEVEL = re.compile(r'violates PodSecurity "(\w+):')
_ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"

_parse_cached = lru_cache(maxsize=1024)(parse_rejections)  # the pods of one owner have events with equal messages


class RejectionEvent(NamedTuple):
    involved_object: ObjectReference
    reason: str
    text: str
    message: RejectionMessage
    rejected_ref: ObjectReference | None
    timestamp: datetime | None


class RejectionIndex:
    """The rejections in one namespace, by involved object. A message is parsed on first use."""

    def __init__(self, index: NamespaceIndex) -> None:
        self._index = index
        self._warnings: dict[ObjectReference, list[Event]] = defaultdict(list)
        events = sorted(index.list_objects(kinds.EVENT), key=_get_epoch_seconds)
        for event in reversed(events):
            if event.type != "Normal":
                self._warnings[event.involved_object.ref].append(event)

    @property
    def objects(self) -> Iterable[ObjectReference]:
        """The objects that have Warning events."""
        return self._warnings.keys()

    def list_rejections(self, *refs: ObjectReference) -> Iterator[RejectionEvent]:
        """Yield the rejections of `refs`, latest first. Conditions come last: they keep the first failure's text."""
        for ref in refs:
            for event in self._warnings.get(ref, ()):
                yield from self._parse_text(ref, event.reason, event.message, event.last_timestamp)
            if isinstance(obj := self._index.find_object(ref), Controller):
                for condition in obj.status.conditions:
                    yield from self._parse_text(ref, condition.reason or condition.type, condition.message or "")
                yield from self._parse_text(ref, obj.status.phase, obj.status.message)

    def find_latest(self, *refs: ObjectReference) -> RejectionEvent | None:
        return next(self.list_rejections(*refs), None)

    def find_unrecognized_message(self, ref: ObjectReference) -> str | None:
        """Return the latest warning of `ref`, if it is a FailedCreate event that no pattern matches."""
        latest = self._get_latest_warning(ref)
        return latest.message if latest.reason == FAILED_CREATE and not _parse_cached(latest.message) else None

    def find_unlabeled_security_level(self, ref: ObjectReference) -> str | None:
        """Return the Pod Security level in the latest warning of `ref`, if the namespace has no enforce label."""
        level = _POD_SECURITY_LEVEL.search(self._get_latest_warning(ref).message)
        return level[1] if level and _ENFORCE_LABEL not in self._index.namespace.metadata.labels else None

    def find_attempt(self, ref: ObjectReference, owners: Iterable[ObjectReference] = ()) -> RejectionEvent | None:
        """Return the rejection of `ref`, or else of an object whose name differs only in its random suffix."""
        prefix = strip_random_suffix(ref)
        quoted = f'"{prefix.name}'
        involved = [obj for obj, events in self._warnings.items() if any(quoted in event.message for event in events)]
        attempts = [
            event
            for event in self.list_rejections(*involved, *owners)
            if event.rejected_ref and strip_random_suffix(event.rejected_ref) == prefix
        ]
        return min(attempts, key=lambda event: event.rejected_ref != ref, default=None)

    def _parse_text(
        self, ref: ObjectReference, reason: str, text: str, timestamp: datetime | None = None
    ) -> Iterator[RejectionEvent]:
        for message in () if self._is_pod_security_outdated(text) else _parse_cached(text):
            rejected_ref = get_rejected_ref(message, self._index.cache.rest_mapper)
            yield RejectionEvent(ref, reason, text, message, rejected_ref, timestamp)

    def _is_pod_security_outdated(self, text: str) -> bool:
        """Return whether `text` names another level than the label of the namespace, which has no labels if unread."""
        level, namespace = _POD_SECURITY_LEVEL.search(text), self._index.namespace.metadata
        return bool(level and namespace.labels and namespace.labels.get(_ENFORCE_LABEL) != level[1])

    def _get_latest_warning(self, ref: ObjectReference) -> Event:
        return self._warnings[ref][0] if ref in self._warnings else Event()


def find_rejected_run(index: NamespaceIndex, events: RejectionIndex, workload: Workload) -> RejectionEvent | None:
    """Return the rejection of a Job that failed without pods, or of a CronJob that has created no Job since."""
    if workload.type != WorkloadType.CRON_JOB:
        return events.find_latest(workload.ref) if has_failed_without_pods(workload) else None
    event = events.find_latest(workload.ref)
    if not event or not workload.replicas:
        return None
    return None if any(is_created_since(run.object, event) for run in list_runs(index, workload)) else event


def list_runs(index: NamespaceIndex, workload: Workload) -> list[Workload]:
    """Return the Jobs of a CronJob, or the Builds of a BuildConfig."""
    if workload.type != WorkloadType.CRON_JOB or not workload.revision_kind:
        return []
    return list(map(build_workload, index.list_children(workload.ref, workload.revision_kind)))


def has_failed_without_pods(workload: Workload) -> bool:
    """Return whether `workload` is a Job that ended, as by activeDeadlineSeconds, before it had a pod."""
    job = workload.object
    return isinstance(job, Job) and job.finished and not (job.status.succeeded or job.status.failed)


def is_created_since(obj: Object, event: RejectionEvent) -> bool:
    created = obj.creation_time
    return obj.ref == event.rejected_ref or bool(created and event.timestamp and created > event.timestamp)


def get_rejected_ref(message: RejectionMessage, rest_mapper: RestMapper) -> ObjectReference | None:
    """Return the object that `message` names, if any."""
    if not message.name:
        return None
    if kind := rest_mapper.find_by_name(message.rejected_kind):
        return kind.build_ref(message.name)
    return ObjectReference("", message.rejected_kind or "object", message.name)


def strip_random_suffix(ref: ObjectReference) -> ObjectReference:
    """Return `ref` without the suffix that the server generates for each attempt."""
    return ref._replace(name=re.sub(f"(?<=-){RANDOM_SUFFIX}$", "", ref.name))


def _get_epoch_seconds(event: Event) -> float:
    return event.last_timestamp.timestamp() if event.last_timestamp else 0
