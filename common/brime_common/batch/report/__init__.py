"""A run as a page to read. `rows` come in reading order, and can be walked only once."""

from collections.abc import Iterable, Iterator, Sequence

from brime_common.batch.stored import Manifest, Row


def markdown(manifest: Manifest, rows: Iterable[Row]) -> Iterator[str]:
    yield f"{manifest.answered} of {manifest.questions} answered\n"


def html(manifest: Manifest, rows: Iterable[Row], recent: Sequence[Manifest]) -> Iterator[str]:
    yield f"<p>{manifest.answered} of {manifest.questions} answered</p>\n"
