"""Why a live workload is missing pods."""

from kubectl_quota.findings.message import Message, ObjectMessage
from kubectl_quota.findings.messages.workload_status import HaltPredicate
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.workload import RolloutHalt

_BACKING_OFF = "Its controller is backing off, for up to 17 minutes."
_SCOPE_CONDITIONS = {
    "Terminating": "sets activeDeadlineSeconds",
    "NotTerminating": "sets no activeDeadlineSeconds",
    "BestEffort": "sets no cpu or memory",
    "NotBestEffort": "sets cpu or memory",
    "CrossNamespacePodAffinity": "has an affinity to pods of other namespaces",
}


class NextRunOnly(Message, frozen=True):
    def __str__(self) -> str:
        return "Nothing is refused until its next run."


class RolloutHalted(ObjectMessage, frozen=True):
    halt: RolloutHalt

    def __str__(self) -> str:
        return f"{self.target} {HaltPredicate(self.halt)}, and nothing is refused for now."


class OnResume(Message, frozen=True):
    outcome: Message

    def __str__(self) -> str:
        return f"If it resumes: {self.outcome}"


class PreviousTemplateInUse(Message, frozen=True):
    is_paused: bool
    """Otherwise its partition keeps the template in use."""

    def __str__(self) -> str:
        if self.is_paused:
            return "It is paused, so it creates pods from the template that it last rolled out."
        return "Below its partition, pods are still created from the previous template."


class InjectedContainer(ObjectMessage, frozen=True):
    container: str

    def __str__(self) -> str:
        return f"Container {self.container} is injected, and not in {self.target}: the injector's settings size it."


class MatchingScopes(Message, frozen=True):
    quota: str
    scopes: tuple[tuple[str, str], ...]
    """The name of each scope, and its whole selector."""
    priority_class: str

    def __str__(self) -> str:
        priority = f"has priority class {self.priority_class}" if self.priority_class else "has no priority class"
        conditions = join_items(_SCOPE_CONDITIONS.get(name, priority) for name, _ in self.scopes)
        selectors = join_items(selector for _, selector in self.scopes)
        return f"{self.quota} applies by its scope {selectors}: the pod {conditions}."


class JobFailedWithoutPods(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} failed before it could create a pod, and runs only if it is created again."


class RolloutWaiting(ObjectMessage, frozen=True):
    terminating_count: int

    def __str__(self) -> str:
        pods = format_count(self.terminating_count, "terminating pod") if self.terminating_count else "its old pods"
        return f"{self.target} cannot create its next pod yet: the quota that it needs is used by {pods}."


class WaitsForReadiness(Message, frozen=True):
    pod: ObjectReference

    def __str__(self) -> str:
        return f"Old pods are removed only as new ones become Ready, and {self.pod} is not."


class RetryDelay(Message, frozen=True):
    def __str__(self) -> str:
        return "It will finish, but each refusal doubles the wait for a retry, up to 17 minutes."


class BackingOff(ObjectMessage, frozen=True):
    has_event: bool

    def __str__(self) -> str:
        if self.has_event:
            return f"{self.target} was refused earlier, but would be admitted now. {_BACKING_OFF}"
        return f"{self.target} is missing pods that would be admitted now. A retry can take 17 minutes."


class NoRejectionEvent(Message, frozen=True):
    def __str__(self) -> str:
        return "No event says why they are missing. A retry that is refused records one."


class DescribePod(Message, frozen=True):
    def __str__(self) -> str:
        return "see what keeps it from being Ready"


class RetryController(Message, frozen=True):
    is_quota_available: bool

    def __str__(self) -> str:
        if self.is_quota_available:
            return "make its controller try again at once"
        return "once that quota is free, make it try at once"


class PodSecurityLabelRemoved(Message, frozen=True):
    level: str

    def __str__(self) -> str:
        return (
            f"Pod Security refused it at level {self.level}, but the namespace has no enforce label now. If a retry is "
            "refused too, that level is the cluster's default: set the securityContext fields that the event lists."
        )


class FollowUp(Message, frozen=True):
    step: Message

    def __str__(self) -> str:
        return f"Then {self.step}."
