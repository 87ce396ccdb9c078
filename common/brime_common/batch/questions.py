"""The questions of a batch."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from brime_common.engine.options import checked_keywords
from brime_common.services.brime.requests import QuestionText, ResearchOptions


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
