"""A run as pages to read: report.html, report.md, the digest, and the folder's index."""

from brime_common.batch.report.as_html import index_html
from brime_common.batch.report.pages import Report

__all__ = ["Report", "index_html"]
