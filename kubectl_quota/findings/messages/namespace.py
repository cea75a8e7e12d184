"""The state of a whole namespace."""

from kubectl_quota.findings.message import Message


class NoQuota(Message, frozen=True):
    namespace: str

    def __str__(self) -> str:
        return f"Namespace {self.namespace} has no quota. If you expected one, check the namespace and the context."
