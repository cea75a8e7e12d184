"""The manifests of one namespace, classified by what each object is and by the tool that deploys them."""

from collections.abc import Iterator
from copy import replace
from typing import Any

import msgspec

from kubectl_quota.controllers.pruning import INSTANCE_LABEL, Release, get_sync_options, is_synced_by_argo
from kubectl_quota.controllers.release_phases import Action, HookRun, is_hook, list_hook_runs
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.model import kinds
from kubectl_quota.model.apply_merge import get_mutable_settings, merge_three_way
from kubectl_quota.model.autoscaler import build_autoscaler
from kubectl_quota.model.field_ownership import get_ownership
from kubectl_quota.model.kinds import RestMapper
from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.metadata import Metadata, Object, ObjectReference, decode_quantity
from kubectl_quota.model.pod_types import ClaimSpec, PersistentVolumeClaim, Resources
from kubectl_quota.model.source_location import SourceLocation
from kubectl_quota.model.workload import Workload, build_pod_workload, build_workload, encode_json, is_workload
from kubectl_quota.model.workload_types import Controller
from kubectl_quota.state.managed_by import get_release_name
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.policy_overlay import Manifests


class ManifestIndex:
    def __init__(self, manifests: Manifests, rest_mapper: RestMapper, options: ScenarioOptions) -> None:
        self._options = options
        self.all = {
            manifest.object.ref: _set_apply_mode(manifest, options.server_side)
            for manifest in (*manifests.values(), *_list_resized_claims(options))
        }
        """Includes the cluster-scoped ones, which use no quota but may be policy."""
        self.namespaced = {ref: manifest for ref, manifest in self.all.items() if rest_mapper.get_kind(ref).namespaced}
        self.applied = {ref: manifest for ref, manifest in self.namespaced.items() if not is_hook(manifest.object)}
        self.workloads = {ref: workload for ref in self.namespaced if (workload := _find_workload(self.all[ref]))}
        # By target. A ScaledObject sorts after an HPA, and so replaces one that mirrors it.
        self.autoscalers = {
            autoscaler.target: replace(autoscaler, location=manifest.location)
            for _, manifest in sorted(self.namespaced.items())
            if (autoscaler := build_autoscaler(manifest.object))
        }

    def is_server_side(self, ref: ObjectReference) -> bool | None:
        return self.all[ref].server_side if ref in self.all else None

    def detect_action(self, index: NamespaceIndex) -> Action:
        """Return what the deploy tool does. The live objects identify the tool, since a chart may suit both."""
        live_objects = self._list_live_objects(index)
        if not self._options.deployed_by_helm:
            annotations = [manifest.object.metadata.annotations for manifest in self.namespaced.values()]
            has_argo_hooks = any(item.argo_hook for item in annotations)
            has_waves = any(item.argo_sync_wave for item in annotations) and not self._options.manifest_set.from_helm
            is_written_for_argo = (has_argo_hooks or has_waves) and not self.is_installed_by_helm(index)
            if is_written_for_argo or any(map(is_synced_by_argo, live_objects)):
                return "sync"
        return "upgrade" if live_objects else "install"

    def list_hooks(self, action: Action) -> list[tuple[HookRun, Manifest]]:
        hooks = (manifest for manifest in self.namespaced.values() if is_hook(manifest.object))
        runs = ((run, hook) for hook in hooks for run in list_hook_runs(hook.object, action))
        return sorted(runs, key=lambda entry: entry[0].order)

    def detect_release_name(self, index: NamespaceIndex) -> str:
        """Return --release, or else the release of the live objects, or else the instance label of the manifests."""
        live_names = map(get_release_name, self._list_live_objects(index))
        labels = (manifest.object.metadata.labels.get(INSTANCE_LABEL) for manifest in self.namespaced.values())
        return next(filter(None, (self._options.release, *live_names, *labels)), "")

    def is_installed_by_helm(self, index: NamespaceIndex) -> bool:
        return any(obj.metadata.annotations.helm_release for obj in self._list_live_objects(index))

    def merge_workloads(self, index: NamespaceIndex) -> dict[ObjectReference, Workload]:
        """Return the workloads of the manifests, and the live Rollouts whose `workloadRef` names one of them."""
        rollouts = map(build_workload, index.list_objects(kinds.ROLLOUT))
        workloads = [
            rollout for rollout in rollouts if rollout.workload_ref and rollout.workload_ref.ref in self.workloads
        ]
        workloads += (self._merge_live_settings(workload, index) for workload in self.workloads.values())
        return {workload.ref: index.resolve_workload_ref(workload, self.workloads) for workload in workloads}

    def _merge_live_settings(self, desired: Workload, index: NamespaceIndex) -> Workload:
        """Return `desired` with the settings of its live object that an apply keeps."""
        live, manifest = index.find_object(desired.ref), self.all[desired.ref]
        if not isinstance(live, Controller) or is_hook(desired.object):
            return desired
        ownership = get_ownership(live.metadata, ("spec",), manifest.server_side)
        written = msgspec.json.decode(manifest.json).get("spec", {})
        spec = merge_three_way(written, get_mutable_settings(encode_json(live)), ownership)
        merged: Any = msgspec.json.decode(encode_json({"spec": spec}), type=type(live), dec_hook=decode_quantity)
        obj = msgspec.structs.replace(desired.object, spec=merged.spec)
        return replace(build_workload(obj), location=desired.location)

    def _list_live_objects(self, index: NamespaceIndex) -> list[Object]:
        """Return the live objects of the manifests, and those of --release even if the manifests rename them all."""
        if index.is_new:
            return []
        release = Release(index, self._options.release)
        members = (workload.object for workload in index.workloads if release.has_member(workload.object))
        return [*filter(None, map(index.find_object, self.applied)), *(obj for obj in members if not is_hook(obj))]


def _set_apply_mode(manifest: Manifest, server_side: bool | None) -> Manifest:
    if server_side is None and "ServerSideApply=true" not in get_sync_options(manifest.object):
        return manifest
    return replace(manifest, server_side=server_side is not False)


def _list_resized_claims(options: ScenarioOptions) -> Iterator[Manifest]:
    """Yield a manifest with the size of --storage for each claim in `options.targets`."""
    for ref in filter(kinds.CLAIM.matches_ref, options.targets):
        spec = ClaimSpec(Resources({"storage": options.storage} if options.storage else {}))
        claim = PersistentVolumeClaim(kinds.CLAIM.api_version, ref.kind, Metadata(ref.name), spec)
        yield Manifest(claim, SourceLocation("--storage"), encode_json(claim))


def _find_workload(manifest: Manifest) -> Workload | None:
    obj = manifest.object
    if manifest.decode_error:
        return None
    if kinds.POD.matches_ref(obj.ref):
        return replace(build_pod_workload(obj, manifest.json), location=manifest.location)
    return replace(build_workload(obj), location=manifest.location) if is_workload(obj.ref) else None
