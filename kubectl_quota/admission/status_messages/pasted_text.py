"""Parse a pasted text: its rejections, and what the text around them says."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kubectl_quota.admission.status_messages.parser import MessageScanner, RejectionMessage
from kubectl_quota.admission.status_messages.patterns import NOT_QUOTA
from kubectl_quota.admission.status_messages.quota_tables import QuotaTable, parse_quota_tables

type Operation = Literal["create", "update", ""]

_MAX_MENTION_DISTANCE = 4000
_NAMESPACE = r"(?P<namespace>[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?)(?![\w-])"
_NAME = r"(?P<name>[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?)"
_KIND = r"(?P<kind>(?i:deployment|statefulset|daemonset|replicaset|job|pod))"
# Each pattern is keyed by a literal that it contains, which rules it out far faster than a search.
_NAMESPACE_MENTIONS = {
    "/namespaces/": rf"/namespaces/{_NAMESPACE}/",
    "amespace": rf"""amespace(?<![\w.-].amespace)(?:["']?[:=] *+["']?| ["']){_NAMESPACE}""",
    " namespace ": rf" in (?:the )?namespace {_NAMESPACE}",
    "-n": rf"(?:kubectl|oc|helm) [^\n|;]{{0,300}}?(?<= )(?:-n|--namespace)[ =]{_NAMESPACE}",
    " Warning ": rf"\n{_NAMESPACE} ++\d\w*+(?: \([^)]{{1,30}}\))? ++Warning ",  # kubectl get events -A
}
# How Helm, Flux, kubectl and the Deployment controller name an object that did not become ready.
_TIMED_OUT_OBJECTS = {
    " not ready": rf"resource {_KIND}/{_NAMESPACE}/{_NAME} not ready",
    "not ready, name: ": rf"not ready, name: {_NAME}, kind: {_KIND}\b",
    " is not ": rf"\b{_KIND} is not (?:ready|completed): {_NAMESPACE}/{_NAME}",
    " failed: ": rf"(?P<kind>job|pod) {_NAME} failed: ",
    "timeout waiting for": rf"(?:waiting for: \[|', ){_KIND}/{_NAMESPACE}/{_NAME} status:",
    "progress": rf'\b{_KIND} "{_NAME}" (?:exceeded its progress|has timed out progress)',
    "rollout to finish": rf'for {_KIND} "{_NAME}" rollout to finish',
    "the condition on": rf"waiting for the condition on {_KIND}s/{_NAME}",
}
_TIMEOUTS = ("timed out waiting for the condition", "context deadline exceeded", "ProgressDeadlineExceeded")
_OPERATIONS: dict[Operation, str] = {
    "update": r"(?<![\w-])(patch|updat|resiz|expan)",
    "create": r"(?<![\w-])(creat|post\b)",
}


class TimedOutObject(NamedTuple):
    namespace: str
    kind: str
    name: str


class PastedText(NamedTuple):
    rejections: list[RejectionMessage]
    """Each has the namespace that the text gives it, if any."""
    namespace: str = ""
    """The namespace that the text names, if there is exactly one."""
    operation: Operation = ""
    # The remaining fields are parsed only if no quota or LimitRange rejected anything.
    timed_out_objects: tuple[TimedOutObject, ...] = ()
    has_timeout: bool = False
    quota_tables: tuple[QuotaTable, ...] = ()


def parse_pasted_text(text: str) -> PastedText:
    scanner = MessageScanner(text)
    namespaces = _NamespaceMentions(scanner.text)
    rejections = scanner.find_rejections(namespaces.find_namespace)
    if any(rejection.cause != NOT_QUOTA for rejection in rejections):
        introductions = "\n".join(
            line.partition('" is forbidden')[0] for line in scanner.folded.splitlines() if '" is forbidden' in line
        )
        operations = (operation for operation, words in _OPERATIONS.items() if re.search(words, introductions))
        return PastedText(rejections, namespaces.only_namespace, next(operations, ""))
    return PastedText(
        rejections,
        namespaces.only_namespace,
        timed_out_objects=tuple(dict.fromkeys(_find_timed_out_objects(scanner.text, namespaces.only_namespace))),
        has_timeout=any(phrase in scanner.text for phrase in _TIMEOUTS),
        quota_tables=tuple(parse_quota_tables(scanner.text)),
    )


class _NamespaceMentions:
    def __init__(self, text: str) -> None:
        self._text = text = f"\n{text}"
        matches = _find_matches(_NAMESPACE_MENTIONS, text)
        self._mentions = sorted((match.start("namespace"), match["namespace"]) for match in matches)
        self._mentions = [mention for mention in self._mentions if mention[1] not in ("null", "nil")]
        names = {name for _, name in self._mentions}
        self.only_namespace = names.pop() if len(names) == 1 else ""

    def find_namespace(self, offset: int) -> str:
        """Return the text's only namespace, or else the nearest one on the line of `offset`, preferably before it."""
        if self.only_namespace:
            return self.only_namespace
        index = bisect_left(self._mentions, (offset + 1, ""))
        for mention_offset, name in self._mentions[max(0, index - 1) : index + 1]:
            start, end = sorted((mention_offset, offset + 1))
            if end - start < _MAX_MENTION_DISTANCE and self._text.find("\n", start, end) < 0:
                return name
        return ""


def _find_timed_out_objects(text: str, default_namespace: str) -> Iterator[TimedOutObject]:
    for match in _find_matches(_TIMED_OUT_OBJECTS, text):
        namespace = match.groupdict().get("namespace", default_namespace)
        yield TimedOutObject(namespace, match["kind"].lower(), match["name"])


def _find_matches(patterns: dict[str, str], text: str) -> Iterator[re.Match[str]]:
    return (*re.finditer(pattern, text) for literal, pattern in patterns.items() if literal in text)
