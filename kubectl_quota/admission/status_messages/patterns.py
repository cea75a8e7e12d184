"""One pattern for each rejection message of a server. `pattern_compiler` defines the notation."""

from enum import Enum, auto
from typing import NamedTuple

NOT_QUOTA = "not-quota"


class ExternalCause(Enum):
    """A cause of failure other than a ResourceQuota or LimitRange."""

    UNSCHEDULABLE = auto()
    OOM_KILLED = auto()
    EVICTED = auto()
    POD_SECURITY = auto()
    SECURITY_CONSTRAINT = auto()
    RBAC = auto()
    ADMISSION_POLICY = auto()
    WEBHOOK_FAILURE = auto()
    CLOUD_QUOTA = auto()
    DISK_QUOTA = auto()
    KUEUE_WAITING = auto()
    KUEUE_INADMISSIBLE = auto()
    VOLCANO = auto()
    RANCHER = auto()
    CAPSULE = auto()
    REGISTRY_RATE_LIMIT = auto()
    PRIORITY_CLASS = auto()
    RUNTIME_CLASS = auto()
    SERVICE_ACCOUNT = auto()
    NAMESPACE_TERMINATING = auto()
    NAMESPACE_NOT_FOUND = auto()
    VOLUME_EXPANSION = auto()
    INVALID_SCOPE_SELECTOR = auto()
    WRITE_CONFLICT = auto()


class MessagePattern(NamedTuple):
    """A template may capture `quota`, `namespace`, `quantities`, `missing`, `resources` and their amounts."""

    cause: str
    template: str  # starts with plain words, by which it is found
    prefix: str = ""  # optional text before those words
    kind: str = "ResourceQuota"
    item_type: str = ""  # what it bounds, unless the template captures that
    external_cause: ExternalCause | None = None
    is_multiline: bool = False


_BOUND = (
    r"{\s} {resources:key} usage per {item_type:item_type}( is {limited:amount}"
    "(, but (request|limit) is {requested:amount}|. no (request|limit) is specified)?)?"
)
_INVALID = " {quote}{quota:quoted}{quote} is invalid: {rest}"
_FRACTION = r"{(?<!\d)\d++/\d++\s*+|}"
_CONFLICT = (
    " {quote}{quota:quoted}{quote}(: the object has been modified"
    "(; please apply your changes to the latest version and try again)?)?"
)

QUOTA_PATTERNS = [
    MessagePattern("exceeded-quota", "exceeded quota: {named}({quantities:quantities}|{if_named}{end})"),
    MessagePattern(
        "exceeded-quota",
        "exceeded hierarchical quota in namespace {quote}{namespace:quoted}{quote}: "
        "{quote}{quota:quoted}{quote}{quantities:quantities}?",
        kind="HierarchicalResourceQuota",
    ),
    MessagePattern("must-specify", "failed quota: {named} :? must specify( {missing:missing})?"),
    MessagePattern("limitrange-min", "minimum" + _BOUND),
    MessagePattern("limitrange-max", "maximum" + _BOUND),
    MessagePattern(
        "limitrange-max",
        "requested usage of {resources:key} exceeds the maximum limit per {key} "
        r"{\(}{requested:amount} > {limited:amount}{\)}",
    ),
    MessagePattern(
        "limitrange-ratio",
        "max limit to request ratio per {item_type:item_type}( is {limited:amount}(, but (provided ratio is "
        "{requested:amount}|no (request|limit) is specified( or (request|limit) is 0)?))?)?",
        prefix="{resources:compute} ",
    ),
    MessagePattern(
        "request-above-limit",
        r"must be less than or equal to {resources:compute} limit{\b}( of {limited:amount})?",
        prefix="{path}?(invalid value: {quote}{requested:amount}{quote}: )?",
    ),
    MessagePattern(
        "request-above-limit",
        "must be greater than or equal to aggregate container (requests|limits) of {requested:amount}",
        prefix="{pod_resource}{resources:key}]: invalid value: {quote}{limited:amount}{quote}: ",
        item_type="Pod",
    ),
    MessagePattern(
        "request-above-limit",
        "must be less than or equal to pod limits of {limited:amount}",
        prefix="{pod_resource}{resources:key}].limits: invalid value: {quote}{requested:amount}{quote}: ",
        item_type="Pod",
    ),
    MessagePattern("invalid-policy", "resourcequota" + _INVALID, is_multiline=True),
    MessagePattern("invalid-policy", "limitrange" + _INVALID, kind="LimitRange", is_multiline=True),
    MessagePattern(
        "quota-status-unknown", "status unknown for quota(: {quota:word}(, resources: {resources:words})?)?"
    ),
    MessagePattern("quota-status-unknown", "quota.openshift.io/clusterresourcequota: caches not synchronized"),
    MessagePattern("quota-conflict", "operation cannot be fulfilled on resourcequotas" + _CONFLICT),
    MessagePattern(
        "quota-conflict",
        "operation cannot be fulfilled on clusterresourcequotas(.quota.openshift.io)?" + _CONFLICT,
        kind="ClusterResourceQuota",
    ),
    MessagePattern("quota-conflict", "resource quota evaluat(ion|es) time(d)? out"),
    MessagePattern("scope-needs-quota", "insufficient quota to match these scopes(: {scopes})?"),
    MessagePattern("scope-needs-quota", "insufficient quota to consume(: {resources:words})?"),
    # Older servers.
    MessagePattern(
        "exceeded-quota",
        "quota is {limited:amount}, current usage is {used:amount}, requesting {requested:amount}",
        prefix="{resources:compute} ",
    ),
    MessagePattern("must-specify", "is limited by quota, must make explicit request", prefix="{resources:compute} "),
    MessagePattern(
        "request-above-limit",
        r"must be greater than or equal to {resources:compute} request{\b}",
        prefix="{path}?(invalid value: {quote}{limited:amount}{quote}: )?",
    ),
]

# Truncated, retyped or generic. Other systems use such words too, so they do not count inside an external message.
FRAGMENT_PATTERNS = [
    MessagePattern(
        "invalid-resources",
        r".resources(.(requests|limits)({\[}{resources:key}])?)?: (((required|unsupported) value|forbidden){rest}"
        "|invalid value: {value}: (must be (equal|a|greater than or equal to 0)|{amount} is not|doesn't)"
        r"{[^,\]\n]*+})",
        prefix=r"{(?<![\w.])spec[\w.\[\]]*+}",
    ),
    MessagePattern("exceeded-quota", "exceeded quota{(?<=forbidden: exceeded quota)}(: {quota:word})?"),
    MessagePattern("must-specify", r"failed quota{(?<=forbidden: failed quota)}(: {quota:word})?"),
    MessagePattern("must-specify", r"must specify {(?=limits\.|requests\.)}{missing:missing}"),
    MessagePattern("limitrange-min", "must not specify less than {limited:amount} for {resources:compute}"),
    MessagePattern("limitrange-max", "must not specify more than {limited:amount} for {resources:compute}"),
]

_EXTERNAL_TEMPLATES = {
    ExternalCause.UNSCHEDULABLE: [
        "nodes are available",
        "no nodes available to schedule pods",
        "pod didn't trigger scale-up",
    ],
    ExternalCause.OOM_KILLED: ["oomkilled"],
    ExternalCause.EVICTED: ["the node was low on resource", "ephemeral local storage usage exceeds"],
    ExternalCause.POD_SECURITY: ["violates podsecurity", "would violate podsecurity"],
    ExternalCause.SECURITY_CONSTRAINT: [
        "unable to validate against any (security context constraint|pod security policy)"
    ],
    ExternalCause.RBAC: [
        "user {quote}{user}{quote} cannot {label}( resource {quote}{quoted}{quote} in api group {quote}"
        "({quoted}{quote})? in the namespace {quote}{namespace:quoted}{quote})?"
    ],
    ExternalCause.CAPSULE: [
        "admission webhook {quote}{quoted}{quote} denied the request: {capsule_quota}",
        "resource exceeds globalresourcequota",
        "cannot exceed namespace quota",
    ],
    ExternalCause.ADMISSION_POLICY: [
        "admission webhook {quote}{quoted}{quote} denied the request(: )?",
        "validatingadmissionpolicy {quote}{quoted}{quote} with binding {quote}{quoted}{quote} denied",
    ],
    ExternalCause.WEBHOOK_FAILURE: ["failed calling webhook"],
    ExternalCause.CLOUD_QUOTA: [
        "gce quota exceeded",
        "quota exceeded for",
        "quota {quote}{quoted}{quote} exceeded",
        "operation could not be completed as it results in exceeding",
        "operation results in exceeding quota limits",
        "quotaexceeded",
        "quota_exceeded",
        "vcpulimitexceeded",
        "you have requested more vcpu capacity",
    ],
    ExternalCause.DISK_QUOTA: ["disk quota exceeded"],
    ExternalCause.KUEUE_INADMISSIBLE: [
        "couldn't assign flavors to pod set {key}: {(?!insufficient unused)}",
        "insufficient quota for {key} in flavor",
        "localqueue {key} (doesn't exist|is inactive)",
        "clusterqueue {key} (doesn't exist|is inactive)",
    ],
    ExternalCause.KUEUE_WAITING: ["insufficient unused quota for {key} in flavor"],
    ExternalCause.VOLCANO: [
        "queue resource quota insufficient",
        "tasks in gang unschedulable",
        "pod group is not ready",
    ],
    ExternalCause.RANCHER: ["exceeds project limit", "exceeds resourcequota on fields"],
    ExternalCause.REGISTRY_RATE_LIMIT: ["toomanyrequests: ", "pull rate limit"],
    ExternalCause.PRIORITY_CLASS: ["no priorityclass with name {key} was found", "the integer value of priority"],
    ExternalCause.RUNTIME_CLASS: ["pod rejected: (runtimeclass|pod overhead|pod's overhead)"],
    ExternalCause.SERVICE_ACCOUNT: ["error looking up service account( {namespace:label}/)?"],
    ExternalCause.NAMESPACE_TERMINATING: [
        "unable to create new content in namespace {namespace:key} because it is being terminated"
    ],
    ExternalCause.NAMESPACE_NOT_FOUND: ["namespaces {quote}{namespace:quoted}{quote} not found"],
    ExternalCause.VOLUME_EXPANSION: ["only dynamically provisioned pvc can be resized"],
    ExternalCause.INVALID_SCOPE_SELECTOR: ["error matching scopes of quota {quota:word}"],
    ExternalCause.WRITE_CONFLICT: ["operation cannot be fulfilled on {key} {quote}{quoted}{quote}"],
}
EXTERNAL_PATTERNS = [
    MessagePattern(
        NOT_QUOTA,
        template + "{rest}",
        prefix=_FRACTION if cause in (ExternalCause.UNSCHEDULABLE, ExternalCause.VOLCANO) else "",
        external_cause=cause,
        is_multiline=cause == ExternalCause.ADMISSION_POLICY,
    )
    for cause, templates in _EXTERNAL_TEMPLATES.items()
    for template in templates
]
