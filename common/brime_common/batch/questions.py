"""The questions of a batch: from strings, mappings, or rows and a template."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator
from pydantic_core import to_json

from brime_common.batch.options import MAX_QUESTIONS, BatchOptions
from brime_common.batch.stored import Item, QuestionList
from brime_common.checking import checked
from brime_common.display import one_line
from brime_common.engine.options import checked_keywords
from brime_common.errors import InvalidInput
from brime_common.fields import checked_tolerance, field_specs
from brime_common.services.brime.requests import QuestionText, ResearchOptions
from brime_common.services.brime.research import RESEARCH

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


class Question(BaseModel):
    """A string, or a mapping with `question` and optionally `id` and research options."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    question: QuestionText
    id: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)] | None = None
    options: dict[str, Any]

    @model_validator(mode="before")
    @classmethod
    def _gather_options(cls, item: object) -> object:
        if isinstance(item, str):
            return {"question": item, "options": {}}
        if not isinstance(item, Mapping):
            raise ValueError("must be a string, or a mapping with a question")
        options = dict(item)
        own = {name: options.pop(name) for name in ("question", "id") if name in options}
        if "question" not in own and "query" in options:
            own["question"] = options.pop("query")
        return {**own, "options": checked_keywords(ResearchOptions, options)}


def template_columns(template: str) -> list[str]:
    return [found[1].strip() for found in _PLACEHOLDER.finditer(template) if found[1] is not None]


def checked_list(questions: Any, options: BatchOptions, defaults: Mapping[str, Any]) -> QuestionList:
    """`questions` is a list, or a file's path. `defaults` are research options."""
    template, column = options.get("template"), options.get("column")
    if template and column:
        raise InvalidInput("column: a template makes the question, so no column holds it")
    if template and not template_columns(template):
        raise InvalidInput("template: names no column; write one in braces, as in 'Who runs {company}?'")
    fields = field_specs(options["fields"]) if "fields" in options else None
    tolerance = checked_tolerance(options.get("tolerance"), fields)
    shared = checked_keywords(ResearchOptions, defaults)
    if isinstance(questions, os.PathLike) or hasattr(questions, "fs"):
        from brime_common.batch.reader import read_questions  # it imports this module

        questions, column = read_questions(questions, column=column, template=template), None

    items: list[Item] = []
    slugs_by_id: dict[str, str] = {}
    for number, entry in enumerate(_entries(questions), 1):
        try:
            data: dict[str, Any] = {}
            if template or column:
                entry, data = _from_row(entry, template, column)
            item = _item(checked(Question, entry), shared, fields, data)
            if slugs_by_id.setdefault(item.id, item.slug) != item.slug:
                raise InvalidInput(f"id: {item.id!r} already names a different question")
        except InvalidInput as error:
            raise InvalidInput(f"question {number}: {error}") from None
        items.append(item)
    return QuestionList(items=items, fields=fields, tolerance=tolerance)


def _entries(questions: Any) -> list[Any]:
    if isinstance(questions, str | bytes | Mapping) or not isinstance(questions, Iterable):
        raise InvalidInput("questions: must be a list; read a file with read_questions()")
    if hasattr(questions, "columns"):  # its column names would be bought as questions
        raise InvalidInput('questions: must be a list; give a data frame as frame.to_dict("records")')
    given = list(islice(questions, MAX_QUESTIONS + 1))
    if not given or len(given) > MAX_QUESTIONS:
        raise InvalidInput(f"questions: a batch takes 1 to {MAX_QUESTIONS:,}")
    return given


def _item(question: Question, shared: Mapping[str, Any], fields: Any, data: dict[str, Any]) -> Item:
    request = RESEARCH.request({**shared, **question.options, "query": question.question})
    key = RESEARCH.digest(request)
    slug = RESEARCH.digest({**request, "fields": fields}) if fields else key
    text = request.pop("query")
    return Item(question.id or key[:12], question.id is not None, slug, key, text, request, data)


def _from_row(row: Any, template: str | None, column: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """A table's row as a question, and the data that is carried into the results."""
    row = row._asdict() if hasattr(row, "_asdict") else row  # a named tuple, or SQLAlchemy's row
    if not hasattr(row, "keys"):  # not only a Mapping: sqlite3's row is none
        raise InvalidInput(f"must be a row with named columns, as a dict (got {one_line(repr(row), 80)})")
    try:  # a database's dates, decimals and UUIDs become what the results will hold
        cells = json.loads(to_json(dict(row), inf_nan_mode="null"))
    except ValueError as error:
        raise InvalidInput(f"has a value that cannot be stored as JSON: {error}") from None
    id_column = next((name for name in cells if name.lower() == "id"), None)
    entry = {"id": cells[id_column]} if id_column and cells[id_column] != "" else {}
    if template is None:
        return {**entry, "question": _cell(cells, str(column), "column")}, {}

    def filled(found: re.Match[str]) -> str:
        return found[0][0] if found[1] is None else _cell(cells, found[1].strip(), "template")

    data = {name: value for name, value in cells.items() if name != id_column}
    return {**entry, "question": _PLACEHOLDER.sub(filled, template)}, data


def _cell(cells: Mapping[str, Any], name: str, option: str) -> str:
    if name not in cells:
        alike = [column for column in cells if column.strip().casefold() == name.casefold()]
        if len(alike) != 1:
            raise InvalidInput(f"{option}: no column is named {name!r}; found {one_line(', '.join(cells))}")
        name = alike[0]
    value = cells[name]
    if value is None or not str(value).strip():
        raise InvalidInput(f"{option}: the column {name!r} is empty")
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value).strip()
