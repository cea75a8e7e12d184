"""The options of an evaluation, which `whatif` and `suggest` share."""

from collections.abc import Sequence

import msgspec

from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import Quantity


class ScenarioOptions(msgspec.Struct, frozen=True):
    namespace: str
    namespace_given: bool = False
    manifest_set: ManifestSet = msgspec.field(default_factory=ManifestSet)
    targets: Sequence[ObjectReference] = ()
    all_workloads: bool = False
    """Evaluate all live workloads, and not only `targets` and those of the manifests."""
    replicas: int | None = None
    max_replicas: int | None = None
    release: str | None = None
    deployed_by_helm: bool = False
    """The manifests were rendered for a Helm command, whichever tool their annotations name."""
    server_side: bool | None = None
    """Whether the deploy tool uses server-side apply; None infers it from the live field managers."""
    history_max: int = 10
    """Helm's --history-max; 0 keeps every release record."""
    storage: Quantity | None = None
    """The new size of the claims in `targets`."""
    nodes: int | None = None
    dry_run: bool = True
    next_upgrade: bool = False
    """Also evaluate the hooks that a later upgrade will run."""
    only_quota: str | None = None
