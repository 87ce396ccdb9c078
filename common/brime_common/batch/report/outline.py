"""What both reports say, and how much of it. All text here is still unescaped."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from brime_common.batch.changes.diff import Op
from brime_common.batch.stored import Manifest, Row
from brime_common.display import one_line
from brime_common.markdown import is_web_url

# In characters. They bound the size of a page and the time to parse it; results.jsonl has everything.
LONGEST_ANSWER = 30_000
LONGEST_DIFF = 10_000
LONGEST_DIFF_PIECE = 2_000
SECTION_ROOM = 1_500_000  # after this much, a section's entries come without their long parts
LONGEST_LIST = 100  # in sources or figures

_HEADINGS = {
    "facts": ("Figures or sources changed", ""),
    "text": (
        "Changed in text only",
        "No different figure or source was found. The meaning may still have changed: read the difference.",
    ),
    "unanswered": ("Unanswered", ""),
    "new": ("New", "There is no earlier answer to compare these with."),
    "identical": ("Identical", "Word for word the same as last time."),
}
_MADE_UP_ID = re.compile("[0-9a-f]{12}")


class Section(NamedTuple):
    kind: str
    title: str
    note: str
    size: int


class Link(NamedTuple):
    label: str
    url: str | None  # None unless it is safe to link to
    detail: str = ""


class Failure(NamedTuple):
    message: str
    remedy: str


@dataclass
class Entry:
    """One question. The fields from `answer` on are the long parts."""

    number: int
    question: str
    warnings: list[str]
    notes: list[str]
    failure: Failure | None
    figures_dropped: list[str] = field(default_factory=list)
    figures_added: list[str] = field(default_factory=list)
    sources_dropped: list[Link] = field(default_factory=list)
    sources_added: list[Link] = field(default_factory=list)
    answer: str = ""
    sources: list[Link] = field(default_factory=list)
    diff: list[tuple[Op, str]] = field(default_factory=list)
    pointer: str = ""  # to the whole row, if anything was left out

    @property
    def length(self) -> int:
        links = sum(len(link.label) + len(link.url or "") for link in self.sources)
        return len(self.answer) + links + sum(len(text) for _, text in self.diff)


def headline(manifest: Manifest) -> str:
    unanswered = manifest.questions - manifest.answered
    if not manifest.answered:
        return "No question was answered"
    if manifest.changed:
        news = f"{manifest.changed:,} of {counted(manifest.answered, 'answer')} changed"
    elif manifest.changes.new:
        news = counted(manifest.changes.new, "new answer")
    else:
        news = "No answer changed"
    return f"{news}, {counted(unanswered, 'question')} unanswered" if unanswered else news


def tally(manifest: Manifest) -> str:
    reused = f", {manifest.reused:,} of them reused from earlier runs" if manifest.reused else ""
    return f"{manifest.answered:,} of {counted(manifest.questions, 'question')} answered{reused}"


def spending(manifest: Manifest) -> str:
    used, limit = amount(manifest.credits_used), manifest.max_credits
    return (
        f"{used} credits used, no budget set" if limit is None else f"{used} of {amount(limit)} credits used"
    )


def sections(manifest: Manifest) -> dict[str, Section]:
    sizes = manifest.changes.model_dump() | {"unanswered": manifest.questions - manifest.answered}
    return {kind: Section(kind, title, note, sizes[kind]) for kind, (title, note) in _HEADINGS.items()}


def contents(manifest: Manifest, rows: Iterable[Row]) -> Iterator[tuple[Section, Iterator[Entry]]]:
    by_kind = sections(manifest)
    for kind, numbered in groupby(enumerate(rows, 1), key=lambda pair: _kind(pair[1])):
        yield by_kind[kind], _entries(numbered)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").removesuffix(".")


def moment(when: datetime) -> str:
    when = when.astimezone(UTC)
    return f"{when.day} {when:%B %Y, %H:%M} UTC"


def _kind(row: Row) -> str:
    if row.answer is None:
        return "unanswered"
    return row.change.kind if row.change else "new"


def _entries(numbered: Iterable[tuple[int, Row]]) -> Iterator[Entry]:
    room = SECTION_ROOM
    for number, row in numbered:
        entry = _entry(number, row, brief=room <= 0)
        room -= entry.length
        yield entry


def _entry(number: int, row: Row, *, brief: bool) -> Entry:
    entry = Entry(number, one_line(row.question, 1_000), _warnings(row), _notes(row), _failure(row))
    answer = row.answer or (row.error or {}).get("partial_answer") or ""
    lists: list[list[str]] = []
    if change := row.change:
        lists = [change.figures_dropped, change.figures_added, change.sources_dropped, change.sources_added]
        entry.figures_dropped, entry.figures_added = (
            [one_line(figure, 80) for figure in figures[:LONGEST_LIST]] for figures in lists[:2]
        )
        titles = {source.url: source.title for source in row.sources}
        entry.sources_dropped, entry.sources_added = (
            [_link(url, titles.get(url, "")) for url in urls[:LONGEST_LIST]] for urls in lists[2:]
        )
    if brief:
        whole = not answer
    else:
        entry.answer = _cut(answer, LONGEST_ANSWER)
        entry.sources = [_link(s.url, s.title, s.published_date or "") for s in row.sources[:LONGEST_LIST]]
        entry.diff, whole = _diff(change.diff if change else [])
        whole &= entry.answer == answer and max([len(row.sources), *map(len, lists)]) <= LONGEST_LIST
    if not whole:
        entry.pointer = f"Cut short here. All of it is in results.jsonl, under the id {one_line(row.id)}."
    return entry


def _warnings(row: Row) -> list[str]:
    marks = {
        "Partial answer": row.partial,
        "Source list incomplete": row.answer is not None and not row.sources_complete,
        "Not sent": row.status == "not_sent",
        f"Reused from {row.reused_from}": row.status == "reused",
    }
    return [one_line(mark) for mark, applies in marks.items() if applies]


def _notes(row: Row) -> list[str]:
    error = row.error or {}
    notes = [
        not _MADE_UP_ID.fullmatch(row.id) and row.id,
        *(f"{name} {value}" for name, value in row.options.items()),
        error.get("code"),
        error and row.job_id and f"job {row.job_id}",
        row.status == "reused" and row.answered_at and f"answered {moment(row.answered_at)}",
        row.status != "reused" and row.compared_with and f"compared with {row.compared_with}",
        row.duplicate and "asked more than once, bought once",
        row.credits and f"{amount(row.credits)} credits",
    ]
    return [one_line(str(note), 250) for note in notes if note]


def _failure(row: Row) -> Failure | None:
    if not row.error:
        return None
    return Failure(*(one_line(row.error.get(name) or "") for name in Failure._fields))


def _link(url: str, title: str, published: str = "") -> Link:
    if not is_web_url(url):
        return Link(one_line(f"{title} {url}", 200), None)
    address = url.partition("://")[2]
    # A title can claim anything, so the host goes beside it.
    host = re.split(r"[/?#\\]", address, maxsplit=1)[0].rpartition("@")[2] if title.strip() else ""
    detail = ", ".join(filter(None, [host, published[:10]]))
    return Link(one_line(title, 200) or one_line(address, 100), url, one_line(detail, 300))


def _diff(pieces: list[tuple[Op, str]]) -> tuple[list[tuple[Op, str]], bool]:
    """The pieces that fit, and whether that is all of them."""
    shown: list[tuple[Op, str]] = []
    room = LONGEST_DIFF
    for op, text in pieces:
        if room <= 0 and op != "added":  # dropped words keep what replaced them
            break
        shown.append((op, _cut(text, LONGEST_DIFF_PIECE)))
        room -= len(shown[-1][1])
    # Unchanged bold marks are noise, in text that is shown as it was written.
    return [(op, text.replace("**", "") if op == "same" else text) for op, text in shown], shown == pieces


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    space = text.rfind(" ", limit - 100, limit)  # half a figure would be a wrong figure
    return text[: space if space > 0 else limit] + " …"
