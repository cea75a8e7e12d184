"""The Secret in which Helm records each revision of a release."""

from collections.abc import Iterator

from kubectl_quota.evaluation.manifest_index import ManifestIndex
from kubectl_quota.evaluation.scenario import Hook, ObjectDelta
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.model import kinds
from kubectl_quota.state.namespace_policy import NamespacePolicy

RECORD_ROLE = "Helm's release record"


def list_record_hooks(policy: NamespacePolicy, options: ScenarioOptions, manifests: ManifestIndex) -> Iterator[Hook]:
    """Yield the creation of the record, which Helm writes first, to the namespace of -n."""
    index = policy.index
    has_hooks = any(manifest.object.metadata.annotations.helm_hook for manifest in manifests.namespaced.values())
    is_chart = options.deployed_by_helm or options.manifest_set.from_helm or has_hooks
    if index.name != options.namespace or manifests.detect_action(index) == "sync":
        return
    if not is_chart and not (options.release and manifests.is_installed_by_helm(index)):
        return
    record = kinds.SECRET.build_stub(f"sh.helm.release.v1.{manifests.detect_release_name(index) or 'RELEASE'}")
    creation = ObjectDelta.for_creation(policy, record, RECORD_ROLE)
    record_count = sum(secret.name.rpartition(".v")[0] == record.name for secret in index.list_objects(kinds.SECRET))
    deleted_count = max(0, record_count + 1 - options.history_max) if options.history_max else 0
    # Helm first deletes the records beyond --history-max. The last of them is rarely recounted in time.
    if deleted_count > 1:
        yield Hook("before", ObjectDelta(record, creation.delta * (1 - deleted_count), role=RECORD_ROLE))
    yield Hook("before", creation, stays=not deleted_count, accumulates=not deleted_count)
