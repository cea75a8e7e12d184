"""The order of a release's steps: its own policy, pruning, and paused rollouts."""

from collections.abc import Sequence

from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.metadata import ObjectReference


class CreatedBeforePolicy(Message, frozen=True):
    def __str__(self) -> str:
        return "It is created before the ResourceQuotas and LimitRanges in these manifests take effect."


class UntilPolicyTakesEffect(Message, frozen=True):
    rejection: Message

    def __str__(self) -> str:
        return f"Until the ResourceQuotas and LimitRanges in these manifests take effect, {self.rejection}"


class NotRetried(Message, frozen=True):
    def __str__(self) -> str:
        return "Nothing retries it, and a quota takes effect with a delay even if it is applied first."


class ApplyPolicyFirst(Message, frozen=True):
    def __str__(self) -> str:
        return "apply the ResourceQuotas and LimitRanges first, then the rest"


class OnceResumed(Message, frozen=True):
    rejection: Message

    def __str__(self) -> str:
        return f"Once what is paused is resumed, {self.rejection}"


class ReleaseHasPrunableObjects(Message, frozen=True):
    release: str
    refs: Sequence[ObjectReference]

    def __str__(self) -> str:
        return (
            f"Release {self.release} also has {join_items(self.refs)}, which these manifests lack. If the deploy "
            f"deletes such objects, pass --release {self.release}: the quota that they release is enough."
        )


class OnNextUpgrade(Message, frozen=True):
    rejection: Message

    def __str__(self) -> str:
        return f"This run precedes the release's own quotas and LimitRanges, but on the next upgrade {self.rejection}"


class ReleaseNotFound(Message, frozen=True):
    release: str
    owning_releases: Sequence[str]

    def __str__(self) -> str:
        opening = f"No live workload belongs to release {self.release}"
        if self.owning_releases:
            return (
                f"{opening}, and its objects exist under release {join_items(self.owning_releases)}. Check --release."
            )
        return f"{opening}, so nothing is assumed to be deleted."
