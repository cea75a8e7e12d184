"""Objects as they are named on kubectl's command line."""

from collections.abc import Sequence

from kubectl_quota.errors import PluginError
from kubectl_quota.model.kinds import RestMapper
from kubectl_quota.model.metadata import ObjectReference


def parse_resource_arguments(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Parse `TYPE/NAME...` or `TYPE NAME...` into types and names. A single name is a pod."""
    if all("/" in argument for argument in arguments):
        pairs = [(kind, name) for kind, _, name in (argument.partition("/") for argument in arguments)]
    elif len(arguments) == 1:
        pairs = [("pod", arguments[0])]
    else:
        pairs = [(arguments[0], name) for name in arguments[1:]]
    if not all(kind and name and "/" not in kind + name for kind, name in pairs):
        raise PluginError(f"name an object as TYPE/NAME or TYPE NAME, not {' '.join(arguments)!r}")
    return pairs


def resolve_reference(rest_mapper: RestMapper, type_name: str, name: str) -> ObjectReference:
    if not (kind := rest_mapper.find_by_name(type_name)):
        raise PluginError(f'the server doesn\'t have a resource type "{type_name}"')
    return kind.build_ref(name)
