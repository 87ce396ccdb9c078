"""What every form of the report says about the run as a whole. All text here is still unescaped."""

from datetime import UTC, datetime
from typing import NamedTuple

from brime_common.batch.stored import Manifest
from brime_common.fields import IGNORED_WARNING

# In reading order: each kind of row, with its title and a note.
SECTIONS = {
    "facts": ("Changed", ""),
    "unsure": ("May have changed", "The comparison could not tell. Read these."),
    "unanswered": ("Unanswered", ""),
    "partial": ("Partial", "The service ran out of time, so these were not compared."),
    "new": ("New", "There is no earlier answer to compare these with."),
    "text": ("Reworded", "No change was found in what these say."),
    "identical": ("Identical", "Word for word the same as last time."),
}


class Rendered(NamedTuple):
    """One question in both forms: its lines in the table of changes, and its whole entry."""

    kind: str
    changes_html: str
    entry_html: str
    changes_markdown: str
    entry_markdown: str


class Page(NamedTuple):
    number: int
    last: int  # the number of the last page
    entries: list[Rendered]
    sizes: dict[str, int]  # of each section, over all pages
    starts: dict[str, int]  # the page on which each section starts

    def neighbours(self) -> list[int]:
        """The pages to link to: the near ones, the last, and a few between."""
        near = range(max(1, self.number - 5), min(self.last, self.number + 5) + 1)
        return sorted({*near, *range(1, self.last, self.last // 10 + 1), self.last})

    def sections(self) -> list[tuple[str, list[Rendered]]]:
        grouped = ((kind, [entry for entry in self.entries if entry.kind == kind]) for kind in SECTIONS)
        return [(kind, entries) for kind, entries in grouped if entries]


def page_name(number: int, extension: str = "html") -> str:
    return f"report.{extension}" if number == 1 else f"report-{number}.{extension}"


def headline(manifest: Manifest) -> str:
    changes, unanswered = manifest.changes, manifest.questions - manifest.answered
    if not manifest.answered:
        return "No question was answered"
    answers = counted(manifest.answered, "answer")
    parts = []
    if manifest.reused == manifest.questions:
        parts.append(f"nothing was asked: {answers} reused")
    if changes.facts:
        parts.append(f"{changes.facts:,} of {answers} changed")
    if changes.unsure:
        parts.append(f"{changes.unsure:,} {'more' if changes.facts else f'of {answers}'} may have changed")
    if not parts and changes.new:
        parts.append(counted(changes.new, "new answer"))
    if manifest.fields_ignored:
        parts.append(f"fields missing from {counted(manifest.fields_ignored, 'answer')}")
    if not parts:
        parts.append("no answer changed" if changes.text or changes.identical else "no answer was compared")
    if unanswered:
        parts.append(f"{counted(unanswered, 'question')} unanswered")
    line = ", ".join(parts)
    return line[0].upper() + line[1:]


def notice(manifest: Manifest) -> str:
    ignored = manifest.fields_ignored
    return f"In {ignored:,} of {counted(manifest.answered, 'answer')}: {IGNORED_WARNING}" if ignored else ""


def tally(manifest: Manifest) -> str:
    reused = f", {manifest.reused:,} of them reused from earlier runs" if manifest.reused else ""
    return f"{manifest.answered:,} of {counted(manifest.questions, 'question')} answered{reused}"


def spending(manifest: Manifest) -> str:
    used, limit = amount(manifest.credits_used), manifest.max_credits
    return f"{used} credits used" if limit is None else f"{used} of {amount(limit)} credits used"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").removesuffix(".")


def moment(when: datetime) -> str:
    when = when.astimezone(UTC)
    return f"{when.day} {when:%b %Y, %H:%M} UTC"
