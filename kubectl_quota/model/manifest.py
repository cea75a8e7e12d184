"""The objects that a user is about to apply."""

import msgspec

from kubectl_quota.model.metadata import Object
from kubectl_quota.model.source_location import SourceLocation


class Manifest(msgspec.Struct, frozen=True):
    object: Object
    location: SourceLocation
    json: bytes
    decode_error: str = ""
    """The decode error of a custom resource, of which `object` then holds only the metadata."""
    server_side: bool | None = None
    """Whether it is applied server-side; None infers that from the field managers of the live object."""


class ManifestSet(msgspec.Struct, frozen=True):
    manifests: list[Manifest] = []
    from_helm: bool = False
