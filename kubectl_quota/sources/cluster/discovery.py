"""API discovery. It precedes the lists of custom kinds, as a tenant gets 403, not 404, for an absent kind."""

from concurrent.futures import ThreadPoolExecutor
from typing import Literal
from urllib.parse import quote

from kubectl_quota.errors import PluginError
from kubectl_quota.model.kinds import Kind, RestMapper
from kubectl_quota.model.metadata import Object, Struct
from kubectl_quota.sources.cluster.rest_client import MAX_CONNECTIONS, ApiError, RestClient
from kubectl_quota.sources.object_decoder import decode_reply

_AGGREGATED_TYPE = "application/json;g=apidiscovery.k8s.io;v={};as=APIGroupDiscoveryList"
_ACCEPT_HEADER = f"{_AGGREGATED_TYPE.format('v2')},{_AGGREGATED_TYPE.format('v2beta1')},application/json"

type _GroupKinds = tuple[str, list[Kind[Object]] | None]
"""A group with the kinds of one of its versions, or None if its aggregated API server is down."""


class _Named(Struct, frozen=True):
    name: str = ""
    kind: str = ""


class _Resource(_Named, frozen=True):
    """An entry of aggregated discovery, or of the per-group discovery of servers before 1.27."""

    resource: str = ""
    response_kind: _Named | None = None
    scope: str = ""
    namespaced: bool = False
    short_names: tuple[str, ...] = ()


class _ResourceList(Struct, frozen=True):
    resources: list[_Resource] | None


class _Version(Struct, frozen=True):
    version: str = ""
    freshness: str = ""
    resources: list[_Resource] | None = None


class _Group(_Named, frozen=True):
    metadata: _Named = _Named()
    versions: list[_Version] = []


class _Groups(Struct, frozen=True):
    kind: Literal["APIGroupDiscoveryList", "APIGroupList"]
    items: list[_Group] = []
    groups: list[_Group] = []


def discover_kinds(client: RestClient, rest_mapper: RestMapper) -> None:
    groups = _fetch_groups(client)
    for group, kinds in _read_aggregated_groups(groups.items) + _fetch_legacy_groups(client, groups.groups):
        if kinds is None:
            rest_mapper.unavailable.add(group)
        else:
            rest_mapper.add_kinds(kinds)
    rest_mapper.complete = True


def _fetch_groups(client: RestClient) -> _Groups:
    try:
        reply = client.fetch_body("/apis", accept=_ACCEPT_HEADER)
    except ApiError as error:
        if error.status == 401:
            raise
        raise ApiError(error.status, f"could not list the server's APIs: {error}") from None
    groups: _Groups = decode_reply(_Groups, reply, "list of APIs")
    return groups


def _read_aggregated_groups(groups: list[_Group]) -> list[_GroupKinds]:
    group_kinds: list[_GroupKinds] = []
    for group in groups:
        name = group.metadata.name
        for version in group.versions:
            group_kinds.append((name, _build_kinds(name, version.version, version.resources)))
            if version.freshness == "Stale":  # a stale list may be incomplete
                group_kinds.append((name, None))
    return group_kinds


def _fetch_legacy_groups(client: RestClient, groups: list[_Group]) -> list[_GroupKinds]:
    with ThreadPoolExecutor(MAX_CONNECTIONS) as executor:
        futures = [
            executor.submit(_fetch_group_version, client, group.name, entry.version)
            for group in groups
            for entry in group.versions
        ]
    return [future.result() for future in futures]


def _fetch_group_version(client: RestClient, group: str, version: str) -> _GroupKinds:
    """Return the kinds of `group` in `version`. A failure is reported by the first list that needs them."""
    try:
        reply = client.fetch_body(f"/apis/{quote(group, safe='')}/{quote(version, safe='')}")
        resource_list: _ResourceList = decode_reply(_ResourceList, reply, "list of kinds")
    except PluginError:
        return group, None
    return group, _build_kinds(group, version, resource_list.resources)


def _build_kinds(group: str, version: str, resources: list[_Resource] | None) -> list[Kind[Object]]:
    return [
        Kind(
            group,
            (resource.response_kind or resource).kind,
            Object,
            version,
            plural=resource.resource or resource.name,
            short_names=resource.short_names,
            namespaced=resource.namespaced or resource.scope == "Namespaced",
        )
        for resource in resources or ()
        if "/" not in resource.name  # a subresource
    ]
