"""Why the API server rejects a quota or a LimitRange, and what to change."""

from kubectl_quota.admission.policy_validation import PolicyError, PolicyRule
from kubectl_quota.findings.message import Message
from kubectl_quota.model.quantity import format_quantities
from kubectl_quota.model.source_location import SourceLocation

# The problem and its correction. Positional fields are the error's names, and then its amounts.
_TEMPLATES = {
    PolicyRule.KEY_NAME: ("{resource} is not a valid quota key", "rename or remove {resource}"),
    PolicyRule.WHOLE_NUMBER: ("{resource} counts whole items, and is {0}", "set {resource} to a whole number"),
    PolicyRule.SCOPE_NAME: ('this server has no scope "{0}"', "correct or remove the scope"),
    PolicyRule.SCOPE_KEY: (
        "a quota with scope {0} may not hold {resource}",
        "move {resource} to a quota with no scope",
    ),
    PolicyRule.SCOPE_CONFLICT: ("the scopes {0} and {1} exclude each other", "remove one of them"),
    PolicyRule.OPERATOR: (
        'scope {0} does not take the operator "{1}"',
        "set operator to Exists, or for a class to In, NotIn or DoesNotExist",
    ),
    PolicyRule.VALUES_REQUIRED: ("the operator {1} of scope {0} needs values", "add values"),
    PolicyRule.VALUES_FORBIDDEN: ("the operator {1} of scope {0} takes no values", "remove values"),
    PolicyRule.LABEL_VALUE: (
        "a value of scope {0} is not a valid label value, so the server would store it and then admit no pod",
        "correct the value",
    ),
    PolicyRule.IMMUTABLE_SCOPES: (
        "its scopes cannot be changed",
        "keep the live scopes, or give the quota a new name and delete the old one",
    ),
    PolicyRule.ITEM_TYPE: ('"{0}" is not a limit type', "set type to Container, Pod or PersistentVolumeClaim"),
    PolicyRule.DUPLICATE_TYPE: ("it has two items of type {0}", "merge them"),
    PolicyRule.RESOURCE_NAME: ("{resource} is not a resource of a {0}", "rename or remove {resource}"),
    PolicyRule.POD_DEFAULTS: ("an item of type Pod may not have defaults", "move them to an item of type Container"),
    PolicyRule.STORAGE_BOUND: ("its PersistentVolumeClaim item bounds no storage", "set min.storage or max.storage"),
    PolicyRule.BOUND_ORDER: (
        "its {0} of {2} {resource} is above its {1} of {3}",
        "lower {0}.{resource} or raise {1}.{resource}",
    ),
    PolicyRule.RATIO_BELOW_ONE: ("its maxLimitRequestRatio for {resource} is below 1", "raise the ratio to 1 or more"),
    PolicyRule.RATIO_ABOVE_RANGE: (
        "its maxLimitRequestRatio for {resource} is above max divided by min",
        "lower or remove the ratio",
    ),
    PolicyRule.EQUAL_DEFAULTS: (
        "its default and defaultRequest for {resource} differ, and that resource cannot be overcommitted",
        "make them equal",
    ),
}


class InvalidPolicy(Message, frozen=True):
    policy: str
    error: PolicyError

    def __str__(self) -> str:
        return f"{self.policy} is invalid: {_fill_template(_TEMPLATES[self.error.rule][0], self.error)}."


class PolicyCorrection(Message, frozen=True):
    error: PolicyError
    location: SourceLocation

    def __str__(self) -> str:
        return f"{_fill_template(_TEMPLATES[self.error.rule][1], self.error)} ({self.location})"


def _fill_template(template: str, error: PolicyError) -> str:
    return template.format(*error.names, *format_quantities(error.resource, *error.amounts), resource=error.resource)
