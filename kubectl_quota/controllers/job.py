"""The quota that the runs of a Job, CronJob, Build or BuildConfig require."""

from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import msgspec

from kubectl_quota.admission.quota_evaluators import compute_count_usage, compute_finished_pod_usage
from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.model import kinds
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.model.workload_types import CronJob

if TYPE_CHECKING:
    from kubectl_quota.controllers.workload_demand import WorkloadDemand


class JobDemand(msgspec.Struct, frozen=True, eq=False, dict=True):
    demand: WorkloadDemand

    def compute_run_usage(self, parallelism: int) -> ResourceVector:
        """Return the peak usage of one run with `parallelism` pods at a time."""
        demand, workload = self.demand, self.demand.state.workload
        new_kinds = () if demand.state.updated_pods else workload.dependent_kinds
        usage = demand.compute_requested_usage(parallelism)
        usage += self.finished_pod_usage * max(0, workload.completions - parallelism)
        usage += sum_vectors(demand.policy.to_vector(compute_count_usage(kind)) for kind in new_kinds)
        return usage.add_multiple(demand.revision_usage, workload.type == WorkloadType.CRON_JOB)

    @cached_property
    def usage_delta(self) -> ResourceVector:
        """The usage that a run adds to the current usage."""
        state = self.demand.state
        if not state.workload.is_batch or not state.replicas:
            return ResourceVector()
        return (self.compute_run_usage(state.replicas) - self.demand.current_usage).drop_non_positive()

    @property
    def concurrent_run_count(self) -> int:
        """The most runs of a CronJob that have been unfinished at one time, if its policy lets them overlap."""
        state = self.demand.state
        cron_job = state.workload.object
        if not isinstance(cron_job, CronJob) or cron_job.spec.concurrency_policy != "Allow":
            return 1
        events = []
        for job in self.demand.policy.index.list_children(state.ref, kinds.JOB):
            start, end = job.creation_time, job.status.completion_time
            if start and (end or not job.finished):
                events += [(start, 1), *([(end, -1)] if end else [])]
        return max([1, *accumulate(change for _, change in sorted(events))])

    @cached_property
    def finished_pod_usage(self) -> ResourceVector:
        """A finished pod still counts as an object."""
        return self.demand.policy.to_vector(compute_finished_pod_usage(self.demand.admission.usage))

    @property
    def history_usage(self) -> ResourceVector:
        """The finished runs that it will retain beyond today's, plus the next run."""
        state = self.demand.state
        run_count = max(0, state.workload.history_limit - len(state.revisions)) + 1
        return self.demand.revision_usage.add_multiple(self.finished_pod_usage, state.workload.completions) * run_count
