"""Dry runs: one Pod for each distinct template, built as its controller would build it."""

import re
from collections.abc import Iterable

import msgspec

from kubectl_quota.controllers.mutation.live_pods import build_pod_sample_query, build_sample_owner_queries
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.workload import Workload, decode_template
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.queries import DryRunQuery, DryRunResult, ListQuery
from kubectl_quota.state.query_planner import QueryTask

# Rejections of the request, not of the pod: RBAC, or a webhook with side effects.
_REQUEST_REJECTIONS = re.compile(r'cannot create resource "pods"|does not support dry run')
_CLASS_FIELDS = {"priorityClassName": kinds.PRIORITY_CLASS, "runtimeClassName": kinds.RUNTIME_CLASS}
_POD_NAME_PREFIX = "quota-probe-"


def get_service_account_ref(workload: Workload) -> ObjectReference:
    spec = workload.pod_template.spec
    return kinds.SERVICE_ACCOUNT.build_ref(spec.service_account_name or spec.service_account)


class DryRunPlanner:
    def __init__(
        self, index: NamespaceIndex, workloads: Iterable[Workload], proposed: Iterable[ObjectReference], enabled: bool
    ) -> None:
        self._index, self._cache, self._proposed = index, index.cache, set(proposed)
        # A pod set's template has only the fields that a quota reads, which a pod security policy would reject.
        workloads = (workload for workload in workloads if enabled and not isinstance(workload, PodSetWorkload))
        all_workloads = [*(workload, *workload.lifecycle_pods.values()) for workload in workloads]
        self._queries = {workload.template: self._build_query(workload) for workload in all_workloads}
        self._uses_default_account = {workload.template for workload in all_workloads if self._lacks_account(workload)}
        self.missing_data: list[MissingData] = []

    @property
    def queries(self) -> list[ListQuery | DryRunQuery]:
        return [*self._queries.values(), build_pod_sample_query(self._index.name)]

    def load_results(self) -> QueryTask[dict[bytes, DryRunResult]]:
        """Return the results by template. If one has no pod or an injected one, read the sampled pods' owners."""
        dry_run_results = {}
        for template, query in self._queries.items():
            result = self._cache.dry_run_results.get(query, DryRunResult())
            # On OpenShift a pod's privileges are its service account's, which the default account lacks.
            is_scc_denial = "security context constraint" in result.rejection
            is_account_error = is_scc_denial and template in self._uses_default_account
            if not result.answered or is_account_error or _REQUEST_REJECTIONS.search(result.rejection):
                message = "could not make a dry run, so we assume that admission does only what pods and events show"
                self.missing_data.append(MissingData("dry-run", self._index.name, message, detail=result.rejection))
            else:
                dry_run_results[template] = result
        uninjected_count = sum(
            len(result.pod.spec.all_containers) == len(decode_template(template).spec.all_containers)
            for template, result in dry_run_results.items()
            if result.pod
        )
        if not self._queries or uninjected_count < len(self._queries):
            yield [*build_sample_owner_queries(self._index)]
        return dry_run_results

    def _lacks_account(self, workload: Workload) -> bool:
        account, namespace = get_service_account_ref(workload), self._index.name
        is_loaded = self._cache.has_result(ListQuery(kinds.SERVICE_ACCOUNT, namespace, account.name))
        known = is_loaded and not self._cache.get_read_error(kinds.SERVICE_ACCOUNT, namespace)
        return bool(account.name) and known and not self._index.find_object(account)

    def _build_query(self, workload: Workload) -> DryRunQuery:
        template = msgspec.json.decode(workload.template)
        metadata, spec = template.get("metadata") or {}, template.get("spec") or {}
        for container in (*spec.get("containers", ()), *spec.get("initContainers", ())):
            container["image"] = container.get("image", "").strip() or "placeholder"
        volumes = {volume.get("name"): volume for volume in spec.get("volumes", ())}
        for name in (claim.name for claim in workload.claim_templates):
            volumes[name] = {"name": name, "persistentVolumeClaim": {"claimName": name}}
        spec["volumes"] = list(volumes.values())
        if self._lacks_account(workload):
            spec["serviceAccountName"] = spec["serviceAccount"] = "default"
        for field, kind in _CLASS_FIELDS.items():
            if kind.build_ref(spec.get(field, "")) in self._proposed:  # the server may not have it yet
                del spec[field]
        pod_metadata = {key: metadata[key] for key in ("labels", "annotations") if key in metadata}
        pod_metadata["generateName"] = _POD_NAME_PREFIX
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": pod_metadata, "spec": spec}
        return DryRunQuery(self._index.name, msgspec.json.encode(pod, order="sorted"))
