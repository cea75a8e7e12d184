"""The claims that a controller creates for a pod after the pod is admitted."""

from kubectl_quota.findings.message import ObjectMessage
from kubectl_quota.findings.text_format import format_count


class PodClaimsExceedQuota(ObjectMessage, frozen=True):
    kinds: tuple[str, ...]
    claim_count: int

    def __str__(self) -> str:
        claims = format_count(self.claim_count, self.kinds[0]) if len(self.kinds) == 1 else f"{self.claim_count} claims"
        return f"{self.target} cannot start its pods: they need {claims}, which would exceed the quota."


class ClaimBackingOff(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return (
            f"{self.target} does not exist yet, but would be admitted now. Its controller is backing off, for up to "
            "17 minutes."
        )


class PodWaitsForClaim(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} exists and uses quota, but stays Pending without its claim."
