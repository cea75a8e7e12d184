"""Why a workload's rollout is halted, or cannot be modelled."""

from kubectl_quota.findings.message import Message
from kubectl_quota.model.workload import RolloutHalt, UnmodelledFeature, Workload

_HALT_PREDICATES = {RolloutHalt.ABORTED: "was aborted", RolloutHalt.PAUSED: "is paused"}
_UNMODELLED_PREDICATES = {
    UnmodelledFeature.CUSTOM_STRATEGY: "has a Custom strategy, whose pods cannot be predicted",
    UnmodelledFeature.EXPERIMENT_STEP: "has an experiment step, whose pods are not counted",
    UnmodelledFeature.ANALYSIS: "runs an analysis, whose Jobs, if it has any, are not counted",
    UnmodelledFeature.TEST_DEPLOYMENT: "has test: true, so it keeps no pods between rollouts, which is not modelled",
    UnmodelledFeature.NO_CONFIG_TRIGGER: "has no ConfigChange trigger, so it is unknown when it rolls out",
    UnmodelledFeature.PARALLEL_BUILDS: "has runPolicy: Parallel, so any number of builds can run at once",
    UnmodelledFeature.MISSING_WORKLOAD_REF: "takes its pods from {ref}, which was not found",
}


class HaltPredicate(Message, frozen=True):
    halt: RolloutHalt

    def __str__(self) -> str:
        return _HALT_PREDICATES[self.halt]


class UnmodelledClause(Message, frozen=True):
    workload: Workload
    feature: UnmodelledFeature

    def __str__(self) -> str:
        reference = self.workload.workload_ref
        return f"{self.workload.ref} {_UNMODELLED_PREDICATES[self.feature].format(ref=reference and reference.ref)}"
