"""Find the API server's rejections in any text: an event, a condition, a pasted error or a whole log."""

import heapq
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from kubectl_quota.admission.status_messages.pattern_compiler import (
    compile_template,
    fold_case,
    get_literal_prefix,
    remove_whitespace,
)
from kubectl_quota.admission.status_messages.patterns import (
    EXTERNAL_PATTERNS,
    FRAGMENT_PATTERNS,
    NOT_QUOTA,
    QUOTA_PATTERNS,
    ExternalCause,
    MessagePattern,
)
from kubectl_quota.admission.status_messages.unescape import unescape_text
from kubectl_quota.model.metadata import MAX_GENERATE_NAME_LENGTH, RANDOM_SUFFIX, Requirement
from kubectl_quota.model.quantity import parse_quantity

MAX_TEXT_LENGTH = 1000
_MAX_JOINS = 40
_MAX_PREFIX_LENGTH = 160
_MAX_SUBJECT_LENGTH = 800
_MAX_CONTINUATION_LENGTH = 600
_ITEM_TYPES = {name.lower(): name for name in ("Container", "Pod", "PersistentVolumeClaim")}
_AMOUNT_LABELS = ("requested", "used", "limited")

# The clause follows at once, or is a later item of a list.
_SUBJECT = r"""{["'`]}{name:quoted}{quote} is {verb:verb}: ({\[}( {[^\n\r]*}, )?)? {\Z}"""
_NEXT_ITEM = r"[\s.]*+,\s*+|\s++(?=spec\.)"
_GENERATED_SUFFIX = rf"(?:-\d{{8}})?(?:-(?:{RANDOM_SUFFIX})?)?\Z"  # by a CronJob, and by generateName
_SCOPE = r"\{(\w+) (\w+) \[([\w .-]*)\]\}"
# Only to tell a line broken inside one of these from a line broken before it.
_KINDS = (
    r"(?i)(pod|service|secret|configmap|persistentvolumeclaim|replicationcontroller|deployment|replicaset"
    r"|statefulset|daemonset|job|cronjob|resourceclaim|resourcequota|limitrange|ingresse)s?(\.[a-z0-9.]+)?"
)


class OffendingAmount(NamedTuple):
    item_type: str  # of a LimitRange item
    resource: str
    amount: int


class RejectionMessage(msgspec.Struct, frozen=True, kw_only=True):
    """One rejection. A field that the text does not give is empty."""

    cause: str
    text: str  # the server's own sentence
    resources: tuple[str, ...] = ()
    responsible: str = ""  # Kind/name
    rejected_kind: str = ""  # as spelled before the name: "pods", "jobs.batch", "Pod"
    name: str = ""
    namespace: str = ""
    # Thousandths by resource. Against a limit range or a limit, the first offending value and its bound.
    requested: dict[str, int] = {}
    used: dict[str, int] = {}
    limited: dict[str, int] = {}
    containers: dict[str, tuple[str, ...]] = {}  # those that must specify each resource
    offending_amounts: tuple[OffendingAmount, ...] = ()  # all that break a bound
    external_cause: ExternalCause | None = None
    continuation: str = ""  # the further lines of a webhook's message

    @property
    def inconsistent_keys(self) -> list[str]:
        """The keys whose quantities show no excess. The server lists only exceeded keys, so the text was altered."""
        complete = (key for key in self.requested if key in self.used and key in self.limited)
        return [key for key in complete if self.used[key] + self.requested[key] <= self.limited[key]]

    @property
    def scopes(self) -> list[Requirement]:
        """The scopes that no quota covers, which the server quotes as `[{PriorityClass In [a b]}]`."""
        matches = re.findall(_SCOPE, self.text) if self.cause == "scope-needs-quota" else ()
        return [Requirement(key, operator, values.split()) for key, operator, values in matches]


class _Clause(NamedTuple):
    pattern: MessagePattern
    start: int
    end: int
    fields: dict[str, str]


class _Subject(NamedTuple):
    kind: str = ""
    name: str = ""
    verb: str = ""


def parse_rejections(text: str) -> list[RejectionMessage]:
    """Return the distinct rejections in `text`, with their latest amounts; failing those, external causes."""
    return MessageScanner(text).find_rejections()


class MessageScanner:
    """A text in its original case, and the case-folded copy that patterns match against."""

    def __init__(self, text: str) -> None:
        self.text = unescape_text(text)
        self.folded = fold_case(self.text)
        self.compact = remove_whitespace(self.folded)

    def find_rejections(self, find_namespace: Callable[[int], str] = lambda _: "") -> list[RejectionMessage]:
        """Return the distinct rejections. `find_namespace` returns the namespace of the one at an offset."""
        messages = self._find_messages(QUOTA_PATTERNS, find_namespace)
        messages = messages or self._find_messages(EXTERNAL_PATTERNS + FRAGMENT_PATTERNS, find_namespace)
        messages = [message for message in messages if message.cause != NOT_QUOTA] or messages
        # Clients repeat a clause without its subject, as in the `causes` of a Status.
        named = {(message.cause, message.responsible, message.resources) for message in messages if message.name}
        return [
            message
            for message in messages
            if message.name or (message.cause, message.responsible, message.resources) not in named
        ]

    def _find_messages(
        self, patterns: list[MessagePattern], find_namespace: Callable[[int], str]
    ) -> list[RejectionMessage]:
        # A log repeats itself, so amounts are read only for the last of each rejection.
        latest: dict[object, tuple[_Subject, list[_Clause], tuple[str, ...], str]] = {}
        for subject, causes in self._group_clauses(patterns):
            stem = _strip_generated_suffix(subject.name)
            for origin, clauses in causes.items():
                resources = _list_resources(clauses)
                namespace = clauses[0].fields.get("namespace") or find_namespace(clauses[0].start)
                latest[origin, resources, stem, namespace] = subject, clauses, resources, namespace
        return [self._build_message(*parts) for parts in latest.values()]

    def _group_clauses(self, patterns: list[MessagePattern]) -> Iterator[tuple[_Subject, dict[object, list[_Clause]]]]:
        """Yield each rejected object with its clauses, grouped by cause and quota."""
        subject, end = _Subject(), 0
        causes: dict[object, list[_Clause]] = {}
        next_item = re.compile(_NEXT_ITEM)
        for clause in self._find_clauses(patterns):
            pattern, fields = clause.pattern, clause.fields
            gap = causes and next_item.prefixmatch(self.folded, end)
            if not gap or gap.end() < clause.start:
                yield subject, causes
                subject, causes = self._find_subject(end, clause.start), {}
            origin = pattern.cause, pattern.kind, pattern.external_cause, fields.get("quota"), fields.get("namespace")
            causes.setdefault(origin, []).append(clause)
            end = clause.end
        yield subject, causes

    def _find_clauses(self, patterns: list[MessagePattern]) -> Iterator[_Clause]:
        scans = [
            self._find_matches(rank, pattern)
            for rank, pattern in enumerate(patterns)
            if get_literal_prefix(pattern.template) in self.compact
        ]
        end = 0
        for start, rank, match in heapq.merge(*scans):
            if start < end:
                continue
            pattern, fields = patterns[rank], self._extract_fields(match)
            if pattern.prefix:
                expression = compile_template(pattern.prefix + r"{\Z}")
                if prefix := expression.search(self.folded, max(end, start - _MAX_PREFIX_LENGTH), start):
                    start, fields = prefix.start(), fields | self._extract_fields(prefix)
            end = match.end()
            yield _Clause(pattern, start, end, fields)

    def _find_matches(self, rank: int, pattern: MessagePattern) -> Iterator[tuple[int, int, re.Match[str]]]:
        return ((match.start(), rank, match) for match in compile_template(pattern.template).finditer(self.folded))

    def _extract_fields(self, match: re.Match[str]) -> dict[str, str]:
        return {
            name: remove_whitespace(self.text[match.start(name) : match.end(name)])
            for name, value in match.groupdict().items()
            if value
        }

    def _find_subject(self, after: int, before: int) -> _Subject:
        after = max(after, before - _MAX_SUBJECT_LENGTH)
        match = compile_template(_SUBJECT).search(self.folded, after, before)
        if not match:
            return _Subject()
        preceding = self.text[max(after, match.start() - _MAX_PREFIX_LENGTH) : match.start()]
        *above, word = preceding.rstrip("\"'` \n").rsplit(" ", 1)[-1].split("\n")
        if above and re.fullmatch(_KINDS, joined := _get_last_word(above[-1] + word)):
            word = joined
        return _Subject(_get_last_word(word), remove_whitespace(match["name"]), remove_whitespace(match["verb"]))

    def _build_message(
        self, subject: _Subject, clauses: list[_Clause], resources: tuple[str, ...], namespace: str
    ) -> RejectionMessage:
        pattern, _, _, fields = clauses[0]
        amounts: dict[str, dict[str, int]] = {label: {} for label in _AMOUNT_LABELS}
        offending_amounts = []
        for clause in clauses:
            item_type = _ITEM_TYPES.get(clause.fields.get("item_type", clause.pattern.item_type).lower())
            for label, resource, amount in _list_amounts(clause.fields, resources):
                with suppress(ValueError):
                    quantity = parse_quantity(amount)
                    amounts[label].setdefault(resource, quantity)
                    if item_type and label == "requested":
                        offending_amounts.append(OffendingAmount(item_type, resource, quantity))
        text = ", ".join(self._join_lines(clause) for clause in clauses[:_MAX_JOINS])
        if len(clauses) > 1:
            text = f"[{text}]"
        if subject.name:
            text = f'{subject.kind} "{subject.name}" is {subject.verb}: {text}'.lstrip()
        return RejectionMessage(
            cause=pattern.cause,
            text=text if len(text) <= MAX_TEXT_LENGTH else text[: MAX_TEXT_LENGTH - 3] + "...",
            resources=resources,
            responsible=f"{pattern.kind}/{fields['quota']}" if "quota" in fields else "",
            rejected_kind=subject.kind,
            name=subject.name,
            namespace=namespace,
            requested=amounts["requested"],
            used=amounts["used"],
            limited=amounts["limited"],
            containers={key: names for key, names in _parse_missing_values(fields).items() if names},
            offending_amounts=tuple(offending_amounts),
            external_cause=pattern.external_cause,
            continuation=self._read_continuation(clauses[-1].end) if pattern.is_multiline else "",
        )

    def _read_continuation(self, offset: int) -> str:
        match = compile_template("{lines}").prefixmatch(self.text, offset)
        return " ".join(re.sub(r"[^ -~]", " ", match[0]).split())[:_MAX_CONTINUATION_LENGTH] if match else ""

    def _join_lines(self, clause: _Clause) -> str:
        """Return `clause` on one line. A break becomes a space if the pattern still matches with one there."""
        pattern, start, end, _ = clause
        text, *lines = self.text[start:end].split("\n", _MAX_JOINS)
        offset = start + len(text)
        for line in lines:
            spaced = f"{self.folded[start:offset]} {self.folded[offset + 1 : end]}"
            if compile_template(f"({pattern.prefix})?{pattern.template}").fullmatch(spaced):
                text = text.rstrip() + " "
            text += line
            offset += len(line) + 1
        return re.sub(r"[^ -~]", "", text).strip()


def _get_last_word(text: str) -> str:
    return text if text.isalpha() else re.split(r"[^\w.-]", text)[-1]


def _strip_generated_suffix(name: str) -> str:
    """Return the part of `name` that is equal across attempts."""
    return name[:MAX_GENERATE_NAME_LENGTH] if len(name) == 63 else re.sub(_GENERATED_SUFFIX, "", name)


def _list_resources(clauses: list[_Clause]) -> tuple[str, ...]:
    names: list[str] = []
    for _, _, _, fields in clauses:
        if "quantities" in fields:
            names += re.findall(r"[:,]([^,:=]++)=", fields["quantities"])
        elif "resources" in fields:
            names += fields["resources"].split(",")
        else:
            names += _parse_missing_values(fields)
    return tuple(dict.fromkeys(names))


def _list_amounts(fields: dict[str, str], resources: tuple[str, ...]) -> Iterator[tuple[str, str, str]]:
    """Yield the label, resource and amount of each quantity in `fields`."""
    for label in _AMOUNT_LABELS:
        if label in fields and "resources" in fields:
            yield label, fields["resources"], fields[label]
    _, *sections = re.split(r"(?i),?(requested|used|limited):", fields.get("quantities", ""))
    for label, items in zip(sections[::2], sections[1::2], strict=True):
        for item in items.split(","):
            resource, _, amount = item.rpartition("=")
            if resource or len(resources) == 1:  # people who retype a message leave a sole resource out
                yield label.lower(), resource or resources[0], amount


def _parse_missing_values(fields: dict[str, str]) -> dict[str, tuple[str, ...]]:
    """Return each resource that must be specified, with the containers that omit it."""
    missing: dict[str, tuple[str, ...]] = {}
    for item in filter(None, fields.get("missing", "").split(";")):
        resources, _, containers = item.partition("for:")
        missing |= dict.fromkeys(resources.split(","), tuple(filter(None, containers.split(","))))
    return missing
