"""The public `action` of each fix."""

from enum import StrEnum


class FixAction(StrEnum):
    """Released: scripts select fixes by these values. docs/fixes.md defines each one."""

    RAISE_QUOTA = "raise the quota"
    LOWER_QUOTA = "lower the quota"
    ADD_QUOTA = "add a quota"
    ADD_DEFAULTS = "add defaults"
    RELAX_LIMIT_RANGE = "relax the limit range"
    CORRECT_POLICY = "correct it"
    APPLY_POLICY_FIRST = "do it in two steps"
    ROLL_BACK = "roll back"
    REDUCE_REPLICAS = "run fewer pods"
    CAP_HPA = "cap the HPA"
    CAP_SCALED_OBJECT = "cap the ScaledObject"
    CHANGE_STRATEGY = "change the strategy"
    SHRINK_POD = "shrink the pod"
    SHRINK_NEIGHBOR = "shrink a neighbor"
    SET_MISSING_RESOURCES = "set what is missing"
    RESIZE_CONTAINER = "resize the container"
    RESIZE_CLAIM = "resize the claim"
    RESIZE_OBJECT = "resize it"
    INSPECT_POD = "find out why"
    RETRY = "retry"
    RETRY_NOW = "retry now"
    SHRINK_RELEASE = "shrink the release"
    DISABLE_NODE_PORTS = "use no node ports"
    LIMIT_HISTORY = "keep less history"
    RECREATE_JOB = "run it again"
    FREE_QUOTA = "free the quota"
    WAIT = "wait"
    USE_EXISTING = "use the existing one"

    @property
    def is_evident_from_command(self) -> bool:
        """Whether a printer may omit the summary of a fix that has commands."""
        return self not in _UNCLEAR_AS_COMMANDS


_UNCLEAR_AS_COMMANDS = {
    FixAction.ROLL_BACK,
    FixAction.ADD_DEFAULTS,
    FixAction.CHANGE_STRATEGY,
    FixAction.RETRY,
    FixAction.FREE_QUOTA,
    FixAction.RECREATE_JOB,
}
