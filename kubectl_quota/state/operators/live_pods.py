"""Correct the template of a pod set from its live pods, which outrank its definition."""

from collections.abc import Sequence
from copy import replace

from kubectl_quota.admission.pod_admission import list_defaulted_fields, set_amounts
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import Container, Pod, ResourceField, index_container_amounts
from kubectl_quota.model.workload import encode_json


def is_outdated(pod: Pod, pod_set: PodSetWorkload) -> bool:
    """Return whether `pod` lacks an amount that the resource of `pod_set` sets."""
    defined, actual = (index_container_amounts(spec.all_containers) for spec in (pod_set.pod_template.spec, pod.spec))
    names = pod.spec.resources_by_container.keys()
    fields = pod_set.written_fields - pod_set.measured_fields
    return any(field[0] in names and defined.get(field) != actual.get(field) for field in fields)


class PodMeasurement:
    """How the newest pod of a live pod set differs from what its definition gives."""

    def __init__(self, live: PodSetWorkload, pods: Sequence[Pod]) -> None:
        updated = [pod for pod in pods if not is_outdated(pod, live)]
        self._pod = pod = max(updated or pods, key=lambda pod: (pod.metadata.creation_timestamp or "", pod.name))
        self._spec = set_amounts(pod.spec, dict.fromkeys(list_defaulted_fields(pod)))  # a new pod is defaulted again
        defined_spec = live.pod_template.spec
        self._defined = index_container_amounts(defined_spec.all_containers)
        defined_names, actual_names = set(defined_spec.resources_by_container), set(pod.spec.resources_by_container)
        self._added_names = actual_names - defined_names
        self._absent_names = defined_names - actual_names
        if self._absent_names and not self._added_names:  # the resource may have only just got the container
            self._absent_names -= {field[0] for field in live.written_fields}
        # An operator that replaces pods in place would have deleted one by now, if they were outdated.
        strategy, is_complete = live.strategy, len(pods) >= (live.replicas or 0)
        is_steady_state = not updated and is_complete and strategy.automatic and strategy.waits_for_termination
        actual, stored = (index_container_amounts(spec.all_containers) for spec in (self._spec, pod.spec))
        self._overrides = {
            field: actual.get(field)
            for field in self._defined.keys() | actual.keys()
            if field[0] in defined_names & actual_names
            and (is_steady_state or field not in live.written_fields)
            and actual.get(field) != self._defined.get(field)
            # The server copies a limit to a request that is unset.
            and (field in self._defined or field[1] == "limits" or actual[field] != stored.get(_get_limit(field)))
        }

    def apply_to(self, pod_set: PodSetWorkload) -> PodSetWorkload:
        """Return `pod_set` with the measured containers, and the measured amounts that it does not change."""
        template = pod_set.pod_template
        spec, amounts = template.spec, index_container_amounts(template.spec.all_containers)
        overrides = {
            field: amount for field, amount in self._overrides.items() if amounts.get(field) == self._defined.get(field)
        }
        names = set(spec.resources_by_container)
        added, added_init = (
            [container for container in containers if container.name in self._added_names - names]
            for containers in (self._spec.containers, self._spec.init_containers)
        )
        # An init container that has the resources of a container follows it, and never outweighs it.
        sizes = [container.resources for container in self._spec.containers if container.name in names]
        added_init = [container for container in added_init if container.is_sidecar or container.resources not in sizes]
        spec = replace(
            spec,
            containers=[*self._list_present(spec.containers), *added],
            init_containers=[*self._list_present(spec.init_containers), *added_init],
            priority_class_name=spec.priority_class_name or self._pod.spec.priority_class_name,
        )
        added_fields = index_container_amounts([*added, *added_init])
        differing_names = {container.name for container in (*added, *added_init)} | {field[0] for field in overrides}
        return replace(
            pod_set,
            template=encode_json(replace(template, spec=set_amounts(spec, overrides))),
            measured_pod=str(self._pod.ref),
            measured_fields=frozenset({*overrides, *added_fields}),
            unexplained_containers=sorted(differing_names | (self._absent_names & names)),
        )

    def _list_present(self, containers: Sequence[Container]) -> list[Container]:
        return [container for container in containers if container.name not in self._absent_names]


def _get_limit(field: ResourceField) -> ResourceField:
    return field[0], "limits", field[2]
