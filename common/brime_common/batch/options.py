"""The options of a batch, beside those of its research and its waits."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, StringConstraints, with_config
from typing_extensions import TypedDict

from brime_common.engine.options import STRICT, Count, Seconds

MAX_QUESTIONS = 100_000
INDEX_PAGE = "index.html"
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")


def _folder_name(name: str) -> str:
    if not name[:1].isalnum() or not all(char.isalnum() or char in " ._-+=:@" for char in name):
        raise ValueError("must start with a letter or digit, and hold only those, spaces and . _ - + = : @")
    if name.lower() == INDEX_PAGE:
        raise ValueError("is the name of the folder's own index")
    return name


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _flag_or_count(value: object) -> bool | int:
    """A template renders either as text, and "1" must stay one question."""
    text = str(value).strip().lower()
    if text in (*_YES, *_NO):
        return text in _YES
    if not text.isdecimal():
        raise ValueError("must be True, False, or the most questions that may go unanswered")
    return int(text)


def _new_name() -> str:
    """The time, and a suffix for batches that start in the same instant."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S.%f}"[:-3] + f"Z-{secrets.token_hex(4)}"


Name = Annotated[str, StringConstraints(min_length=1)]


@with_config(STRICT)
class BatchOptions(TypedDict, total=False):
    run: Annotated[
        str,
        StringConstraints(max_length=200),
        BeforeValidator(_number_as_text),
        AfterValidator(_folder_name),
        Field(default_factory=_new_name),
    ]
    concurrency: Count
    max_credits: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    reuse_for: Seconds
    allow_failures: Annotated[bool | int, PlainValidator(_flag_or_count), Field(default=False)]
    retry_failed: Annotated[bool, Field(default=False)]
    template: Name
    column: Name
    fields: Any
    tolerance: Any
    extractor: Callable[[Any], Any]
    storage_options: dict[str, Any]


@with_config(STRICT)
class Caller(TypedDict, total=False):
    """What an orchestrator knows of who is asking."""

    owner: Name  # the same on every day, such as a DAG's task
    logical_run: Name  # the same for each retry and clear on one day, such as a DAG run
    try_id: Name  # the same for each restart within one try
