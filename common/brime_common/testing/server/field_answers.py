"""Reads a request for fields at the end of a question, and answers it in a layout that changes daily."""

import json
import re
from collections.abc import Mapping
from datetime import date
from random import Random

from ..facts import Value

_FIELD = re.compile(r"([^:\n]+): <([^\n]+?)>(?: \(.*\))?")
_TYPES = {"whole": "integer", "number": "number", "date": "date", "yes or no": "boolean"}
LAYOUTS = ("lines", "bold", "bullets", "numbered", "rows", "columns", "json")


def split_request(query: str) -> tuple[str, dict[str, str | list[str]]]:
    """The question, and the type or the choices of each field that it asks for."""
    question, _, request = query.rpartition("\n\n")
    intro, *lines = request.split("\n")
    found = [field for line in lines if (field := _FIELD.fullmatch(line))]
    if "name: value" not in intro or not found:
        return query, {}
    return question, {field[1]: _kind(field[2]) for field in found}


def block(values: Mapping[str, Value | None], cited: Mapping[str, int], dice: Random) -> str:
    layout = dice.choice(LAYOUTS)
    if layout == "json":
        members = {name: {"value": value, "sources": [cited[name]]} for name, value in values.items()}
        return f"```json\n{json.dumps(members, indent=2, default=str, ensure_ascii=False)}\n```"
    style = dice.choice([None, str.title, str.upper, str.capitalize])
    rows = [
        (
            style(name.replace("_", " ")) if style else name,
            "unknown" if value is None else spelled(value, dice, money=_symbol(name)),
            "" if value is None else f"[{cited[name]}]",
        )
        for name, value in values.items()
    ]
    if layout == "rows":
        return table(["Field", "Value", "Source"], *rows)
    if layout == "columns":
        return table([label for label, _, _ in rows], [f"{value} {marker}" for _, value, marker in rows])
    form = {"lines": "{}:", "bold": "**{}:**", "bullets": "- **{}**:", "numbered": "{at}. {}:"}[layout]
    return "\n".join(
        f"{form.format(label, at=at)} {value} {marker}  " for at, (label, value, marker) in enumerate(rows, 1)
    )


def spelled(value: Value, dice: Random, money: str = "") -> str:
    """One of the ways to write a value. All of them are exact."""
    if isinstance(value, bool):
        return dice.choice(["yes", "Yes", "true"] if value else ["no", "No", "false"])
    if isinstance(value, date):
        day, month, year = value.day, f"{value:%B}", value.year
        return dice.choice([str(value), f"{month} {day}, {year}", f"{day} {month} {year}"])
    if isinstance(value, str):
        return value
    if value < 10**6:
        return dice.choice([f"{value:,}", str(value)])
    word, short, size = ("billion", "bn", 10**9) if value >= 10**9 else ("million", "M", 10**6)
    return money + dice.choice([f"{value / size:g} {word}", f"{value / size:g}{short}", f"{value:,}"])


def table(header: list[str], *rows: list[str] | tuple[str, ...]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _kind(form: str) -> str | list[str]:
    if form.startswith("one of "):
        return form.removeprefix("one of ").split(" | ")
    return next((kind for word, kind in _TYPES.items() if word in form), "text")


def _symbol(name: str) -> str:
    symbols = {"usd": "$", "eur": "€", "gbp": "£"}
    return next((sign for code, sign in symbols.items() if code in name.lower()), "")
