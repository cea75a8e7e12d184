"""Parse the label selector syntax of `kubectl -l`."""

import re

from kubectl_quota.errors import PluginError
from kubectl_quota.model.metadata import LabelSelector, Requirement

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_KEY = rf"(?P<key>(?:{_NAME}/)?{_NAME})"
_VALUE = rf"(?P<values>(?:{_NAME})?)"
_VALUE_LIST = r"\((?P<values>[-A-Za-z0-9_.,\s]*)\)"
_OPERATOR_PATTERNS = (
    ("Exists", _KEY),
    ("DoesNotExist", rf"!\s*{_KEY}"),
    ("In", rf"{_KEY}\s*==?\s*{_VALUE}"),
    ("NotIn", rf"{_KEY}\s*!=\s*{_VALUE}"),
    ("In", rf"{_KEY}\s+in\s*{_VALUE_LIST}"),
    ("NotIn", rf"{_KEY}\s+notin\s*{_VALUE_LIST}"),
    ("Gt", rf"{_KEY}\s*>\s*(?P<values>[0-9]+)"),
    ("Lt", rf"{_KEY}\s*<\s*(?P<values>[0-9]+)"),
)


def parse_label_selector(text: str) -> LabelSelector:
    """Return the selector that `text` spells, such as "tenant=true,tier notin (dev,test)"."""
    clauses = re.split(r",(?![^()]*\))", text)  # a comma inside parentheses separates values
    return LabelSelector(match_expressions=[_parse_requirement(clause.strip()) for clause in clauses])


def _parse_requirement(clause: str) -> Requirement:
    for operator, pattern in _OPERATOR_PATTERNS:
        if match := re.fullmatch(pattern, clause):
            values = match["values"].split(",") if "values" in match.groupdict() else []
            return Requirement(match["key"], operator, [value.strip() for value in values])
    raise PluginError(f"{clause!r} is not a label requirement, such as tenant=true, !legacy or 'tier in (a,b)'")
