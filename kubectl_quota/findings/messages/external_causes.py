"""Failures that no ResourceQuota or LimitRange causes, each with its next step."""

from kubectl_quota.admission.status_messages.patterns import ExternalCause
from kubectl_quota.findings.message import Message, ObjectMessage
from kubectl_quota.model.metadata import ObjectReference

_NEXT_STEPS = {
    ExternalCause.UNSCHEDULABLE: (
        "The pod was admitted but no node can take it: compare its requests, selectors and tolerations "
        "with `kubectl describe nodes`."
    ),
    ExternalCause.OOM_KILLED: (
        "A container used more memory than its own limit or its node allows: raise the limit, or use less."
    ),
    ExternalCause.EVICTED: (
        "The kubelet evicted a running pod: request what it really uses, or free that resource on the node."
    ),
    ExternalCause.POD_SECURITY: (
        "Pod Security admission objects to the pod: set the securityContext fields that the message lists."
    ),
    ExternalCause.SECURITY_CONSTRAINT: (
        "No security context constraint or pod security policy allows the pod: change its securityContext, "
        "or ask for its service account to be granted one."
    ),
    ExternalCause.RBAC: "RBAC denies this user the request: check with `kubectl auth can-i`, and ask for a role.",
    ExternalCause.ADMISSION_POLICY: (
        "An admission policy refused it: change what the message names, or ask the policy's owner."
    ),
    ExternalCause.WEBHOOK_FAILURE: "An admission webhook did not answer: check the pods and the service behind it.",
    ExternalCause.CLOUD_QUOTA: (
        "This is a limit of the cloud account or another service, not of the namespace: raise it with the "
        "provider, or use less there."
    ),
    ExternalCause.DISK_QUOTA: "A file system or the node's keyring is full: free space there, or enlarge the volume.",
    ExternalCause.KUEUE_WAITING: (
        "Kueue holds the workload until its ClusterQueue has unused quota: wait, or request less. "
        "`kubectl describe localqueue` shows what the queue uses."
    ),
    ExternalCause.KUEUE_INADMISSIBLE: (
        "Kueue cannot admit the workload to its queue as that is configured, so waiting does not help: change the "
        "request that the message names, or ask the admin to change the ClusterQueue or LocalQueue."
    ),
    ExternalCause.VOLCANO: (
        "Volcano holds the pods until its Queue and the nodes can take all of minAvailable: compare the job's "
        "requests with `capability` and `allocated` in `kubectl describe queues.scheduling.volcano.sh`."
    ),
    ExternalCause.RANCHER: (
        "Rancher limits the sum of the namespace quotas in a project: lower another namespace's quota, or ask the "
        "project's owner to raise the project limit."
    ),
    ExternalCause.CAPSULE: (
        "Capsule limits the tenant across all its namespaces: free that resource in any of them, or ask the admin "
        "to raise the limit of the Tenant or GlobalResourceQuota."
    ),
    ExternalCause.REGISTRY_RATE_LIMIT: (
        "The image registry is limiting pulls: pull with credentials, or from a mirror."
    ),
    ExternalCause.PRIORITY_CLASS: (
        "The pod's priority matches no PriorityClass: name one from `kubectl get priorityclasses`, and leave "
        "`priority` unset."
    ),
    ExternalCause.RUNTIME_CLASS: (
        "The pod matches no RuntimeClass: name one from `kubectl get runtimeclasses`, and leave `overhead` unset."
    ),
    ExternalCause.SERVICE_ACCOUNT: (
        "The pod's ServiceAccount does not exist: create it, or correct `serviceAccountName`."
    ),
    ExternalCause.NAMESPACE_TERMINATING: (
        "The namespace is being deleted: wait until it is gone and create it again, or use another."
    ),
    ExternalCause.NAMESPACE_NOT_FOUND: "The namespace does not exist: create it, or correct its name.",
    ExternalCause.VOLUME_EXPANSION: (
        "The claim's StorageClass cannot expand volumes: set `allowVolumeExpansion`, or move to a new claim."
    ),
    ExternalCause.INVALID_SCOPE_SELECTOR: (
        "Nothing is short, but the quota's scopeSelector holds an invalid value: have it corrected."
    ),
    ExternalCause.WRITE_CONFLICT: "Two writers changed the same object at once: read it again and retry.",
    None: "Correct what the message names.",
}


class NextStep(Message, frozen=True):
    cause: ExternalCause | None

    def __str__(self) -> str:
        return _NEXT_STEPS[self.cause]


class NoPolicyCause(Message, frozen=True):
    next_step: NextStep | None = None

    def __str__(self) -> str:
        return f"No ResourceQuota or LimitRange is the cause. {self.next_step or ''}".rstrip()


class ServerText(Message, frozen=True):
    """A quotation of the server."""

    text: str

    def __str__(self) -> str:
        return self.text


class PodCreationFailed(ObjectMessage, frozen=True):
    server_text: str

    def __str__(self) -> str:
        return f"{self.target} cannot create its pods: {self.server_text.rstrip('.')}."


class UnschedulablePod(ObjectMessage, frozen=True):
    pod: ObjectReference
    scheduler_text: str | None
    cause: ExternalCause | None

    def __str__(self) -> str:
        subject = "It" if self.target.ref == self.pod else self.target
        reason = (self.scheduler_text or "it is unschedulable").rstrip(".")
        next_step = "Compare its requests, selectors and tolerations with the nodes."
        if self.cause == ExternalCause.VOLCANO:
            next_step = _NEXT_STEPS[self.cause]
        return f"{subject} passed the quota, but the scheduler finds no node for {self.pod}: {reason}. {next_step}"


class QueuedByKueue(ObjectMessage, frozen=True):
    queue: ObjectReference

    def __str__(self) -> str:
        return f"{self.target} waits for Kueue to admit it from {self.queue}. No ResourceQuota is the cause."


class DescribeQueue(Message, frozen=True):
    def __str__(self) -> str:
        return "see what Kueue reports"
