"""The two forms of `whatif` that cover many namespaces: `node/NAME`, and `-f FILE -A`."""

from collections.abc import Collection, Mapping, Sequence

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.report_schema import WhatIfReport
from kubectl_quota.model import kinds
from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.model.resource_arguments import parse_resource_arguments
from kubectl_quota.output.text_writer import OutputOptions
from kubectl_quota.sources.source import Source
lazy from kubectl_quota.api.drain import evaluate_drain
lazy from kubectl_quota.api.policy import evaluate_policy
lazy from kubectl_quota.findings.drain_schema import DrainReport
lazy from kubectl_quota.findings.policy_schema import PolicyReport
lazy from kubectl_quota.output.drain import format_drain
lazy from kubectl_quota.output.policy import format_policy


def list_node_names(targets: Sequence[str]) -> list[str]:
    """Return the names in `targets`, such as "node/a", if they are nodes."""
    arguments = parse_resource_arguments(targets)
    node_names = [name for kind, name in arguments if kinds.NODE.matches_name(kind)]
    if node_names and len(node_names) < len(arguments):
        raise PluginError("a node cannot be combined with other objects")
    return node_names


def evaluate_fleet(
    source: Source,
    manifests: object,
    targets: Sequence[str],
    unsupported_flags: Mapping[str, object],
    *,
    only_new: bool,
    server_side: bool | None,
    ignored_causes: Collection[str],
) -> WhatIfReport:
    """Evaluate a drain if `targets` are nodes, and else `manifests` in every namespace.

    `unsupported_flags` has the value, or None, of each flag that needs a single namespace.
    """
    node_names = list_node_names(targets)
    mode = "node/NAME" if node_names else "--all-namespaces"
    for flag in (flag for flag, value in unsupported_flags.items() if value is not None):
        raise PluginError(f"{flag} cannot be combined with {mode}")
    assert isinstance(manifests, ManifestSet)  # --chart is among the unsupported flags
    if node_names and manifests.manifests:
        raise PluginError("-f and -k cannot be combined with node/NAME")
    if node_names:
        return evaluate_drain(source, node_names, ignored_causes=ignored_causes)
    if targets:
        raise PluginError("a name cannot be combined with --all-namespaces")
    return evaluate_policy(source, manifests, only_new=only_new, server_side=server_side, ignored_causes=ignored_causes)


def format_fleet(report: WhatIfReport, options: OutputOptions) -> str:
    if isinstance(report, DrainReport):
        return format_drain(report, options)
    assert isinstance(report, PolicyReport)
    return format_policy(report, options)
