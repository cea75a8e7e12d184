from collections.abc import Collection, Sequence
from copy import replace

from kubectl_quota.api.contexts import merge_contexts
from kubectl_quota.commands.whatif.finding_locations import locate_findings
from kubectl_quota.commands.whatif.report import build_whatif_report
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.findings.report_schema import WhatIfReport
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import RestMapper
from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import Quantity, parse_quantity
from kubectl_quota.model.resource_arguments import parse_resource_arguments, resolve_reference
from kubectl_quota.model.workload import is_workload
from kubectl_quota.remediation.options import FixOptions
from kubectl_quota.sources.helm.options import Chart
from kubectl_quota.sources.source import Source
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import DiscoveryQuery
from kubectl_quota.state.query_planner import QueryTask
lazy from kubectl_quota.commands.whatif.threshold import add_threshold_findings
lazy from kubectl_quota.helm.evaluation import evaluate_chart


@merge_contexts
def evaluate_manifests(
    source: Source,
    manifests: ManifestSet | Chart | None = None,
    *,
    targets: Sequence[str] = (),
    namespace: str | None = None,
    replicas: int | None = None,
    max_replicas: int | None = None,
    storage: str | None = None,
    release: str | None = None,
    server_side: bool | None = None,
    history_max: int = 10,
    nodes: int | None = None,
    dry_run: bool = True,
    fail_above: float | None = None,
    only_new: bool = False,
    ignored_causes: Collection[str] = (),
) -> WhatIfReport:
    """Return whether `manifests` and the live workloads `targets`, such as "deploy/web", fit.

    With neither, evaluate every live workload of `namespace`. For a Chart, the fixes are Helm values.
    The other parameters are the flags of `whatif`.
    """
    chart = manifests if isinstance(manifests, Chart) else None
    manifest_set = manifests if isinstance(manifests, ManifestSet) else ManifestSet()
    arguments, rest_mapper = parse_resource_arguments(targets), RestMapper()
    is_custom = not all(rest_mapper.find_by_name(type_name) for type_name, _ in arguments)
    refs = [] if is_custom else _resolve_targets(rest_mapper, arguments, storage is not None)
    all_workloads = not arguments and not manifest_set.manifests and not chart
    if all_workloads and (replicas is not None or max_replicas is not None or release):
        raise PluginError("--replicas, --max-replicas and --release need a workload or a file to apply to")
    options = ScenarioOptions(
        namespace=source.resolve_namespace(namespace, required=not _has_namespaces(manifest_set)),
        # Helm installs an object that names another namespace, where kubectl refuses it.
        namespace_given=bool(namespace) and not chart,
        targets=refs,
        replicas=replicas,
        max_replicas=max_replicas,
        storage=None if storage is None else _parse_size(storage),
        release=chart.release if chart else release,
        deployed_by_helm=bool(chart),
        server_side=server_side,
        history_max=history_max,
        nodes=nodes,
        dry_run=dry_run,
        all_workloads=all_workloads,
    )

    def create_task(cache: ObjectCache) -> QueryTask[WhatIfReport]:
        def evaluate_manifest_set(manifest_set: ManifestSet, fix_options: FixOptions) -> QueryTask[WhatIfReport]:
            scenario_options = replace(options, manifest_set=manifest_set)
            if is_custom:
                yield [DiscoveryQuery()]
                custom_refs = _resolve_targets(cache.rest_mapper, arguments, storage is not None)
                scenario_options = replace(scenario_options, targets=custom_refs)
            report = yield from build_whatif_report(
                cache, scenario_options, source.kubectl, ignored_causes, fix_options, only_new
            )
            return locate_findings(report, manifest_set)

        if chart:
            return evaluate_chart(source, cache, chart, options.namespace, evaluate_manifest_set)
        return evaluate_manifest_set(manifest_set, FixOptions())

    report = replace(source.run_task(create_task), release=options.release)
    return report if fail_above is None else add_threshold_findings(report, fail_above, only_new)


def _resolve_targets(
    rest_mapper: RestMapper, arguments: Sequence[tuple[str, str]], expects_claims: bool
) -> list[ObjectReference]:
    refs = [resolve_reference(rest_mapper, *argument) for argument in arguments]
    if expects_claims != any(map(kinds.CLAIM.matches_ref, refs)):
        raise PluginError("--storage and a claim go together, as in pvc/data --storage 50Gi")
    if not all(is_workload(ref) or kinds.CLAIM.matches_ref(ref) or ref[:2] not in kinds.KNOWN_KINDS for ref in refs):
        raise PluginError("name a workload, such as deploy/web, or give a file with -f")
    return refs


def _has_namespaces(manifest_set: ManifestSet) -> bool:
    """Return whether every namespaced object of `manifest_set` names its namespace."""
    rest_mapper = RestMapper()
    objects = [item.object for item in manifest_set.manifests if rest_mapper.get_kind(item.object.ref).namespaced]
    return bool(objects) and all(obj.metadata.namespace for obj in objects)


def _parse_size(text: str) -> Quantity:
    try:
        if (size := parse_quantity(text)) > 0:
            return size
    except ValueError:
        pass
    raise PluginError("--storage must be a positive quantity, such as 50Gi")
