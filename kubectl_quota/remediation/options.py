"""What a caller tells the planner besides the scenario."""

from collections.abc import Callable

import msgspec

from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.source_location import FieldPath


class FixOptions(msgspec.Struct, frozen=True):
    is_editable: Callable[[ObjectReference, FieldPath], bool] = lambda _ref, _path: True
    """Whether a fix may set a field, given by its full path. It is not asked about a quota's hard limits."""
