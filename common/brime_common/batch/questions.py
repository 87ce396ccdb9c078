"""The questions of a batch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from brime_common.batch.options import MAX_QUESTIONS
from brime_common.checking import checked
from brime_common.engine.options import checked_keywords
from brime_common.errors import InvalidInput
from brime_common.services.brime.requests import QuestionText, ResearchOptions
from brime_common.services.brime.research import RESEARCH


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


@dataclass(frozen=True, slots=True)
class Item:
    """A checked question. Items that ask the same share a `slug`, and are bought once."""

    id: str
    slug: str
    request: dict[str, Any]


def checked_items(questions: Iterable[str | Mapping[str, Any]], defaults: Mapping[str, Any]) -> list[Item]:
    if isinstance(questions, str | bytes | Mapping) or not isinstance(questions, Iterable):
        raise InvalidInput("questions: must be a list; read a file with read_questions()")
    given = list(islice(questions, MAX_QUESTIONS + 1))
    if not given or len(given) > MAX_QUESTIONS:
        raise InvalidInput(f"questions: a batch takes 1 to {MAX_QUESTIONS:,}")
    shared = checked_keywords(ResearchOptions, defaults)
    items: list[Item] = []
    slugs_by_id: dict[str, str] = {}
    for number, entry in enumerate(given, 1):
        try:
            question = checked(Question, entry)
            request = RESEARCH.request({**shared, **question.options, "query": question.question})
            slug = RESEARCH.digest(request)
            item = Item(question.id or slug[:12], slug, request)
            if slugs_by_id.setdefault(item.id, slug) != slug:
                raise InvalidInput(f"id: {item.id!r} already names a different question")
        except InvalidInput as error:
            raise InvalidInput(f"question {number}: {error}") from None
        items.append(item)
    return items
