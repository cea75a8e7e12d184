"""Data that could not be read, which a report lists as a gap."""

from typing import Literal

import msgspec

from kubectl_quota.errors import PluginError

type MissingDataCause = Literal[
    "forbidden",
    "unavailable",
    "not-in-snapshot",
    "malformed",
    "unmodelled-kind",
    "autoscaler-target",
    "injector-unseen",
    "vpa",
    "class-unseen",
    "nodes-unseen",
    "dry-run",
    "server-version",
    "cluster-quota-usage",
    "helm-values",
    "helm-lookup",
    "history",
]


class MissingData(msgspec.Struct, frozen=True, rename={"affects_verdict": "deciding"}):
    cause: MissingDataCause
    namespace: str | None
    message: str
    affects_verdict: bool = False
    detail: str = ""
    """The server's error message."""
    context: str | None = None

    def to_error(self) -> PluginError:
        """Return the error to raise if no report is possible without this data."""
        return PluginError(self.detail or self.message)
