"""Which source a marker such as [3] means.

A marker counts the result's sources from 1, unless the answer has a numbered source list of its own. Then it
means that list's entry, which may be anywhere among the sources, or nowhere. A wrong page is worse than none.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol
from urllib.parse import parse_qsl, unquote, urlencode

_NUMBERS = r"\d{1,3}(?:[ ]?[,;，、–—‑-][ ]?\^?\d{1,3}){0,30}+"
_TARGET = r"(?:[^\s()]|\([^\s()]{0,200}+\)){1,2000}+"
# Group 1 or 2 holds the numbers, and group 3 the target of a marker that is a link.
MARKER = re.compile(
    rf"\[\^?(?i:sources?:?[ ])?({_NUMBERS})\](?!\(https?:)|(?:【|\[\[?)({_NUMBERS})"
    rf"(?:(?:†[^】\n]{{0,80}}+)?】|\]\]?\((https?://{_TARGET})\))"
)
URL = re.compile(r"https?://(?:[^\s()<>\[\]|\"`*\u3000-\u30ff\uff00-\uffef]|\([^\s()]{0,200}+\)){1,2000}+")

_HEADING = re.compile(
    r"[\s#*_>-]{0,12}+(?:[^\w\s\"']{1,2} )?(?:\d{1,2}\W{1,3})?"
    r"(?:(?:key|main|primary|cited|data|selected|list of)[ ])?"
    r"(?:(?:sources?|references?|citations?|bibliography|works cited|footnotes)"
    r"(?:[ ](?:used|cited|consulted|list|(?:and|&)[ ]\w{1,12}|\([^()]{1,40}\)))?"
    r"|quellen|fuentes|références|参考文献|参考资料|出典|来源)[\W_]{0,12}+",
    re.IGNORECASE,
)
_ENTRY = re.compile(r"[\s>*_+•|-]{0,12}+(?:(?:\\?\[\^?|【)(\d{1,3})\\?[\]】]|(\d{1,3})(?:[.)]\**\s|\s?\|))")
_INLINE_LIST = re.compile(r"[\W_]{0,8}+(?:sources?|references?)[*_]{0,2}:[*_\s]{1,6}+(?=\[\d)", re.IGNORECASE)
_TITLE = re.compile(r" [*_\"“]{0,3}[A-Z]")
_TITLED = re.compile(r"\[1\] [A-Z][^\[\]]{1,300}+\[2\] [A-Z]")
# Not "ref" or "source": some sites select content with them.
_TRACKING_PARAMETER = re.compile(
    r"(?:utm|mtm|pk|hsa)_.*|(?:g|d|fb|ms|y|tw|tt)clid|msclkid|[gw]braid|gclsrc|gad_source|gad_campaignid"
    r"|srsltid|igshid|mc_[ce]id|mkt_tok|_ga|_gl|_hsenc|_hsmi|ref_src|guccounter|guce_referrer(?:_sig)?",
    re.IGNORECASE,
)


class Source(Protocol):
    @property
    def url(self) -> str: ...

    @property
    def title(self) -> str: ...


class Citations:
    """The citations of one answer. `body` is the answer without its own source list."""

    def __init__(self, answer: str, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._positions: dict[str, int] | None = None
        self._urls: dict[int, str | None] = {}
        self.body, self._own = _split(answer)

    def url(self, number: int) -> str | None:
        """The page that [number] means."""
        if not self._own:
            return self._sources[number - 1].url or None if 0 < number <= len(self._sources) else None
        if number not in self._urls:
            pages = {self._listed(entry) for entry in self._own.get(number, [])}
            self._urls[number] = pages.pop() if len(pages) == 1 else None
        return self._urls[number]

    def position_of(self, url: str) -> int | None:
        if self._positions is None:
            numbered = reversed(list(enumerate(self._sources, 1)))
            self._positions = {page(source.url): at for at, source in numbered if source.url}
        return self._positions.get(page(url))

    def urls(self, text: str) -> list[str]:
        """The pages that a piece of the answer cites, by marker or by link, each once."""
        marked = [self.url(n) for marker in MARKER.finditer(text) if not marker[3] for n in numbers(marker)]
        linked = [_trimmed(url) for url in URL.findall(text)]
        return list(dict.fromkeys(url for url in marked + linked if url))

    def _listed(self, entry: str) -> str | None:
        if found := URL.search(entry):
            url = _trimmed(found[0])
            if any(source.url == url for source in self._sources):
                return url
            position = self.position_of(url)
            return self._sources[position - 1].url if position else url
        title = entry.strip(' *_."“”:|').casefold()
        named = {source.url for source in self._sources if title and source.title.casefold() == title}
        return named.pop() or None if len(named) == 1 else None


def numbers(marker: re.Match[str]) -> list[int]:
    """The numbers that a match of MARKER stands for: 6, 7 and 8 for [6-8]."""
    found: list[int] = []
    for first, last in re.findall(r"(\d+)(?: ?[–—‑-] ?\^?(\d+))?", marker[1] or marker[2]):
        if 0 <= int(last or first) - int(first) <= 30:
            found += range(int(first), int(last or first) + 1)
    return found


@lru_cache(maxsize=256)
def page(url: str) -> str:
    """The part of a URL that says which page it is."""
    address, _, query = url.strip().partition("#")[0].partition("?")
    host, _, path = address.split("://", 1)[-1].partition("/")
    host = host.lower().removeprefix("www.").removesuffix(":443").removesuffix(":80")
    if query:
        # Escaping undecodable bytes keeps addresses in a legacy encoding distinct.
        parameters = parse_qsl(query, keep_blank_values=True, errors="backslashreplace")
        query = urlencode(sorted(pair for pair in parameters if not _TRACKING_PARAMETER.fullmatch(pair[0])))
    return f"{host}/{unquote(path, errors='backslashreplace').rstrip('/')}?{query}"


def _trimmed(url: str) -> str:
    return url.rstrip(".,;:!?'")


@lru_cache(maxsize=4)  # the fields, the comparison and the report each ask for the same answer
def _split(answer: str) -> tuple[str, dict[int, list[str]]]:
    """The answer's prose, and the entries of its own source list by number."""
    body: list[str] = []
    entries: dict[int, list[str]] = {}
    under_heading = False
    last: list[str] | None = None
    for line in answer.split("\n"):
        if not line.strip():
            body.append(line)
        elif len(line) < 80 and _HEADING.fullmatch(line):
            under_heading = True
        elif (inline := _INLINE_LIST.match(line)) and ("://" in line or _TITLED.search(line)):
            parts = re.split(r"\[(\d{1,3})\]", line[inline.end() :])
            for number, text in zip(parts[1::2], parts[2::2], strict=True):
                entries.setdefault(int(number), []).append(text)
        elif (entry := _ENTRY.match(line)) and _is_entry(entry, line[entry.end() :], under_heading):
            last = entries.setdefault(int(entry[1] or entry[2]), [])
            last.append(line[entry.end() :])
        elif last and "://" not in last[-1] and URL.match(line.lstrip(" \t-*<")):
            last[-1] += " " + line  # the address is on a line of its own
        elif not (under_heading and "://" in line and line.lstrip()[0] in "-*•h["):
            under_heading = under_heading and line.lstrip()[0] == "|"
            last = None
            body.append(line)
    return "\n".join(body), entries


def _is_entry(start: re.Match[str], rest: str, under_heading: bool) -> bool:
    if MARKER.match(rest.lstrip(" ,")) or not any(map(str.isalpha, rest)):
        return False  # a row of markers
    if start[1]:
        return under_heading or ("://" in rest and not rest.startswith("(")) or bool(_TITLE.match(rest))
    if MARKER.search(rest) and "://" not in rest:
        return False  # a numbered statement that cites a source
    # An ordinary numbered list may hold links too, so without a heading an entry must end in a bare address.
    return under_heading or rest.rsplit(maxsplit=1)[-1].startswith(("http://", "https://"))
