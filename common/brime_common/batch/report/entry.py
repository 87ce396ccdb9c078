"""What every form of the report says about one question. All text here is still unescaped."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from brime_common.batch.report.outline import amount, moment
from brime_common.batch.stored import Row
from brime_common.changes import CHANGED, Finding
from brime_common.display import one_line
from brime_common.fields import was_ignored
from brime_common.fields.citations import Citations
from brime_common.markdown import is_web_url

MOST_FINDINGS = 3  # of one question, in the table of changes
CONTEXT = 70  # characters of a sentence on each side of its value

_HOST = re.compile(r"://(?:[^/?#\\]*@)?(?:www\.)?([^/?#\\]*)")


class Past(Protocol):
    """A question's answer in an earlier run."""

    @property
    def run(self) -> str: ...
    @property
    def answered_at(self) -> datetime: ...
    @property
    def fields(self) -> Mapping[str, Any] | None: ...
    @property
    def finding(self) -> str: ...


class Link(NamedTuple):
    label: str
    url: str | None  # None unless it is safe to link to
    detail: str = ""


class Quote(NamedTuple):
    """A value, and the words around it if it comes from a sentence."""

    before: str
    value: str
    after: str


class Difference(NamedTuple):
    field: str
    old: Quote
    new: Quote
    sources: list[Link]


class Value(NamedTuple):
    field: str
    text: str
    problem: str
    sources: list[Link]


class Day(NamedTuple):
    run: str  # "" for this one
    when: str
    values: list[str]


class Entry:
    def __init__(self, row: Row, past: Sequence[Past], finding: str) -> None:
        error = row.error or {}
        self.kind = _kind(row)
        self.anchor = _anchor(row.id)
        self.title = one_line(row.question, 300)
        self.question = one_line(row.question, len(row.question))
        self.warnings = _warnings(row)
        self.notes = _notes(row)
        self.cause, self.remedy = (one_line(error.get(name) or "") for name in ("message", "remedy"))
        self.answer: str = row.answer or error.get("partial_answer") or ""
        self.citations = Citations(self.answer, row.sources)
        self.sources = [_source(s.url, s.title, s.published_date or "") for s in row.sources]
        # Beside an answer's own list, a second set of numbers would mislead.
        self.numbered = all((self.citations.url(n) or "") == s.url for n, s in enumerate(row.sources, 1))
        self.finding = one_line(finding, 200)
        self.values = [
            Value(one_line(name), _shown(value), _problem(row, name), _hosts(row.field_sources.get(name, [])))
            for name, value in (row.fields or {}).items()
        ]
        self.differences = _differences(row) if self.kind in CHANGED else []
        self.history = _history(row, past, self.finding)


def _kind(row: Row) -> str:
    if row.answer is None or row.status in ("failed", "not_sent"):
        return "unanswered"
    return row.change.kind if row.change else "partial" if row.partial else "new"


def _anchor(row_id: str) -> str:
    """Made from the id alone, so that it is the same in every run."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,40}", row_id):
        return f"q-{row_id}"
    return f"q{hashlib.sha256(row_id.encode()).hexdigest()[:16]}"


def _warnings(row: Row) -> list[str]:
    warnings = {
        "Fields ignored": was_ignored(row.field_problems),
        "Not sent": row.status == "not_sent",
        "Partial answer": row.partial,
        "Source list incomplete": not row.sources_complete,
        f"Reused from {one_line(row.reused_from or '', 100)}": row.reused_from,
    }
    return [warning for warning, holds in warnings.items() if holds]


def _notes(row: Row) -> list[str]:
    notes = [
        not re.fullmatch("[0-9a-f]{12}", row.id) and f"id {row.id}",  # a made-up one tells a reader nothing
        *(f"{name}: {value}" for name, value in list(row.data.items())[:8] if value not in (None, "")),
        row.error and row.error.get("code"),
        row.error and row.job_id and f"job {row.job_id}",
        row.compared_with and f"compared with {row.compared_with}",
        row.duplicate and "asked twice, bought once",
        row.credits and f"{amount(row.credits)} credits",
    ]
    return [one_line(str(note), 250) for note in notes if note]


def _problem(row: Row, name: str) -> str:
    return one_line(row.field_problems.get(name, ""), 200).removeprefix("unknown: ")


def _differences(row: Row) -> list[Difference]:
    assert row.change
    if row.change.fields:
        return [
            Difference(
                one_line(field.name),
                Quote("", _shown(field.old), ""),
                Quote("", _shown(field.new), ""),
                _hosts(row.field_sources.get(field.name, [])),
            )
            for field in row.change.fields
        ]
    return [
        Difference("", _quote(each.old), _quote(each.new), _hosts([each.new.url or ""] if each.new else []))
        for each in row.change.findings[:MOST_FINDINGS]
    ] or [Difference("", _quote(None), _quote(None), [])]


def _quote(finding: Finding | None) -> Quote:
    if finding is None:
        return Quote("", "", "—")
    sentence, value = one_line(finding.sentence, 5_000), one_line(finding.value, 5_000)
    # The 5 that is meant is not the one in 2025.
    whole = value and re.search(rf"(?<![0-9A-Za-z]){re.escape(value)}(?![0-9A-Za-z])", sentence)
    start = whole.start() if whole else sentence.find(value)
    if not value or start < 0:
        return Quote("", "", _head(sentence, 3 * CONTEXT))
    before = _head(sentence[:start][::-1], CONTEXT)[::-1]
    return Quote(before, _head(value, 200), _head(sentence[start + len(value) :], 2 * CONTEXT - len(before)))


def _head(text: str, limit: int) -> str:
    if len(text) <= limit + 10:
        return text
    space = text.rfind(" ", limit // 2, limit)  # half a figure would be a wrong figure
    return text[: space if space > 0 else limit] + " …"


def _history(row: Row, past: Sequence[Past], finding: str) -> list[Day]:
    """Newest first. A run that asked for other fields has blanks."""

    def values(fields: Mapping[str, Any] | None, finding: str) -> list[str]:
        if not row.fields:
            return [one_line(finding, 200)]
        return [_shown(fields[name]) if fields and name in fields else "" for name in row.fields]

    days = [Day(each.run, moment(each.answered_at), values(each.fields, each.finding)) for each in past]
    if days and row.answered_at:
        days.append(Day("", moment(row.answered_at), values(row.fields, finding)))
    return days[::-1] if any(any(day.values) for day in days) else []


def _shown(value: object) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int | float) and abs(value) >= 10_000:  # a year has no comma
        return f"{value:,}"
    return one_line(str(value), 300)


def host(web_url: str) -> str:
    found = _HOST.search(web_url)
    return one_line(found[1], 100) if found else ""


def _hosts(urls: Sequence[str]) -> list[Link]:
    return [Link(host(url) or "source", url) for url in urls if is_web_url(url)][:3]


def _source(url: str, title: str, published: str) -> Link:
    if not is_web_url(url):
        return Link(one_line(f"{title} {url}", 200) or "Untitled", None, "no link")
    if not title.strip() or title == url:
        return Link(one_line(url.partition("://")[2], 100), url, one_line(published[:10]))
    # A title can claim anything, so the host goes beside it.
    return Link(one_line(title, 200), url, ", ".join(filter(None, [host(url), one_line(published[:10])])))
