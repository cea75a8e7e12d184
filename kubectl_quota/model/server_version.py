"""Kubernetes versions, and the one table of the quota rules that differ between them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

import msgspec

from kubectl_quota.errors import PluginError


class ServerVersion(NamedTuple):
    minor: int
    patch: int = 0

    def __str__(self) -> str:
        return f"1.{self.minor}" if self.patch == _LATEST_PATCH else f"1.{self.minor}.{self.patch}"


class Feature(Enum):
    """A version-dependent rule. One that the stored objects show, such as a resize status, needs no entry."""

    POD_LEVEL_RESOURCES = auto()
    """A pod's own `spec.resources` is kept, and not dropped."""
    LATE_POD_LEVEL_DEFAULTS = auto()
    """Pod-level requests and limits are filled after mutation, and empty ones do not decide the QoS class."""
    WHOLE_POD_RESIZE = auto()
    """A resizing pod uses the largest of its desired, allocated and actual totals."""
    DEVICE_CLASS_KEYS = auto()
    """A pod that requests a device class by name is charged `requests.deviceclass.resource.kubernetes.io/`."""
    DRA_EXTENDED_RESOURCES = auto()
    """ResourceClaims are charged extended-resource keys, and the scheduler creates claims for those resources."""
    STATEFUL_SET_MAX_UNAVAILABLE = auto()
    VOLUME_ATTRIBUTES_SCOPE = auto()
    VOLUME_ATTRIBUTES_CLASS = auto()
    """A claim's `volumeAttributesClassName` is kept, and not dropped."""


# The versions at which the default of each feature changes: on at the first, off at the second, and so on.
_DEFAULT_CHANGES = {
    Feature.POD_LEVEL_RESOURCES: [ServerVersion(34)],
    Feature.LATE_POD_LEVEL_DEFAULTS: [ServerVersion(37)],
    Feature.WHOLE_POD_RESIZE: [ServerVersion(37)],
    Feature.DEVICE_CLASS_KEYS: [ServerVersion(35)],
    Feature.DRA_EXTENDED_RESOURCES: [ServerVersion(36)],
    Feature.STATEFUL_SET_MAX_UNAVAILABLE: [ServerVersion(35), ServerVersion(35, 4), ServerVersion(37)],
    Feature.VOLUME_ATTRIBUTES_SCOPE: [ServerVersion(33)],
    Feature.VOLUME_ATTRIBUTES_CLASS: [ServerVersion(34)],
}
_OLDEST_VERSION = ServerVersion(29)
_LATEST_PATCH = 99


def parse_server_version(text: str) -> ServerVersion:
    """Parse `text`, such as 1.37 or v1.33.4-eks-1. Without a patch number it is the latest patch."""
    match = re.fullmatch(r"v?1\.([0-9]{1,3})(?:\.([0-9]{1,3}))?(?:[-+].*)?", text.strip())
    if not match:
        raise PluginError(f"{text[:40]!r} is not a Kubernetes version; write it like 1.37 or 1.35.4")
    return ServerVersion(int(match[1]), int(match[2] or _LATEST_PATCH))


class FeatureGates(msgspec.Struct):
    """The features of one server."""

    version: ServerVersion | None = None
    assumed_version: ServerVersion = ServerVersion(36)
    """Applies while `version` is unknown."""
    assumed_features: set[Feature] = set()
    """Those that were looked up while `version` was unknown."""

    def is_enabled(self, feature: Feature) -> bool:
        """Look up `feature`. Call this only for an object that it affects, since the lookup is recorded."""
        if self.version is None:
            self.assumed_features.add(feature)
        version = self.version or self.assumed_version
        return sum(change <= version for change in _DEFAULT_CHANGES[feature]) % 2 == 1

    @contextmanager
    def assume_version(self, version: ServerVersion) -> Iterator[None]:
        previous, self.assumed_version = self.assumed_version, version
        try:
            yield
        finally:
            self.assumed_version = previous

    def list_distinct_versions(self) -> list[ServerVersion]:
        """Return the first version of each range in which `assumed_features` keep their defaults."""
        changes = {*_DEFAULT_CHANGES[feature] for feature in self.assumed_features}
        return [_OLDEST_VERSION, *sorted(changes)] if changes else []
