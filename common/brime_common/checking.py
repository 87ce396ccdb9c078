"""Checks a user's input against a type."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from brime_common.display import one_line
from brime_common.errors import InvalidInput

T = TypeVar("T")


def checked(schema: type[T], value: object) -> T:
    """Validate a user's input, or raise `InvalidInput` that names each bad field."""
    try:
        return cast(T, _adapter(cast(type, schema)).validate_python(value))
    except ValidationError as error:
        raise InvalidInput("; ".join(_explain(problem) for problem in error.errors()[:5])) from None


@cache
def _adapter(schema: type) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def _explain(problem: Mapping[str, Any]) -> str:
    field = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"{field}: unknown option"
    cause = problem["msg"].removeprefix("Value error, ")
    if not field:
        return str(cause)
    got = "" if problem["type"] == "missing" else f" (got {one_line(repr(problem['input']), 80)})"
    return f"{field}: {cause}{got}"
