"""The user's fields and tolerance as checked JSON, and the request that is made of them."""

import math
import unicodedata
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import Any, TypeAlias

from pydantic import BaseModel, PydanticUserError

from brime_common.display import one_line
from brime_common.errors import InvalidInput

Fields: TypeAlias = Mapping[str, Any] | type[BaseModel]
Tolerance: TypeAlias = Mapping[str, str | float]
Value: TypeAlias = bool | int | float | str | date | None
Spec: TypeAlias = dict[str, Any]  # "type", and perhaps "choices", "description" and limits
Specs: TypeAlias = dict[str, Spec]

MOST_FIELDS = 50
LONGEST_NAME = 80

# What the service is asked to write for each type.
_FORMS = {
    "text": "text",
    "number": "one number",
    "integer": "one whole number",
    "date": "a date as YYYY-MM-DD",
    "boolean": "yes or no",
}
_PYTHON_TYPES = {str: "text", float: "number", int: "integer", date: "date", bool: "boolean"}
NUMBER_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")  # JSON Schema's names


def field_specs(fields: Fields) -> Specs:
    """Each name with its spec, from a dict, a flat Pydantic model, or this function's own output."""
    if isinstance(fields, type) and issubclass(fields, BaseModel):
        fields = _from_model(fields)
    if not isinstance(fields, Mapping) or not fields:
        raise InvalidInput(
            f'fields: give a dict such as {{"ceo": "text"}}, or a Pydantic model class (got {_shown(fields)})'
        )
    if len(fields) > MOST_FIELDS:
        raise InvalidInput(f"fields: at most {MOST_FIELDS} can be asked for (got {len(fields)})")
    for name in fields:
        if not (
            isinstance(name, str) and name.isprintable() and name_key(name) and len(name) <= LONGEST_NAME
        ):
            raise InvalidInput(
                f"fields: a name is text of at most {LONGEST_NAME} characters (got {_shown(name)})"
            )
        if set(name) & set(":：=|[]"):
            raise InvalidInput(f"fields: a name cannot hold a colon, =, | or square brackets (got {name!r})")
    if len({name_key(name) for name in fields}) < len(fields):
        raise InvalidInput(
            f"fields: two names differ only in case or punctuation (got {_shown(list(fields))})"
        )
    return {name: _spec(name, declared) for name, declared in fields.items()}


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """What is left of a name without its case, spacing and punctuation."""
    return "".join(char for char in name.casefold() if unicodedata.category(char)[0] in "LNM")


def instruction(specs: Specs) -> str:
    """The request to append to a question. It starts with a blank line, and is part of no digest."""
    lines = []
    for name, spec in specs.items():
        form = _FORMS.get(spec["type"]) or "one of " + " | ".join(spec["choices"])
        lines.append(f"{name}: <{form}>" + (f" ({spec['description']})" if "description" in spec else ""))
    return (
        "\n\nEnd your answer with one line for each field below, as `name: value [n]`, where [n] cites the "
        "source. Write `unknown` where the sources do not say.\n" + "\n".join(lines)
    )


def checked_tolerance(tolerance: Tolerance | None, fields: Fields | None) -> dict[str, str | float]:
    """Each name with the move to ignore: a share such as "5%", or an amount, which for a date is in days."""
    if tolerance is None:
        return {}
    if not isinstance(tolerance, Mapping):
        raise InvalidInput(
            f'tolerance: give a dict such as {{"funding_usd": "5%"}} (got {_shown(tolerance)})'
        )
    specs = {} if fields is None else field_specs(fields)
    checked: dict[str, str | float] = {}
    for name, given in tolerance.items():
        if name not in specs:
            raise InvalidInput(
                f"tolerance: {_shown(name)} is not among the fields ({', '.join(specs) or 'none'})"
            )
        text = str(given).strip()
        share = text.endswith("%")
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf:
            raise InvalidInput(
                f'tolerance.{name}: give a share such as "5%", or an amount (got {_shown(given)})'
            )
        if specs[name]["type"] not in ("number", "integer") and (share or specs[name]["type"] != "date"):
            raise InvalidInput(f"tolerance.{name}: only a number has a tolerance, or a date, in days")
        checked[name] = text if share else amount
    return checked


def _spec(name: str, declared: object) -> Spec:
    if isinstance(declared, list | tuple):
        declared = {"choices": declared}
    spec = dict(declared) if isinstance(declared, Mapping) else {"type": declared}
    kind = spec.pop("type", "choice" if "choices" in spec else None)
    kind = _PYTHON_TYPES.get(kind, kind) if isinstance(kind, type) else kind
    if kind not in (*_FORMS, "choice"):
        raise InvalidInput(
            f"fields.{name}: the type is {', '.join(_FORMS)} or a list of choices (got {_shown(kind)})"
        )
    checked: Spec = {"type": kind}
    if kind == "choice":
        checked["choices"] = _choices(name, spec.pop("choices", None))
    if description := " ".join(str(spec.pop("description", None) or "").split()):
        checked["description"] = description
    for limit in NUMBER_LIMITS if kind in ("number", "integer") else ():
        if limit in spec:
            checked[limit] = spec.pop(limit)
            if not isinstance(checked[limit], int | float) or not math.isfinite(checked[limit]):
                raise InvalidInput(f"fields.{name}: {limit} is a number (got {_shown(checked[limit])})")
    if spec:
        raise InvalidInput(f"fields.{name}: {_shown(next(iter(spec)))} cannot be checked on a {kind} field")
    return checked


def _choices(name: str, choices: object) -> list[str]:
    if (
        not isinstance(choices, list | tuple)
        or not choices
        or not all(isinstance(choice, str) and choice.strip() and choice.isprintable() for choice in choices)
        or len({choice.casefold() for choice in choices}) < len(choices)
    ):
        raise InvalidInput(f"fields.{name}: choices are a list of different words (got {_shown(choices)})")
    return list(choices)


def _from_model(model: type[BaseModel]) -> Specs:
    try:
        schema = model.model_json_schema(by_alias=False)
    except PydanticUserError as error:
        raise InvalidInput(f"fields: {one_line(error.message, 200)}") from None
    specs = {}
    for name, outer in schema.get("properties", {}).items():
        # None is always allowed, and a Decimal is declared as a number or its text.
        options = [option for option in outer.get("anyOf", [{}]) if option.get("type") != "null"]
        types = [option.get("type") for option in options]
        own = (
            options[0] if len(options) == 1 or types in (["number", "string"], ["integer", "number"]) else {}
        )
        own = options[1] if types == ["integer", "number"] else own
        reference = (own | outer).get("$ref", "").rpartition("/")[2]
        own = schema.get("$defs", {}).get(reference, {}) | own | outer
        kind = own.get("format", own.get("type"))
        spec = {"type": "text" if kind == "string" else kind, "description": outer.get("description")}
        if "enum" in own or "const" in own:
            spec |= {"type": "choice", "choices": own.get("enum") or [own["const"]]}
        limits = (*NUMBER_LIMITS, "multipleOf", "pattern", "minLength", "maxLength")
        specs[name] = spec | {limit: own[limit] for limit in limits if limit in own}
    return specs


def _shown(value: object) -> str:
    return one_line(repr(value), 80)
