"""The order in which Helm and Argo CD apply a release: hooks, weights and sync waves."""

from typing import Literal, NamedTuple, get_args

from kubectl_quota.model.core_types import Namespace
from kubectl_quota.model.metadata import Annotations, Object, parse_integer

type Action = Literal["install", "upgrade", "sync"]
type When = Literal["before", "apply", "after", "on-demand"]
"""Before, during or after the apply, or only on a rollback or a delete."""
STEPS: tuple[When, ...] = get_args(When.__value__)

_ANY_ACTION: tuple[Action, ...] = ("install", "upgrade", "sync")
# When each hook runs, and under which actions. Argo CD runs Helm's install and upgrade hooks on every sync.
_HOOKS: dict[str, tuple[When, tuple[Action, ...]]] = {
    "pre-install": ("before", ("install", "sync")),
    "pre-upgrade": ("before", ("upgrade", "sync")),
    "post-install": ("after", ("install", "sync")),
    "post-upgrade": ("after", ("upgrade", "sync")),
    "pre-rollback": ("on-demand", _ANY_ACTION),
    "post-rollback": ("on-demand", _ANY_ACTION),
    "pre-delete": ("on-demand", _ANY_ACTION),
    "post-delete": ("on-demand", _ANY_ACTION),
    "PreSync": ("before", _ANY_ACTION),
    "Sync": ("apply", _ANY_ACTION),
    "PostSync": ("after", _ANY_ACTION),
    "SyncFail": ("on-demand", _ANY_ACTION),
    "PreDelete": ("on-demand", _ANY_ACTION),
    "PostDelete": ("on-demand", _ANY_ACTION),
}


class Order(NamedTuple):
    """The position of a phase within its step."""

    weight: int = 0
    """A Helm hook weight or an Argo CD sync wave."""
    hook_name: str = ""
    """Helm runs hooks of equal weight one at a time, by name. Argo CD starts a whole wave at once."""


FIRST = Order(-(2**63))


class HookRun(NamedTuple):
    when: When
    order: Order
    name: str
    stays: bool
    """It is not deleted once its step has succeeded."""


def get_known_annotations(obj: Object) -> Annotations:
    """Return the annotations of `obj` as a struct. A Namespace keeps all of its own, in a dict."""
    return Annotations() if isinstance(obj, Namespace) else obj.metadata.annotations


def is_hook(obj: Object) -> bool:
    annotations = get_known_annotations(obj)
    return bool(annotations.argo_hook or annotations.helm_hook)


def list_hook_runs(hook: Object, action: Action) -> list[HookRun]:
    """Return the runs of `hook` under `action`. Each tool prefers its own annotations, and test hooks never run."""
    annotations = hook.metadata.annotations
    helm_names, helm_weight = annotations.helm_hook.lower(), annotations.helm_hook_weight
    if action == "sync":
        names, weight, hook_name = annotations.argo_hook or helm_names, annotations.argo_sync_wave or helm_weight, ""
    else:
        names, weight, hook_name = helm_names or annotations.argo_hook, helm_weight, hook.name
    delete_policy = annotations.argo_hook_delete_policy + annotations.helm_hook_delete_policy
    stays = "hooksucceeded" not in delete_policy.replace("-", "").lower()
    known_names = (name for name in map(str.strip, names.split(",")) if name in _HOOKS)
    steps = {_HOOKS[name][0]: name for name in known_names if action in _HOOKS[name][1]}
    if len(steps) > 1:
        steps.pop("on-demand", None)  # its other run is evaluated, and more strictly
    return [HookRun(when, Order(parse_integer(weight) or 0, hook_name), name, stays) for when, name in steps.items()]


def get_sync_wave(obj: Object, action: Action) -> int:
    return (parse_integer(get_known_annotations(obj).argo_sync_wave) or 0) if action == "sync" else 0


def get_apply_order(obj: Object, action: Action) -> tuple[int, Order] | None:
    """Return a sort key for when `obj` is first created, or None for a hook that `action` does not run."""
    if not is_hook(obj):
        return STEPS.index("apply"), Order(get_sync_wave(obj, action))
    runs = (run for run in list_hook_runs(obj, action) if run.when != "on-demand")
    return min(((STEPS.index(run.when), run.order) for run in runs), default=None)
