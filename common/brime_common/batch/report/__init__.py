"""A run as a page to read. `rows` come in reading order, and can be walked only once."""

from brime_common.batch.report.as_html import html
from brime_common.batch.report.as_markdown import markdown

__all__ = ["html", "markdown"]
