"""report.md: the same content as the page, safe in any markdown viewer."""

from collections.abc import Iterable, Iterator

from brime_common.batch.changes.diff import Op
from brime_common.batch.report import outline
from brime_common.batch.report.outline import Entry, Link
from brime_common.batch.stored import Manifest, Row
from brime_common.markdown import link, literal, prose

_DIFF_MARKS = {"same": "", "dropped": "~~", "added": "**"}


def markdown(manifest: Manifest, rows: Iterable[Row]) -> Iterator[str]:
    yield _paragraphs(_head(manifest))
    for section, entries in outline.contents(manifest, rows):
        yield _paragraphs([f"## {section.title} ({section.size:,})", section.note])
        yield from (_paragraphs(_entry(entry)) for entry in entries)


def _paragraphs(blocks: Iterable[str]) -> str:
    return "".join(f"{block}\n\n" for block in blocks if block)


def _head(manifest: Manifest) -> Iterator[str]:
    yield f"# {outline.headline(manifest)}"
    yield f"Run {literal(manifest.run)}, finished {outline.moment(manifest.finished_at)}."
    yield f"{outline.tally(manifest)}. {outline.spending(manifest)}."
    yield "\n".join(f"- {section.title}: {section.size:,}" for section in outline.sections(manifest).values())


def _entry(entry: Entry) -> Iterator[str]:
    yield f"### {literal(entry.question)}"
    marks = [f"**{literal(mark)}**" for mark in entry.warnings]
    yield " · ".join(marks + [f"*{literal(note)}*" for note in entry.notes])
    if entry.failure:
        yield f"**Cause:** {literal(entry.failure.message)}"
        yield entry.failure.remedy and f"**Remedy:** {literal(entry.failure.remedy)}"
    changes = {
        "Figures dropped": [literal(figure) for figure in entry.figures_dropped],
        "Figures added": [literal(figure) for figure in entry.figures_added],
        "Sources dropped": [_link(source) for source in entry.sources_dropped],
        "Sources added": [_link(source) for source in entry.sources_added],
    }
    yield "\n".join(f"- {label}: {'; '.join(items)}" for label, items in changes.items() if items)
    if entry.diff:
        yield "Difference: " + "".join(_diff_piece(*piece) for piece in entry.diff)
    if entry.answer:
        yield "What it had found so far:" if entry.failure else ""
        yield "> " + prose(entry.answer.strip()).replace("\n", "\n> ")  # so it cannot pass for our own words
    yield "\n".join(f"{number}. {_link(source)}" for number, source in enumerate(entry.sources, 1))
    yield entry.pointer and f"*{literal(entry.pointer)}*"


def _link(source: Link) -> str:
    if not source.url:
        return f"(no link) {literal(source.label)}"
    return link(source.label, source.url) + (source.detail and f" — {literal(source.detail)}")


def _diff_piece(op: Op, text: str) -> str:
    # Marks work only where they touch the words, and have space on their other side.
    mark, words = _DIFF_MARKS[op], literal(text).strip()
    return words and f"{mark}{words}{mark} "
