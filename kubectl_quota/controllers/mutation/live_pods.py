"""Find the amounts of a pod that neither its template nor a default explains."""

from collections.abc import Collection
from copy import replace
from functools import cached_property
from typing import NamedTuple

from kubectl_quota.admission.limit_ranger import list_item_defaults
from kubectl_quota.admission.pod_admission import Mutation, list_defaulted_fields
from kubectl_quota.admission.violation import Evidence, EvidenceType
from kubectl_quota.controllers.mutation.injectors import get_injection_metadata, list_active_injectors
from kubectl_quota.model import kinds
from kubectl_quota.model.pod_types import (
    REQUIREMENT_TYPES,
    Container,
    Pod,
    PodTemplate,
    ResourceField,
    Resources,
    index_container_amounts,
)
from kubectl_quota.model.workload import DEPLOYER_LABEL, is_workload
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.queries import ListQuery

_POD_SAMPLE_SIZE = 20


def build_pod_sample_query(namespace: str) -> ListQuery:
    return ListQuery(kinds.POD, namespace, limit=_POD_SAMPLE_SIZE, optional=True)


def build_sample_owner_queries(index: NamespaceIndex) -> list[ListQuery]:
    """Return the queries for the unread owners of the sampled pods, whose templates show what admission added."""
    owners = dict.fromkeys(pod.owner for pod in PodTemplateComparer(index).pod_sample)
    return [
        ListQuery(index.cache.rest_mapper.get_kind(ref), index.name, ref.name, optional=True)
        for ref in owners
        if ref and is_workload(ref) and not index.find_object(ref)
    ]


def get_creation_time(pod: Pod) -> str:
    return pod.metadata.creation_timestamp or "0"


class SampledPod(NamedTuple):
    creation_time: str
    injection_metadata: dict[str, str]
    mutation: Mutation
    is_resized: bool
    """A VPA or a later update may have set its amounts."""


class PodTemplateComparer:
    """Compares the pods of a namespace with the templates of their own revisions."""

    def __init__(self, index: NamespaceIndex) -> None:
        self._index = index
        self.pod_sample: list[Pod] = index.cache.results.get(build_pod_sample_query(index.name), [])

    @cached_property
    def sampled_mutations(self) -> list[SampledPod]:
        """The sampled pods that have a known template, newest first."""
        return [
            SampledPod(
                get_creation_time(pod),
                get_injection_metadata(template),
                self.compare_stored_pod(pod, template, Evidence(EvidenceType.OTHER_POD, pod.name), template),
                bool(pod.metadata.annotations.vpa_updates) or pod.metadata.generation > 1,
            )
            for pod in sorted(self.pod_sample, key=get_creation_time, reverse=True)
            if (template := self.find_template(pod))
        ]

    def find_template(self, pod: Pod) -> PodTemplate | None:
        """Return the template of `pod`, or None if it has no owner or its revision is unknown."""
        parent = self._index.find_workload(pod.owner) if pod.owner else None
        if not parent or not parent.template_path or DEPLOYER_LABEL in pod.metadata.labels:
            return None
        if parent.revision_label and pod.metadata.labels.get(parent.revision_label[0]) != parent.revision_label[1]:
            return None
        return parent.pod_template

    def compare_stored_pod(
        self, pod: Pod, pod_template: PodTemplate, evidence: Evidence, desired_template: PodTemplate
    ) -> Mutation:
        """Return the mutation of a stored `pod`. Its annotation lists defaults, which may have changed since."""
        injectors = list_active_injectors(self._index.namespace, pod_template)
        is_rewritten = any(not injector.container_prefix for injector in injectors)
        defaulted_fields = () if is_rewritten else set(list_defaulted_fields(pod))
        return self._compute_mutation(pod, pod_template, evidence, desired_template, defaulted_fields)

    def compare_dry_run_pod(self, pod: Pod, template: PodTemplate) -> Mutation:
        """Return the mutation of a dry-run `pod` without LimitRange defaults, which a manifest may change."""
        own_names = template.spec.resources_by_container.keys()
        amounts = index_container_amounts(pod.spec.all_containers)
        defaulted_fields = {
            field
            for field in list_defaulted_fields(pod)
            if field[0] not in own_names and (*field[1:], amounts.get(field)) in self._defaults
        }
        mutation = self._compute_mutation(pod, template, Evidence(EvidenceType.DRY_RUN), template, defaulted_fields)
        removed_fields = index_container_amounts(template.spec.all_containers).keys() - amounts.keys()
        return replace(mutation, removed_fields=removed_fields)

    @cached_property
    def _defaults(self) -> set[tuple[str, str, int]]:
        possible = list_item_defaults(self._index.list_objects(kinds.LIMIT_RANGE))
        return {(*key, amount) for defaults in possible for key, (amount, _) in defaults.items()}

    def _compute_mutation(
        self,
        pod: Pod,
        pod_template: PodTemplate,
        evidence: Evidence,
        desired_template: PodTemplate,
        defaulted_fields: Collection[ResourceField],
    ) -> Mutation:
        written, proposed = pod_template.spec.resources_by_container, desired_template.spec.resources_by_container
        added = {
            container.name: self._find_unexplained(container, written.get(container.name), defaulted_fields)
            for container in pod.spec.all_containers
        }
        containers, init_containers = (
            [
                replace(container, resources=added[container.name])
                for container in group
                if container.name not in written
            ]
            for group in (pod.spec.containers, pod.spec.init_containers)
        )
        overrides = {
            **added[name].index_amounts(name)
            for name, resources in written.items()
            if name in added and proposed.get(name) == resources  # other amounts may be rewritten otherwise
        }
        same_runtime = pod_template.spec.runtime_class_name == desired_template.spec.runtime_class_name
        return Mutation(
            evidence=evidence,
            containers=containers,
            init_containers=init_containers,
            init_order=[container.name for container in pod.spec.init_containers],
            overrides=overrides,
            priority_class_name="" if pod_template.spec.priority_class_name else pod.spec.priority_class_name,
            overhead=pod.spec.overhead if same_runtime else {},
        )

    def _find_unexplained(
        self, container: Container, written: Resources | None, defaulted_fields: Collection[ResourceField]
    ) -> Resources:
        found = Resources({}, {})
        for requirement_type in REQUIREMENT_TYPES if container.resources != written else ():
            expected = written.limits | written.get_amounts(requirement_type) if written else {}
            for resource, amount in container.resources.get_amounts(requirement_type).items():
                if resource in expected:
                    explained = expected[resource] == amount
                else:
                    is_default = written is not None and (requirement_type, resource, amount) in self._defaults
                    explained = is_default or (container.name, requirement_type, resource) in defaulted_fields
                if not explained:
                    found.get_amounts(requirement_type)[resource] = amount
        return found
