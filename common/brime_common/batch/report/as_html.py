"""report.html and index.html: pages that need nothing else, run nothing, and may fetch nothing."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from brime_common.batch.report import outline
from brime_common.batch.report.entry import Entry
from brime_common.batch.stored import Manifest

if TYPE_CHECKING:
    from jinja2 import Environment


def entry(entry: Entry) -> tuple[str, str]:
    """Its rows in the table of changes, and the entry itself."""
    macros = _macros()
    return str(macros.changes(entry)) if entry.differences else "", str(macros.whole(entry))


def page(
    manifest: Manifest, page: outline.Page, recent: Sequence[Manifest], elsewhere: list[list[str]]
) -> Iterator[str]:
    others = [run for run in recent if run.run != manifest.run]
    earlier = [run for run in others if run.started_at <= manifest.started_at]
    later = [run for run in others if run.started_at > manifest.started_at]
    template = _environment().get_template("page.html")
    return template.generate(
        manifest=manifest, page=page, earlier=earlier[-1:], later=later[:1], elsewhere=elsewhere
    )


def index_html(runs: Sequence[Manifest]) -> Iterator[str]:
    """`runs` come oldest first."""
    return _environment().get_template("index.html").generate(runs=runs[::-1])


@cache
def _macros() -> Any:
    return _environment().get_template("entry.html").module


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # slow to import

    from brime_common.batch.report.answer_html import answer_html, direction

    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(outline=outline, answer_html=answer_html)
    environment.filters.update(direction=direction, report=lambda run: f"{quote(run, safe='')}/report.html")
    return environment
