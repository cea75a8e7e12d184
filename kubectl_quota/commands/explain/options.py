"""What the user asks `explain`."""

from collections.abc import Sequence

import msgspec

from kubectl_quota.admission.status_messages.pasted_text import PastedText


class ExplainOptions(msgspec.Struct, frozen=True):
    namespace: str
    all_namespaces: bool = False
    targets: Sequence[tuple[str, str]] = ()
    """Each is a type as the user spelled it, and a name."""
    pasted: PastedText | None = None
    release: str | None = None
    dry_run: bool = True
    is_namespace_explicit: bool = False
    """The user chose `namespace`, so no namespace that `pasted` names is read instead."""
    verify_usage: bool = False
    """Raise `UsageChanged` if a controller changed a quota's usage between two reads."""
