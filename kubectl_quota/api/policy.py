from collections.abc import Collection

from kubectl_quota.api.contexts import merge_contexts
from kubectl_quota.commands.usage.report import UsageOptions, build_usage_report
from kubectl_quota.commands.whatif.all_namespaces import build_policy_report
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.findings.policy_schema import PolicyReport
from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.sources.source import Source
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.query_planner import QueryTask


@merge_contexts
def evaluate_policy(
    source: Source,
    manifests: ManifestSet,
    *,
    only_new: bool = False,
    server_side: bool | None = None,
    ignored_causes: Collection[str] = (),
) -> PolicyReport:
    """Return what `manifests`, such as a LimitRange, would do to each namespace that `source` selects.

    With `only_new`, the problems that a namespace has already are left out of the verdict.
    """
    if not manifests.manifests:
        raise PluginError("--all-namespaces needs a file with -f; for what runs today, use `usage -A`")
    namespace = source.resolve_namespace(None, required=False)
    # A dry run for each template would cost requests in proportion to the namespaces.
    options = ScenarioOptions(
        namespace, manifest_set=manifests, all_workloads=True, server_side=server_side, dry_run=False
    )

    def create_task(cache: ObjectCache) -> QueryTask[PolicyReport]:
        live_report = yield from build_usage_report(cache, UsageOptions(namespace, all_namespaces=True))
        return (yield from build_policy_report(cache, options, live_report, ignored_causes, only_new))

    return source.run_task(create_task)
