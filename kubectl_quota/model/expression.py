"""The JMESPath expressions of a definition, and the manifest field that each one reads."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

lazy import jmespath
lazy from jmespath.functions import Functions
lazy from jmespath.visitor import TreeInterpreter

from kubectl_quota.model.source_location import FieldPath

MAX_EXPRESSION_LENGTH = 1000
_MAX_GROWTH_FACTOR = 4096
_VARIABLES = ("apiVersion", "metadata", "spec", "status", "item", "container", "claim", "computed")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
# Only the first child of these nodes is evaluated against the same value as the node itself.
_CHAINED_NODES = ("subexpression", "index_expression", "pipe", "projection", "filter_projection", "value_projection")

type _Node = Mapping[str, Any]


class Context(NamedTuple):
    variables: Mapping[str, Any]
    paths: Mapping[int, FieldPath]
    """The path in the manifest of each of its maps and lists, by `id`."""

    def bind_variable(self, name: str, value: Any) -> Context:
        return Context({**self.variables, name: value}, self.paths)


def build_context(document: dict[str, Any]) -> Context:
    paths: dict[int, FieldPath] = {}
    pending: list[tuple[FieldPath, Any]] = [((), document)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, dict | list):
            paths[id(value)] = path
            children = value.items() if isinstance(value, dict) else enumerate(value)
            pending += (((*path, key), child) for key, child in children)
    return Context(document, paths)


class Expression:
    def __init__(self, source: object) -> None:
        """Compile `source`: JMESPath text, or a number or boolean. Raise ValueError if it is invalid."""
        if not isinstance(source, str | int | float):
            raise ValueError("expected a JMESPath expression")
        self.source = source if isinstance(source, str) else f"`{str(source).lower()}`"
        if len(self.source) > MAX_EXPRESSION_LENGTH:
            raise ValueError(f"an expression may have at most {MAX_EXPRESSION_LENGTH} characters")
        try:
            self._parsed = jmespath.compile(self.source)
        except ValueError, RecursionError:
            raise ValueError(f"{self.source!r} is not a valid JMESPath expression") from None
        for name in (name for name in _list_variables(self._parsed.parsed) if name not in _VARIABLES):
            raise ValueError(f"unknown variable {name!r}: expected one of {', '.join(_VARIABLES)}")
        for node in self._list_nodes("function_expression"):
            if node["value"] not in Functions.FUNCTION_TABLE:
                raise ValueError(f"unknown function {node['value']!r}")
        if any(node["children"][0]["type"] == "not_expression" for node in self._list_nodes("subexpression")):
            raise ValueError("`!a.b` negates only `a`; write `!(a.b)`")
        # Each of these can multiply the size of a value, so a chain of them takes exponential time.
        factors = [
            len(node["children"]) for kind in ("list", "dict") for node in self._list_nodes(f"multi_select_{kind}")
        ]
        factors += (2 for node in self._list_nodes("function_expression") if node["value"] in ("to_string", "join"))
        if math.prod(factors) > _MAX_GROWTH_FACTOR:
            raise ValueError(f"its lists, maps and strings could grow a value more than {_MAX_GROWTH_FACTOR:,} times")

    @property
    def field_names(self) -> set[str]:
        return {node["value"] for node in self._list_nodes("field")}

    def _list_nodes(self, node_type: str) -> Iterator[_Node]:
        pending: list[Any] = [self._parsed.parsed]
        while pending:
            node = pending.pop()
            pending += (child for child in node["children"] if isinstance(child, dict))
            if node["type"] == node_type:
                yield node

    def compute_value(self, context: Context) -> Any:
        try:
            return self._parsed.search(context.variables)
        except (ValueError, TypeError, ArithmeticError) as error:
            # The message of `error` quotes the value, which may be a secret.
            raise ValueError(f"{self.source} cannot be evaluated ({type(error).__name__})") from None

    def is_true(self, context: Context) -> bool:
        """Test the value in `context`. Unlike in JMESPath an empty map is true: `monitoring: {}` enables a feature."""
        value = self.compute_value(context)
        return value is not None and value is not False and value not in ("", [])

    def locate_field(self, context: Context) -> FieldPath | None:
        """Return the field that gives the value, or that would if it were set. None if the value is computed."""
        return context.paths.get(id(self.compute_value(context))) or _locate_node(self._parsed.parsed, context)


def _list_variables(node: _Node) -> Iterator[str]:
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] not in ("expref", "slice"):
        for child in node["children"][: 1 if node["type"] in _CHAINED_NODES else None]:
            yield from _list_variables(child)


def _locate_node(node: _Node, context: Context) -> FieldPath | None:
    """Return the path of a chain of fields. Of `a || b` it takes the first that is set, and of `a && b` the last."""
    children = node["children"]
    if node["type"] == "or_expression":
        left, right = (TreeInterpreter().visit(child, context.variables) for child in children)
        is_right_set = right is not None and children[1]["type"] != "literal"
        return _locate_node(children[is_right_set and (left is None or left is False)], context)
    if node["type"] == "and_expression":
        return _locate_node(children[1], context)
    if node["type"] != "subexpression" or any(child["type"] != "field" for child in children):
        return None
    variable, *keys = (child["value"] for child in children)
    root = context.paths.get(id(context.variables.get(variable)))
    return root and (*root, *keys)


class Text:
    """A string in which each `{expression}` is replaced with its value."""

    def __init__(self, source: object) -> None:
        if not isinstance(source, str):
            raise ValueError("expected a string")
        self._source = source
        self._expressions = {text: Expression(text) for text in _PLACEHOLDER.findall(source)}

    @property
    def field_names(self) -> set[str]:
        return {*expression.field_names for expression in self._expressions.values()}

    def render_text(self, context: Context) -> str:
        def render_placeholder(match: re.Match[str]) -> str:
            value = self._expressions[match[1]].compute_value(context)
            return str(value) if isinstance(value, str | int) else ""

        return _PLACEHOLDER.sub(render_placeholder, self._source)
