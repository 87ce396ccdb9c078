"""The options of a batch, beside those of its research and its waits."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints, with_config
from typing_extensions import TypedDict

from brime_common.engine.options import STRICT, Count, Seconds
from brime_common.services.brime.requests import ResearchKeywords

MAX_QUESTIONS = 100_000


def _folder_name(name: str) -> str:
    if not name[:1].isalnum() or not all(char.isalnum() or char in " ._-+=:@" for char in name):
        raise ValueError("must start with a letter or digit, and hold only those, spaces and . _ - + = : @")
    return name


def current_time_name() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S.%f")[:-3] + "Z"


@with_config(STRICT)
class BatchOptions(TypedDict, total=False):
    run: Annotated[
        str,
        StringConstraints(max_length=200),
        AfterValidator(_folder_name),
        Field(default_factory=current_time_name),
    ]
    concurrency: Annotated[Count, Field(default=8)]
    max_credits: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    reuse_for: Seconds
    allow_failures: Annotated[bool, Field(default=False)]
    storage_options: dict[str, Any]


class BatchKeywords(BatchOptions, ResearchKeywords): ...
