"""report.md and the digest: the same content as the page, safe in any markdown viewer."""

from collections.abc import Iterable, Iterator

from brime_common.batch.report import outline
from brime_common.batch.report.entry import Difference, Entry, Link, Quote
from brime_common.batch.stored import Manifest
from brime_common.display import one_line
from brime_common.markdown import link, literal, mend_bold, prose

DIGEST_CHANGES = 8


def digest(manifest: Manifest, news: list[str]) -> str:
    lines = news[:DIGEST_CHANGES]
    if (more := manifest.changed - len(lines)) > 0:
        lines.append(f"and {more:,} more in the report")
    if manifest.errors:
        codes = (
            f"{count:,} {literal(one_line(code, 50))}" for code, count in list(manifest.errors.items())[:5]
        )
        lines.append(f"Unanswered: {', '.join(codes)}")
    head = f"**{outline.headline(manifest)}** (run {literal(manifest.run)}, {outline.spending(manifest)})"
    return _paragraphs([head, literal(outline.notice(manifest)), _bullets(lines)]).strip()


def news(entry: Entry) -> str:
    """One changed question, as a line of the digest."""

    def brief(quote: Quote) -> str:
        return literal(one_line(quote.value or quote.after, 80))

    shown = entry.differences[:4] if entry.values else entry.differences[:1]
    moves = [
        f"{literal(each.field)}: {brief(each.old)} → {brief(each.new)}".removeprefix(": ") for each in shown
    ]
    if entry.values and (more := len(entry.differences) - len(shown)):
        moves.append(f"{more} more")
    sources = [source for each in shown for source in each.sources if len(source.url or "") <= 300]
    doubt = " (unsure)" if entry.kind == "unsure" else ""
    question = literal(one_line(entry.title, 120))
    return f"*{question}*{doubt} {'; '.join(moves)}" + (f" ({_link(sources[0])})" if sources else "")


def page(manifest: Manifest, page: outline.Page) -> Iterator[str]:
    notice = literal(outline.notice(manifest))
    pages = (f"[{n}]({outline.page_name(n, 'md')})" for n in page.neighbours())
    yield _paragraphs(
        [
            f"# {outline.headline(manifest)}",
            f"Run {literal(manifest.run)}, finished {outline.moment(manifest.finished_at)}. "
            f"{outline.tally(manifest)}. {outline.spending(manifest)}.",
            notice and f"**{notice}**",
            f"Page {page.number} of {page.last}: {' '.join(pages)}" if page.last > 1 else "",
        ]
    )
    if changes := "".join(each.changes_markdown for each in page.entries):
        yield f"| Question | Old | New | Source |\n| --- | --- | --- | --- |\n{changes}\n"
    for kind, entries in page.sections():
        title, note = outline.SECTIONS[kind]
        yield _paragraphs([f"## {title} ({page.sizes[kind]:,})", note])
        yield from (each.entry_markdown for each in entries)


def entry(entry: Entry) -> tuple[str, str]:
    """Its rows in the table of changes, and the entry itself."""
    return "".join(_change(entry, each) for each in entry.differences), _paragraphs(_blocks(entry))


def _change(entry: Entry, difference: Difference) -> str:
    label = "unsure" if entry.kind == "unsure" else literal(difference.field)
    question = literal(entry.title) + (label and f" *({label})*")
    return _row([question, _quote(difference.old), _quote(difference.new), _links(difference.sources)])


def _blocks(entry: Entry) -> Iterator[str]:
    yield f"### {literal(entry.question)}"
    marks = [f"**{literal(mark)}**" for mark in entry.warnings]
    yield " · ".join(marks + [f"*{literal(note)}*" for note in entry.notes])
    yield entry.cause and f"**Cause:** {literal(entry.cause)}"
    yield entry.remedy and f"**Remedy:** {literal(entry.remedy)}"
    yield _bullets(
        f"**{literal(each.field)}:** {literal(each.text)} "
        + (f"({literal(each.problem)})" if each.problem else _links(each.sources))
        for each in entry.values
    )
    if entry.history:
        names = ["Answered", *([literal(each.field) for each in entry.values] or ["Finding"])]
        days = ([day.when, *map(literal, day.values)] for day in entry.history)
        yield "".join(map(_row, [names, ["---"] * len(names), *days])).rstrip()
    if entry.answer:
        yield "What it had found so far:" if entry.cause else ""
        yield "> " + prose(entry.answer.strip()).replace("\n", "\n> ")  # so it cannot pass for our own words
    sources = map(_link, entry.sources)
    yield (
        "\n".join(f"{n}. {each}" for n, each in enumerate(sources, 1))
        if entry.numbered
        else _bullets(sources)
    )


def _quote(quote: Quote) -> str:
    value = quote.value and f"**{literal(quote.value)}**"
    return mend_bold(f"{literal(quote.before)}{value}{literal(quote.after)}", "\u2060")


def _link(source: Link) -> str:
    if not source.url:
        return f"(no link) {literal(source.label)}"
    return link(source.label, source.url) + (source.detail and f" — {literal(source.detail)}")


def _links(sources: list[Link]) -> str:
    return ", ".join(map(_link, sources))


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _paragraphs(blocks: Iterable[str]) -> str:
    return "".join(f"{block}\n\n" for block in blocks if block)
