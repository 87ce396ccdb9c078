"""Which sources were added and dropped."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

# Not "ref" or "source": some sites select content with them.
_TRACKING_PARAMETER = re.compile(
    r"(?:utm|mtm|pk|hsa)_.*|(?:g|d|fb|ms|y|tw|tt)clid|msclkid|[gw]braid|gclsrc|gad_source|gad_campaignid"
    r"|srsltid|igshid|mc_[ce]id|mkt_tok|_ga|_gl|_hsenc|_hsmi|ref_src|guccounter|guce_referrer(?:_sig)?",
    re.IGNORECASE,
)


def changed_sources(old: Sequence[str] | None, new: Sequence[str] | None) -> tuple[list[str], list[str]]:
    if old is None or new is None or old == new:
        return [], []
    old_pages = {_page(url): url for url in old}
    new_pages = {_page(url): url for url in new}
    return (
        [url for page, url in new_pages.items() if page not in old_pages],
        [url for page, url in old_pages.items() if page not in new_pages],
    )


def _page(url: str) -> str:
    """The part of a URL that says which page it is."""
    try:
        parts = urlsplit(url.strip())
        port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    except ValueError:
        return url
    host = (parts.hostname or "").removeprefix("www.")
    # Escaping undecodable bytes keeps addresses in a legacy encoding distinct.
    parameters = parse_qsl(parts.query, keep_blank_values=True, errors="backslashreplace")
    query = sorted(pair for pair in parameters if not _TRACKING_PARAMETER.fullmatch(pair[0]))
    return f"{host}{port}{unquote(parts.path, errors='backslashreplace').rstrip('/')}?{urlencode(query)}"
