"""One sentence for several findings that have the same cause."""

from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import QuotaDeficit, Stage
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.quantity import format_quantity

_MAX_LISTED_OBJECTS = 12


class SharedDeficit(Message, frozen=True):
    deficits: tuple[QuotaDeficit, ...]
    objects: tuple[str, ...]
    code: FindingCode
    stage: Stage | None

    def __str__(self) -> str:
        quotas = dict.fromkeys(deficit.quota for deficit in self.deficits)
        amounts = (
            f"{deficit.resource} by {format_quantity(deficit.resource, deficit.needed - deficit.hard)}"
            + f" ({deficit.quota})" * (len(quotas) > 1)
            for deficit in self.deficits
        )
        if self.code == FindingCode.ROLLOUT_THROTTLED:
            effect = "have pods refused and retried during their rollouts"
        elif self.code == FindingCode.NEXT_ROLLOUT_STUCK or self.stage == "next-rollout":
            effect = "would be stuck in their next rollouts"
        else:
            effect = "cannot reach their maximum replicas" if self.stage == "max-replicas" else "do not fit"
        objects = join_items(self.objects, max_count=_MAX_LISTED_OBJECTS)
        return f"{objects} {effect}: they exceed {join_items(amounts)}{f' in {min(quotas)}' * (len(quotas) == 1)}."


class SharedMissingResources(Message, frozen=True):
    objects: tuple[str, ...]
    resources: tuple[str, ...]
    quotas: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{join_items(self.objects, max_count=_MAX_LISTED_OBJECTS)} cannot create their pods: every container "
            f"must set {join_items(self.resources)} for {join_items(self.quotas)}."
        )
