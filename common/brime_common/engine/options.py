"""The waiting options, with their defaults and their checks. Every client, operator and task takes them."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints, with_config
from typing_extensions import TypedDict

from brime_common.checking import checked

T = TypeVar("T")

Duration = float | timedelta  # seconds, where it is a number
Follow = Literal["auto", "poll", "stream"]

STRICT = ConfigDict(extra="forbid")


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _in_seconds(value: object) -> object:
    return value.total_seconds() if isinstance(value, timedelta) else _not_a_bool(value)


def _not_a_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _one_path_segment(value: str) -> str:
    # "None" is what a template renders when the XCom that should hold the id is missing.
    if value in ("", ".", "..", "None") or " " in value or not value.isprintable():
        raise ValueError("is not a job id")
    return value


def _web_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or not value.isprintable():
        raise ValueError("must be a URL that starts with https:// or http://")
    return value


ANY_CASE = BeforeValidator(_folded)
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_bool)]
Seconds = Annotated[float, Field(gt=0, le=10**9, allow_inf_nan=False), BeforeValidator(_in_seconds)]
JobId = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=256), AfterValidator(_one_path_segment)
]
WebUrl = Annotated[str, StringConstraints(strip_whitespace=True, max_length=8000), AfterValidator(_web_url)]
HeaderText = Annotated[str, StringConstraints(pattern=r"^[!-~]([ -~]*[!-~])?$", max_length=200)]


@with_config(STRICT)
class WaitOptions(TypedDict, total=False):
    follow: Annotated[Follow, ANY_CASE, Field(default="auto")]
    poll_interval: Annotated[Seconds, Field(default=5.0)]
    max_poll_interval: Seconds  # 30, or `poll_interval` if that is longer
    wait_timeout: Annotated[Seconds, Field(default=900.0)]
    max_attempts: Annotated[Count, Field(default=3)]
    accept_partial: Annotated[bool, Field(default=False)]
    idempotency_key: HeaderText


def checked_keywords(schema: type[T], keywords: Mapping[str, Any]) -> T:
    """Validate keyword arguments, of which None means "not set"."""
    return checked(schema, {name: value for name, value in keywords.items() if value is not None})


def arguments(parameters: Mapping[str, Any], *handled: str) -> dict[str, Any]:
    """A function's `locals()` as keywords to validate: with its `**unknown`, without the `handled` ones."""
    named = {name: value for name, value in parameters.items() if name not in ("self", "unknown", *handled)}
    return {**parameters.get("unknown", {}), **named}


def split_options(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part keywords into those of the request and those of the wait."""
    waiting = {name: value for name, value in keywords.items() if name in WaitOptions.__annotations__}
    return {name: value for name, value in keywords.items() if name not in waiting}, waiting
