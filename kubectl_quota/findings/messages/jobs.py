"""Jobs and CronJobs."""

from collections.abc import Sequence

from kubectl_quota.findings.message import ObjectMessage
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.model.metadata import ObjectReference


class JobExceedsQuota(ObjectMessage, frozen=True):
    is_single_pod: bool

    def __str__(self) -> str:
        action = "create its pod" if self.is_single_pod else "complete a run"
        return f"{self.target} cannot {action}: it would exceed the quota."


class JobRacesWorkloads(ObjectMessage, frozen=True):
    is_admitted_first: bool

    def __str__(self) -> str:
        if self.is_admitted_first:
            return f"{self.target} runs only if its pods are admitted before the other workloads have grown."
        return f"{self.target} cannot create its pod: the other workloads take the quota first."


class JobThrottled(ObjectMessage, frozen=True):
    fitting_count: int
    parallelism: int

    def __str__(self) -> str:
        return f"{self.target} finishes, but with only {self.fitting_count} of its {self.parallelism} pods at a time."


class JobsCompete(ObjectMessage, frozen=True):
    others: Sequence[ObjectReference]

    def __str__(self) -> str:
        return f"{self.target} can run, but not at the same time as {join_items(self.others)}."


class JobHistoryFillsQuota(ObjectMessage, frozen=True):
    history_limit: int

    def __str__(self) -> str:
        runs = format_count(self.history_limit, "finished run")
        return f"{self.target} keeps {runs}, which will fill the quota and stop the next run."


class RunsOverlap(ObjectMessage, frozen=True):
    run_count: int

    def __str__(self) -> str:
        return f"{self.target} has had {self.run_count} runs at once, and only some of those would get their pods."
