"""A change, as rows store it. Every field has a default, so the changes of earlier releases open."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Kind = Literal["new", "identical", "text", "facts", "unsure"]
Op = Literal["same", "added", "dropped"]
Stored = bool | int | float | str | None  # a field's value as JSON, in which a date is ISO text

CHANGED: tuple[Kind, ...] = ("facts", "unsure")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class FieldChange(_Frozen):
    name: str
    old: Stored  # None if the answers had said "unknown" until now
    new: Stored


class Finding(_Frozen):
    """What an answer finds. It is plain text from the service, with no markdown or citation markers."""

    value: str  # a part of `sentence`, or "" if no one part of it can be named
    sentence: str
    source: int | None = None  # the cited source's position among that answer's sources, from 1
    url: str | None = None


class FindingChange(_Frozen):
    old: Finding | None = None
    new: Finding | None = None


class Change(_Frozen):
    """How an answer differs from the last one.

    `facts`: the finding or a field differs. `text`: it is the same in other words. `unsure`: we cannot tell.
    """

    kind: Kind
    fields: list[FieldChange] = []
    baseline: dict[str, Stored] | None = None  # with fields: the values that the next answer is compared with
    findings: list[FindingChange] = []  # without fields: what differs, the main finding first
    sources_added: list[str] = []
    sources_dropped: list[str] = []
    figures_added: list[str] = []
    figures_dropped: list[str] = []
    diff: list[tuple[Op, str]] = []
