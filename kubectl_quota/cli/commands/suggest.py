from contextlib import nullcontext
from typing import Annotated, Literal

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import declare_flag, declare_output_flag, expand_flag_groups
from kubectl_quota.cli.flags import AllNamespaces, ChartRelease, Nodes, NoDryRun
from kubectl_quota.cli.history_flags import FlagsWithHistory
from kubectl_quota.cli.manifest_flags import ChartFlags, FileFlags, load_proposal
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.api.suggest import list_named_namespaces
lazy from kubectl_quota.cli.terminal import log, write_output
lazy from kubectl_quota.output.serialization import format_json, serialize_report
lazy from kubectl_quota.output.suggest import format_suggestions


@expand_flag_groups
def suggest(
    *,
    files: FileFlags,
    chart_flags: ChartFlags,
    release: ChartRelease = None,
    all_namespaces: AllNamespaces = False,
    headroom: Annotated[float, declare_flag("--headroom PERCENT", "Add this much to each limit.", ge=0, le=10_000)] = 0,
    name: Annotated[str, declare_flag("--name NAME", "The quota's name.")] = "workloads",
    keys: Annotated[
        list[str] | None, declare_flag("--keys KEYS", "Size only these keys, such as requests.cpu,pods.")
    ] = None,
    concurrent_rollouts: Annotated[
        int | None, declare_flag("--concurrent-rollouts N", "Size for N rollouts at a time, not for all.", ge=1)
    ] = None,
    limit_range: Annotated[
        str | None, declare_flag("--limit-range PATH", "A file with the LimitRange to use for defaults.")
    ] = None,
    nodes: Nodes = None,
    no_dry_run: NoDryRun = False,
    output: Annotated[Literal["yaml", "json"] | None, declare_output_flag("yaml, json")] = None,
    flags: FlagsWithHistory,
) -> None:
    """Print a ResourceQuota sized for a manifest, or for the live namespace.

    \b
    Examples:
      kubectl quota suggest -n shop --headroom 20
      kubectl quota suggest -A --limit-range defaults.yaml
      kubectl quota suggest --chart ./chart --release shop --values prod.yaml

    With -f, -k or --chart it reads no cluster, except for --reuse-values.
    """
    manifests = load_proposal(files, chart_flags, release)
    if isinstance(manifests, api.Chart):
        with flags.open_source() if chart_flags.reuse_values or flags.snapshot is not None else nullcontext() as source:
            manifests = api.render_chart(source, manifests, namespace=flags.namespace)
    with nullcontext() if manifests.manifests and flags.snapshot is None else flags.open_source() as source:
        report = api.suggest_quota(
            source,
            manifests,
            namespace=flags.namespace,
            all_namespaces=all_namespaces,
            name=name,
            keys=[key.strip() for argument in keys or () for key in argument.split(",")],
            concurrent_rollouts=concurrent_rollouts,
            limit_ranges=None if limit_range is None else api.load_manifests(limit_range),
            headroom=headroom,
            nodes=nodes,
            dry_run=not no_dry_run,
        )
    if output == "json":
        write_output(format_json(serialize_report(report)))
    elif report.contexts:
        raise PluginError("kubectl would apply the YAML of several contexts to one; use -o json, or one --context")
    else:
        named_namespaces = list_named_namespaces(manifests, flags.namespace) if manifests.manifests else None
        write_output(format_suggestions(report, named_namespaces))
    for skipped in report.skipped:
        log.warning("skipped namespace %s: %s", skipped.namespace, skipped.reason)
    for finding in report.findings:
        log.warning("%s: %s", finding.namespace, finding.message)
    for gap in (gap for gap in report.missing_data if gap.affects_verdict):
        log.warning("%s, so the quota may be too small", gap.message)
