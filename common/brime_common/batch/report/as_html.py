"""report.html: one page that needs nothing else, and may fetch nothing."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from brime_common.batch.report import chart, outline
from brime_common.batch.stored import Manifest, Row

if TYPE_CHECKING:
    from jinja2 import Template


def html(manifest: Manifest, rows: Iterable[Row], recent: Sequence[Manifest]) -> Iterator[str]:
    page = template().stream(
        manifest=manifest, contents=outline.contents(manifest, rows), charts=chart.charts(recent)
    )
    page.enable_buffering(50)
    yield from page


@cache
def template() -> "Template":
    """Slow to load, so a run does that while its jobs are out."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from brime_common.batch.report.answer_html import answer_html

    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(outline=outline, baseline=chart.BASELINE, answer_html=answer_html)
    return environment.get_template("page.html")
