"""Takes a run's rows in any order, and deals them onto pages in reading order.

Each row is rendered as it comes and put aside in a temporary file, so memory holds one page at most.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import NamedTuple, Self

from brime_common.batch.report import as_html, as_markdown
from brime_common.batch.report.entry import Entry, Past
from brime_common.batch.report.outline import SECTIONS, Page, Rendered, page_name
from brime_common.batch.stored import Manifest, Row

PAGE_QUESTIONS = 500
PAGE_BYTES = 16_000_000  # of both forms together


class _Place(NamedTuple):
    kind: str
    anchor: str
    offset: int
    size: int


class Report:
    def __init__(self) -> None:
        self._spool = SpooledTemporaryFile(PAGE_BYTES)  # noqa: SIM115 (closed on exit)
        self._places: dict[str, list[_Place]] = defaultdict(list)
        self._anchors: set[str] = set()
        self._news: dict[str, list[str]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add(self, row: Row, past: Sequence[Past] = (), finding: str = "") -> None:
        """`past` is the question in earlier runs, oldest first, and `finding` is what this answer finds."""
        entry = Entry(row, past, finding)
        if entry.anchor in self._anchors:  # the list has this row twice
            entry.anchor += f".{len(self._anchors)}"
        self._anchors.add(entry.anchor)
        rendered = pickle.dumps((entry.kind, *as_html.entry(entry), *as_markdown.entry(entry)))
        self._places[entry.kind].append(_Place(entry.kind, entry.anchor, self._spool.tell(), len(rendered)))
        self._spool.write(rendered)
        if entry.differences and len(self._news[entry.kind]) < as_markdown.DIGEST_CHANGES:
            self._news[entry.kind].append(as_markdown.news(entry))

    def digest(self, manifest: Manifest) -> str:
        return as_markdown.digest(manifest, self._news["facts"] + self._news["unsure"])

    def files(self, manifest: Manifest, recent: Sequence[Manifest]) -> Iterator[tuple[str, Iterable[str]]]:
        """Each file's name and text. The first page comes last, so that its links never lead nowhere."""
        pages = self._pages()
        sizes = {kind: len(self._places[kind]) for kind in SECTIONS if self._places[kind]}
        starts = {place.kind: n for n, places in reversed(list(enumerate(pages, 1))) for place in places}
        for number in range(len(pages), 0, -1):
            page = Page(number, len(pages), list(map(self._load, pages[number - 1])), sizes, starts)
            # The first page knows every answer's place, so that a link to one holds when it moves.
            elsewhere = [[place.anchor for place in places] for places in pages[1:] if number == 1]
            yield page_name(number, "md"), as_markdown.page(manifest, page)
            yield page_name(number), as_html.page(manifest, page, recent, elsewhere)

    def _pages(self) -> list[list[_Place]]:
        pages: list[list[_Place]] = [[]]
        size = 0
        for place in (place for kind in SECTIONS for place in self._places[kind]):
            if len(pages[-1]) >= PAGE_QUESTIONS or size >= PAGE_BYTES:
                pages.append([])
                size = 0
            pages[-1].append(place)
            size += place.size
        return pages

    def _load(self, place: _Place) -> Rendered:
        self._spool.seek(place.offset)
        return Rendered(*pickle.loads(self._spool.read(place.size)))
