"""Convert the values of flags without pydantic, whose import takes a quarter of a short run."""

from typing import Any

from typer._coercion import RuntimeParam, build_runtime_param
lazy import msgspec


def use_fast_conversion[P](params: list[P]) -> list[P]:
    """Make each of typer's `params` convert a valid value with msgspec, and return them."""
    param: Any
    for param in params:
        info = param.type_descriptor.parameter_info
        other_constraints = info.gt, info.lt, info.min_length, info.max_length, info.pattern, info.parser
        if all(constraint is None for constraint in other_constraints):
            param._runtime_param = _MsgspecParam(info, param.type_descriptor.validation_annotation)
    return params


class _MsgspecParam(RuntimeParam):
    def _coerce_value(self, value: Any, param: Any, ctx: Any) -> Any:
        """Return `value` as its annotated type. typer's own validator decides, and words, every other case."""
        try:
            converted = msgspec.convert(value, self.annotation, strict=False)
            if (param.min is None or converted >= param.min) and (param.max is None or converted <= param.max):
                return converted
        except msgspec.ValidationError:
            pass
        return build_runtime_param(param.type_descriptor).coerce(value, param, ctx)
