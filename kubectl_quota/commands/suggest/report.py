"""Choose the keys of a quota for each namespace, size them, and build its manifests."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import replace
from typing import Any

import msgspec

from kubectl_quota.admission.quota_evaluators import get_counted_kind, get_requirement_key
from kubectl_quota.admission.resource_quota import Quota, get_scope_requirements
from kubectl_quota.commands.suggest.defaults import UnsetValues, build_defaults, find_unset_values
from kubectl_quota.commands.suggest.sizing import HardLimit, QuotaSizer
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.checks.memory_limits import check_memory_limits
from kubectl_quota.evaluation.checks.paused_rollouts import build_resumed_scenario
from kubectl_quota.evaluation.report_builder import build_common_fields, get_key_order
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import (
    ScenarioBuilder,
    create_scenario_builders,
    list_unmanaged_pod_demands,
)
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.suggest import AlwaysRejected, LimitKept, LimitsUnset, SystemNamespace
from kubectl_quota.findings.suggest_schema import SkippedNamespace, SuggestedLimit, Suggestion, SuggestReport
from kubectl_quota.model import kinds
from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.metadata import AppliedMetadata, Object
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.policy_types import LimitRange, QuotaSpec, ResourceQuota
from kubectl_quota.model.quantity import Quantity, build_quantity
from kubectl_quota.model.source_location import SourceLocation
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.cluster_wide import widen_queries
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_loader import load_namespaces
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.peak_usage import build_history_queries, sum_peaks
from kubectl_quota.state.query_planner import QueryTask, build_usage_queries, gather_tasks

_DEFAULT_KEYS = ("requests.cpu", "requests.memory", "pods")
_KEYS_IF_USED = ("requests.storage", "persistentvolumeclaims", "services.loadbalancers", "services.nodeports")
_SYSTEM_NAMESPACE_PREFIXES = ("kube-", "openshift-")
MAX_DRY_RUNS = 100
"""Past this many workloads, their live pods alone show what admission injects."""


class SuggestOptions(msgspec.Struct, frozen=True):
    name: str
    all_namespaces: bool = False
    headroom_percent: float = 0
    concurrent_rollouts: int | None = None
    """None sizes for all workloads rolling out at the same time."""
    keys: Collection[str] = ()
    limit_ranges: Sequence[Manifest] = ()


def build_suggest_report(
    cache: ObjectCache, scenario_options: ScenarioOptions, options: SuggestOptions
) -> QueryTask[SuggestReport]:
    scenario_options = replace(scenario_options, all_workloads=True, next_upgrade=True)
    missing_data: list[MissingData] = []
    is_cluster_wide = False
    if options.all_namespaces:
        names, is_cluster_wide, missing_data = yield from load_namespaces(
            cache, scenario_options.namespace, True, lambda _: []
        )
        builders = [ScenarioBuilder(cache, replace(scenario_options, namespace=name), name, {}) for name in names]
    else:
        builders = yield from create_scenario_builders(cache, scenario_options)
    suggesters = [_NamespaceSuggester(builder, options) for builder in builders]
    task = gather_tasks(suggester.suggest_quota() for suggester in suggesters)
    results = yield from widen_queries(cache, task) if is_cluster_wide else task
    for key in (key for key in options.keys if not get_counted_kind(key, cache.rest_mapper)):
        raise PluginError(f"--keys: {key!r} is not a key that a quota counts, such as requests.cpu or pods")
    suggestions = [result for result in results if isinstance(result, Suggestion)]
    skipped = [
        SkippedNamespace(builder.namespace, cache.context or None, str(result))
        for builder, result in zip(builders, results, strict=True)
        if isinstance(result, Message)
    ]
    if skipped and not options.all_namespaces:
        raise PluginError(skipped[0].reason)
    if not suggestions and not options.all_namespaces:
        location = "the input" if scenario_options.manifest_set.manifests else f"namespace {scenario_options.namespace}"
        raise PluginError(f"{location} has no workloads to size a quota for")
    findings = (*suggester.findings for suggester in suggesters)
    missing_data += [*suggester.missing_data for suggester in suggesters]
    return SuggestReport(
        kind="SuggestReport",
        namespaces=[],
        suggestions=suggestions,
        skipped=skipped,
        **build_common_fields(cache, findings, missing_data),
    )


class _NamespaceSuggester:
    def __init__(self, builder: ScenarioBuilder, options: SuggestOptions) -> None:
        self._options, self._quota_ref = options, kinds.QUOTA.build_ref(options.name)
        self._builder = _add_manifests(builder, options.limit_ranges)
        self.findings: list[Finding] = []
        self.missing_data: list[MissingData] = []

    def suggest_quota(self) -> QueryTask[Suggestion | Message | None]:
        """Return the suggestion, or why there can be none. None means that the namespace has no workloads."""
        scenario = yield from self._load_live_scenario()
        policy, options = scenario.policy, self._options
        owners = dict.fromkeys(*variant.all_demands for variant in _list_variants(self._builder, scenario))
        demands = [*(demand, *demand.lifecycle_pods.values()) for demand in owners]
        if not (demands := [*demands, *list_unmanaged_pod_demands(policy)]):
            return None
        if options.all_namespaces and policy.index.name.startswith(_SYSTEM_NAMESPACE_PREFIXES):
            return SystemNamespace()
        resized = policy.quotas_by_ref.get(str(self._quota_ref))
        current_spec = resized.object.spec if resized and isinstance(resized.object, ResourceQuota) else QuotaSpec()
        chosen_keys = {*options.keys, *current_spec.hard}
        pod_keys = (key for demand in demands for key in demand.admission.pod_resources if get_requirement_key(key))
        keys = chosen_keys or {*_DEFAULT_KEYS, *pod_keys}
        unset_values = find_unset_values(demands, keys, get_scope_requirements(current_spec))
        omission = self._find_unsafe_limits(unset_values)
        if omission and chosen_keys:
            return omission
        omitted_keys = set(omission.keys if omission else ())
        keys -= omitted_keys
        requirements = [requirement for requirement in unset_values if ".".join(requirement) not in omitted_keys]
        defaults = [build_defaults(policy, demands, requirements)] if requirements else []
        zeros = dict.fromkeys(chosen_keys or [*keys, *_KEYS_IF_USED], Quantity(0))
        limits = yield from self._size_quota(replace(current_spec, hard=zeros), defaults)
        if isinstance(limits, Message):
            return limits
        limits = [self._apply_floor(limit, current_spec.hard) for limit in limits if limit.amount or limit.key in keys]
        spec = replace(current_spec, hard={limit.key: limit.amount for limit in limits})
        cache, names = policy.index.cache, [policy.index.name]
        yield build_history_queries(cache, names, containers=False)
        return Suggestion(
            namespace=policy.index.name,
            context=cache.context or None,
            quota=options.name,
            resources=[
                SuggestedLimit(
                    key, _get_current_limit(policy, resized, key), amount, str(reason), sum_peaks(cache, names, key)
                )
                for key, amount, reason in limits
            ],
            omitted_keys_reason=str(omission) if omission else None,
            other_quotas=[quota.ref for quota in policy.quotas if quota is not resized],
            manifests=self._build_manifests(spec, defaults),
        )

    def _build_manifests(self, spec: QuotaSpec, defaults: Sequence[LimitRange]) -> list[dict[str, Any]]:
        limit_ranges = [*(manifest.object for manifest in self._options.limit_ranges), *defaults]
        specs = {self._quota_ref: spec, **{obj.ref: obj.spec for obj in limit_ranges if isinstance(obj, LimitRange)}}
        return [
            {
                "apiVersion": "v1",
                "kind": ref.kind,
                "metadata": {"name": ref.name, "namespace": self._builder.namespace},
                "spec": msgspec.to_builtins(fields, enc_hook=str),
            }
            for ref, fields in specs.items()
        ]

    def _load_live_scenario(self) -> QueryTask[Scenario]:
        builder, task = self._builder, self._builder.build_scenario()
        # The objects that the quota counts are read with the first batch, which saves two round trips.
        yield [*next(task), *build_usage_queries(builder.cache, builder.namespace, [*_DEFAULT_KEYS, *_KEYS_IF_USED])]
        if builder.options.dry_run and len(NamespaceIndex(builder.cache, builder.namespace).workloads) > MAX_DRY_RUNS:
            options = replace(builder.options, dry_run=False)
            self._builder = ScenarioBuilder(builder.cache, options, builder.namespace, builder.manifests.all)
            task = self._builder.build_scenario()
        return (yield from task)

    def _find_unsafe_limits(self, unset_values: UnsetValues) -> LimitsUnset | None:
        """Return the limits for which no default may be made up: one could throttle or kill a running container."""
        owners_by_key = {
            f"limits.{resource}": owners
            for (requirement_type, resource), demands in sorted(unset_values.items())
            if requirement_type == "limits"
            and (owners := [str(demand.state.owner) for demand in demands if self._is_protected(demand)])
        }
        owners = list(dict.fromkeys(*owners for owners in owners_by_key.values()))
        return LimitsUnset(list(owners_by_key), owners) if owners else None

    def _is_protected(self, demand: WorkloadDemand) -> bool:
        return demand.state.live_replicas is not None or bool(self._options.limit_ranges)

    def _size_quota(self, zero_spec: QuotaSpec, defaults: Sequence[LimitRange]) -> QueryTask[list[HardLimit] | Message]:
        """Return the deficits under `zero_spec` and `defaults`, which are the hard limits that the workloads need."""
        quota = ResourceQuota("v1", kinds.QUOTA.name, AppliedMetadata(self._options.name), zero_spec)
        objects: list[Object] = [quota, *defaults]
        manifests = [Manifest(obj, SourceLocation("the suggestion"), b"{}") for obj in objects]
        builder = _add_manifests(self._builder, manifests, only_quota=str(quota.ref))
        scenario = yield from builder.build_scenario()
        for gap in (gap for gap in builder.missing_data if gap.cause == "nodes-unseen"):
            raise PluginError(gap.message)
        for demand in scenario.all_demands:
            if demand.violations and (demand.creates_pods or demand.state.workload.type != WorkloadType.POD):
                return AlwaysRejected(str(demand.state.ref), demand.violations[0])
        self.missing_data = builder.missing_data
        self.findings = yield from check_memory_limits(scenario)
        keys, options = sorted(zero_spec.hard, key=get_key_order), self._options
        sizers = (QuotaSizer(variant, options.concurrent_rollouts) for variant in _list_variants(builder, scenario))
        candidates = zip(*(sizer.compute_limits(keys, options.headroom_percent) for sizer in sizers), strict=True)
        return [max(limits, key=lambda limit: limit.amount) for limits in candidates]

    def _apply_floor(self, limit: HardLimit, current_limits: Mapping[str, Quantity]) -> HardLimit:
        """Return `limit`, or its value in `current_limits`. Only keys that pods use are lowered."""
        key, current = limit.key, current_limits.get(limit.key)
        is_selected = not self._options.keys or key in self._options.keys
        is_pod_key = limit.amount and (get_requirement_key(key) or key == "pods")
        if current is None or (is_selected and (is_pod_key or limit.amount > current)):
            return limit
        return HardLimit(key, current, LimitKept())


def _add_manifests(
    builder: ScenarioBuilder, manifests: Iterable[Manifest], only_quota: str | None = None
) -> ScenarioBuilder:
    all_manifests = {**builder.manifests.all, **{manifest.object.ref: manifest for manifest in manifests}}
    options = replace(builder.options, only_quota=only_quota)
    return ScenarioBuilder(builder.cache, options, builder.namespace, all_manifests)


def _list_variants(builder: ScenarioBuilder, scenario: Scenario) -> list[Scenario]:
    """Return `scenario` and, if it has a paused Deployment, the scenario in which that is resumed."""
    return list(filter(None, [scenario, build_resumed_scenario(builder, scenario)]))


def _get_current_limit(policy: NamespacePolicy, resized: Quota | None, key: str) -> Quantity | None:
    """Return the live hard limit on `key`: that of `resized`, or else the lowest among the unscoped quotas."""
    quotas = [resized] if resized and key in resized.hard else [quota for quota in policy.quotas if not quota.scopes]
    limits = [
        hard
        for quota in quotas
        if not quota.location
        for name, hard in quota.hard.items()
        if key in (name, get_requirement_key(name))
    ]
    return build_quantity(key, min(limits)) if limits else None
