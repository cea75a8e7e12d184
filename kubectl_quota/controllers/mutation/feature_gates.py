"""Resolve the rules that a feature gate controls. What the server has shown outranks its version's default."""

from copy import replace

import msgspec

from kubectl_quota.admission.pod_admission import AdmissionResult, Mutation, admit_pod
from kubectl_quota.admission.pod_level_resources import PodLevelMode, get_default_mode
from kubectl_quota.admission.pod_resources import compute_pod_resources
from kubectl_quota.admission.status_messages.parser import parse_rejections
from kubectl_quota.controllers.mutation.rejections import build_live_policy, get_requested_amounts
from kubectl_quota.model.metadata import ResourceList
from kubectl_quota.model.pod_types import PodTemplate, Resources
from kubectl_quota.model.quantity import divide_up, parse_quantity
from kubectl_quota.model.server_version import Feature
from kubectl_quota.model.workload import Workload, WorkloadType, encode_json
from kubectl_quota.model.workload_types import StatefulSet
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.queries import DryRunResult

_NANOS_PER_MILLI = 10**6


def drop_disabled_strategy(index: NamespaceIndex, workload: Workload) -> Workload:
    """Return `workload` without a StatefulSet's maxUnavailable, if the server would drop it."""
    if not isinstance(workload.object, StatefulSet) or workload.strategy.max_unavailable == 1:
        return workload
    live: StatefulSet = index.find_object(workload.ref) or StatefulSet()
    if (
        not workload.strategy.automatic
        or live.spec.update_strategy.rolling_update.max_unavailable is not None
        or index.cache.rest_mapper.features.is_enabled(Feature.STATEFUL_SET_MAX_UNAVAILABLE)
    ):
        return workload
    return replace(workload, strategy=replace(workload.strategy, max_unavailable=1, in_place=False))


def resolve_pod_level_mode(
    policy: NamespacePolicy, workload: Workload, mutation: Mutation, dry_run: DryRunResult
) -> PodLevelMode:
    """Return how the server treats the pod-level resources of `workload`."""
    template, live = workload.pod_template, policy.index.find_workload(workload.ref)
    modes = list(PodLevelMode)
    if (dry_run.pod and dry_run.pod.spec.resources) or (live and live.pod_template.spec.resources):
        modes.remove(PodLevelMode.DROPPED)
    elif dry_run.pod or (template.spec.resources != Resources() and "must specify" in dry_run.rejection):
        return PodLevelMode.DROPPED  # any pod-level value would have turned the must-specify check off
    live_policy = build_live_policy(policy)

    def is_consistent(mode: PodLevelMode) -> bool:
        results = live_policy.list_admission_results(template, replace(mutation, pod_level_mode=mode))
        return any(_matches_dry_run(result, dry_run) for result in results)

    modes = list(filter(is_consistent, modes)) or modes
    if len(modes) > 1 and (default := get_default_mode(policy.index.cache.rest_mapper.features)) in modes:
        return default
    return modes[0]


def fill_unrounded_requests(workload: Workload) -> Workload:
    """Return `workload` with the pod-level requests that PodLevelMode.EARLY_DEFAULTS makes too small.

    The server sums a bare Pod's requests before it rounds each up to 1m. A controller's template is already rounded.
    """
    if workload.type != WorkloadType.POD:
        return workload

    def compute_requests(scale: int) -> ResourceList:
        pod = msgspec.json.decode(
            workload.template, type=PodTemplate, dec_hook=lambda _, value: parse_quantity(str(value), scale)
        )
        return (admit_pod(pod.spec, Mutation(), {}, ()).spec.resources or Resources()).requests

    rounded = compute_requests(1)
    exact = {name: divide_up(amount, _NANOS_PER_MILLI) for name, amount in compute_requests(_NANOS_PER_MILLI).items()}
    if not (requests := {name: f"{amount}m" for name, amount in exact.items() if amount < rounded[name]}):
        return workload
    pod = msgspec.json.decode(workload.template)
    pod["spec"]["resources"].setdefault("requests", {}).update(requests)
    return replace(workload, template=encode_json(pod))


def _matches_dry_run(result: AdmissionResult, dry_run: DryRunResult) -> bool:
    if pod := dry_run.pod:
        is_same_class = bool(result.usage.scopes["BestEffort"]) == (pod.status.qos_class == "BestEffort")
        return is_same_class and result.pod_resources == compute_pod_resources(pod.spec)
    messages = (message for message in parse_rejections(dry_run.rejection) if message.cause == "exceeded-quota")
    return all(get_requested_amounts(message).items() <= result.pod_resources.items() for message in messages)
