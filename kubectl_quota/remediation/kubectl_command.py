"""Build the kubectl and oc commands of fixes, as argument lists."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from kubectl_quota.findings.fix import Command
from kubectl_quota.findings.messages.fixes import ResourceSetting
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object, ObjectReference, parse_integer
from kubectl_quota.model.pod_types import POD_LEVEL
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.workload import Workload, WorkloadType, encode_json
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import AccessQuery

_HELM_FLAGS = {"--context": "--kube-context", "--kubeconfig": "--kubeconfig", "--server": "--kube-apiserver"}


class KubectlCommandBuilder(msgspec.Struct, frozen=True):
    client: str = "kubectl"
    flags: tuple[str, ...] = ()
    """The user's flags that select the cluster. They include no credential."""
    context: str = ""
    """The kubeconfig context that was read, if it is known."""
    access_results: Mapping[AccessQuery, bool] = {}
    """What the user may patch in that cluster, as far as it has been asked."""

    def for_cluster(self, cache: ObjectCache) -> KubectlCommandBuilder:
        """Return a builder whose commands reach the cluster of `cache`."""
        flags = self.flags
        if cache.offline and cache.context:  # the current context is unrelated to that of a snapshot
            kubeconfig = self._flag_values.get("--kubeconfig")
            flags = (*(["--kubeconfig", kubeconfig] if kubeconfig else []), "--context", cache.context)
        client = "oc" if cache.rest_mapper.openshift else self.client
        return KubectlCommandBuilder(client, flags, cache.context, cache.access_results)

    @property
    def _flag_values(self) -> dict[str, str]:
        return dict(zip(self.flags[::2], self.flags[1::2], strict=True))

    def build_helm_command(self, namespace: str, *arguments: str) -> tuple[Command, ...]:
        """Return a Helm command for the same cluster, or none if Helm lacks a flag that selects it."""
        values = ({"--context": self.context} if self.context else {}) | self._flag_values
        if not values.keys() <= _HELM_FLAGS.keys():
            return ()
        flags = [*(_HELM_FLAGS[name], value) for name, value in values.items()]
        return (Command(("helm", *arguments, "-n", namespace, *flags)),)

    def _build_argv(self, *arguments: str, namespace: str | None) -> tuple[str, ...]:
        return self.client, *arguments, *(["-n", namespace] if namespace else []), *self.flags

    def build_object_command(
        self, verb: str, ref: ObjectReference, namespace: str | None, *flags: str
    ) -> tuple[Command, ...]:
        known = kinds.KNOWN_KINDS.get(ref[:2])
        short_name = known.short_names[0] if known and known.built_in and known.short_names else ref.kind.lower()
        resource = short_name if known and known.built_in else f"{short_name}.{ref.group}".rstrip(".")
        return (Command((*self._build_argv(*verb.split(), resource, ref.name, namespace=namespace), *flags)),)

    def build_patch_command(self, ref: ObjectReference, namespace: str | None, patch: Any) -> tuple[Command, ...]:
        type_flag = "--type=json" if isinstance(patch, list) else "--type=merge"
        return self.build_object_command("patch", ref, namespace, type_flag, "-p", encode_json(patch).decode())

    def build_set_resources_commands(
        self, workload: Workload, namespace: str, settings: Iterable[ResourceSetting]
    ) -> tuple[Command, ...]:
        """Return the commands that apply `settings` to `workload`, or none if `set resources` cannot."""
        pairs: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for container, requirement_type, resource, amount in settings:
            pairs[container][requirement_type].append(f"{resource}={amount}")
        # A Job's template is immutable, and kubectl cannot locate the template of a custom resource.
        is_mutable = workload.type in (WorkloadType.REPLICATED, WorkloadType.CRON_JOB) and workload.template_path
        if not is_mutable or kinds.ROLLOUT.matches_ref(workload.ref) or POD_LEVEL in pairs:
            return ()
        commands: list[Command] = []
        for container, requirements in pairs.items():
            flags = (f"--{requirement_type}={','.join(values)}" for requirement_type, values in requirements.items())
            commands += self.build_object_command("set resources", workload.ref, namespace, "-c", container, *flags)
        return tuple(commands)

    def build_create_command(self, obj: Any, namespace: str | None) -> tuple[Command, ...]:
        return (Command(self._build_argv("create", "-f", "-", namespace=namespace), encode_json(obj).decode()),)

    def build_retry_command(self, obj: Object, namespace: str) -> tuple[Command, ...]:
        """Return a command that changes an annotation of `obj`, which ends the back-off of its controller."""
        annotation = f"kubectl-quota/retry={(parse_integer(obj.metadata.annotations.retry) or 0) + 1}"
        return self.build_object_command("annotate", obj.ref, namespace, annotation, "--overwrite")


def format_json_pointer(path: FieldPath) -> str:
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)


def build_nested_patch(path: FieldPath, value: Any) -> Any:
    return {path[0]: build_nested_patch(path[1:], value)} if path else value
