"""The ControllerRevisions in which a StatefulSet or a DaemonSet keeps its earlier pod templates."""

import msgspec

from kubectl_quota.model.metadata import EMPTY, Object, Struct
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import REVISION_HASH_LABEL, encode_json
from kubectl_quota.model.workload_types import ControllerRevision


class RevisionSpec(Struct, frozen=True):
    template: msgspec.Raw = EMPTY
    is_partial: bool = False
    """A snapshot dropped some fields of `template`."""


class RevisionData(Struct, frozen=True):
    spec: RevisionSpec | None = None


def find_revision_spec(revision: ControllerRevision) -> RevisionSpec | None:
    """Return the template of `revision`. None if it has none, as in snapshot format 1 or that of an operator."""
    try:
        spec = msgspec.json.decode(revision.data, type=RevisionData).spec
        template = spec and msgspec.json.decode(spec.template, type=dict[str, msgspec.Raw])
    except msgspec.DecodeError:
        return None
    if not spec or not template:
        return None
    template.pop("$patch", None)
    return RevisionSpec(msgspec.Raw(encode_json(template)), spec.is_partial)


def is_pod_of_revision(pod: Pod, revision: Object) -> bool:
    """Return whether `pod` was created from `revision`, which is a ReplicaSet or a ControllerRevision."""
    revision_hash = pod.metadata.labels.get(REVISION_HASH_LABEL)  # a StatefulSet writes the revision's whole name
    return pod.owner == revision.ref or bool(revision_hash and revision.name.endswith(revision_hash))
