"""The "Report" button of a batch task."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, urlsplit

from brime_airflow.compat import BaseOperator, BaseOperatorLink, link_from_xcom
from brime_common import InvalidInput

REPORT_XCOM_KEY = "report_url"


class ReportLink(BaseOperatorLink):
    name = "Report"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return getattr(operator, "report_link", None) or link_from_xcom(ti_key, REPORT_XCOM_KEY) or ""


def report_link(report_url: object, run: str) -> str:
    """`report_url` is where `result_path` is served, or else the address of the page itself."""
    try:
        parts = urlsplit(str(report_url).strip())
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InvalidInput("report_url: must be a URL that starts with https:// or http://")
    if parts.path.endswith(".html"):
        return parts.geturl()
    return parts._replace(path=f"{parts.path.rstrip('/')}/{quote(run, safe='')}/report.html").geturl()
