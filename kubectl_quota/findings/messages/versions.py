"""How a verdict depends on the server's version."""

from collections.abc import Mapping
from itertools import groupby

from kubectl_quota.findings.message import Message
from kubectl_quota.model.server_version import ServerVersion


class VerdictsByVersion(Message, frozen=True):
    verdicts: Mapping[ServerVersion, str]
    """By the first version of each range, in ascending order."""

    def __str__(self) -> str:
        (_, oldest_verdict), *changes = (next(run) for _, run in groupby(self.verdicts.items(), lambda item: item[1]))
        later = ", ".join(f"{verdict} from {str(version).removesuffix('.0')}" for version, verdict in changes)
        return (
            f"the verdict depends on the Kubernetes version ({oldest_verdict} on older servers, {later}), "
            "which is unknown: pass --server-version"
        )
