"""What differs between two answers to one question. It compares text and never judges meaning."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from pydantic import BaseModel, ConfigDict

Kind = Literal["new", "identical", "text", "facts"]
Op = Literal["same", "added", "dropped"]


class Change(BaseModel):
    """How an answer differs from the last one. "text" does not say that the meaning is the same."""

    model_config = ConfigDict(frozen=True)

    kind: Kind
    sources_added: list[str] = []
    sources_dropped: list[str] = []
    figures_added: list[str] = []
    figures_dropped: list[str] = []
    diff: list[tuple[Op, str]] = []


def compare(
    previous_answer: str | None,
    previous_urls: Sequence[str] | None,
    answer: str,
    urls: Sequence[str] | None,
) -> Change:
    """Compare an answer with the previous one. Sources are compared only if both lists are known."""
    if previous_answer is None:
        return Change(kind="new")
    sources_added, sources_dropped = _changed_sources(previous_urls, urls)
    if answer == previous_answer:
        kind: Kind = "facts" if sources_added or sources_dropped else "identical"
        return Change(kind=kind, sources_added=sources_added, sources_dropped=sources_dropped)
    figures_added, figures_dropped = _changed_figures(previous_answer, answer)
    return Change(
        kind="facts" if sources_added or sources_dropped or figures_added or figures_dropped else "text",
        sources_added=sources_added,
        sources_dropped=sources_dropped,
        figures_added=figures_added,
        figures_dropped=figures_dropped,
        diff=_word_diff(previous_answer, answer),
    )


# Sources

# Not "ref" or "source": some sites select content with them.
_TRACKING_PARAMETER = re.compile(
    r"(?:utm|mtm|pk|hsa)_.*|(?:g|d|fb|ms|y|tw|tt)clid|msclkid|[gw]braid|gclsrc|gad_source|gad_campaignid"
    r"|srsltid|igshid|mc_[ce]id|mkt_tok|_ga|_gl|_hsenc|_hsmi|ref_src|guccounter|guce_referrer(?:_sig)?",
    re.IGNORECASE,
)


def _changed_sources(old: Sequence[str] | None, new: Sequence[str] | None) -> tuple[list[str], list[str]]:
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


# Figures. Repeats in these patterns are bounded or possessive, which keeps every scan linear.

_NOT_FIGURES = re.compile(
    r"""
      https?:// (?a:[\w!#$%&'+,./:;=?@~-]++ | \([\w%,.-]{0,200}+\))*+               # a bare URL
    | \]\( (?:[^\s()]|\([^\s()]{0,200}+\)){1,2000}+ \)                              # a link's target
    | \[\^?\d{1,3} (?:[ ]?[,;–-][ ]?\d{1,3}){0,30} \] (?:\([^\s()]{1,2000}+\))?     # [1], [2, 3], [^4]
    | 【\d{1,3}(?:†[^】\n]{0,80}+)?】
    | \n[ \t>#]{0,20}+ \d{1,3}[.)](?=[ \t])                                         # list numbering
    """,
    re.VERBOSE,
)
_GAP = r"(?:[^\S\n]{1,3}+\n?|\n)"
_CURRENCY = r"(?:(?:[A-Z]{1,3})?[$¢£¥₠-⃀￥＄]|(?:USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|INR|KRW|BRL|Rs\.?)[ ]?)"
_MONTH = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)(?:\.(?=[ ]\d))?)(?![A-Za-z])"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?(?!\w|[.,]\d|%)"
_MAGNITUDE = r"(?i:hundred|thousand|[mb]illion|trillion|lakh|crore|[bmt]n|square|cubic|metric|degree)s?\b"
_NUMBER_WORD = (
    r"(?i:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:-[a-z]{3,5})?|half|twice|dozens?"
    r"|(?:hundred|thousand|million|billion|trillion)s?)\b"
)
_NUMBER = r"(?:\d++|\.\d++)(?:[.,:/'’]\d++|[ \u00a0\u202f]\d{3}(?!\d))*+(?:[eE][-+]?\d++)?"
_NEVER_A_UNIT = (
    r"(?:a|an|and|are|as|at|but|by|for|from|had|has|have|in|is|of|on|or|per|than|that|the|to|was|were"
    r"|when|which|while|will|with)\b"
)
_KANJI_DIGITS = "〇一二三四五六七八九十百千"
_KANJI_OR_KATAKANA = r"[\u4e00-\u9fff\u30a1-\u30fc]"
_LETTER = r"[^\W\d_\u3040-\u30ff\u4e00-\u9fff]"
# No list of units is complete, so whatever word follows a plain number counts as its unit.
_UNIT = (
    rf"(?:{_GAP}?(?:[%％‰×]|°[ ]?[CF]?|[$¢£¥₠-⃀](?!\d))|[ ]?{_KANJI_OR_KATAKANA}{{1,4}}+"
    rf"|(?:-|{_GAP})?(?!{_NEVER_A_UNIT}){_LETTER}{{1,30}}+)"
)
_RATE = rf"(?:(?:/|[ ]per[ ]){_LETTER}{{1,30}}+|[ ]an?[ ](?:hour|day|week|month|year)\b)"
_UP = (
    "up|rose|rises?|risen|grew|grown|gain(?:ed|s)?|increased?|climbed|jumped"
    "|plus|over|above|more|higher|least"
)
_DOWN = (
    "down|fell|falls?|fallen|shrank|lost|loss|decreased?|declined?|drop(?:ped)?|minus|negative|under|below"
    "|less|fewer|lower|most"
)
_FIGURE = re.compile(
    rf"""
    (?: (?<![A-Za-z])(?=[A-Za-z]) | (?=[\d(.<>≤≥~≈±▲△▼+−–－$¢£¥₠-⃀￥＄¼-¾⅐-⅞{_KANJI_DIGITS}-]) )  # speed
    (?P<before> (?i:{_UP}|{_DOWN}) (?:[ ](?:by|of|than))? [ ] | \( )?
    (?P<figure>
        \d{{4}}-\d\d-\d\d (?:[T ]\d\d:\d\d(?::\d\d)?Z?)?
      | \d{{4}}年 (?:\d{{1,2}}月 (?:\d{{1,2}}日)?)?
      | (?:{_DAY}[ ](?:of[ ])?)? {_MONTH} (?:[ ]{_DAY})? (?:,?[ ]\d{{4}}(?!\d))?
      | (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b
      | (?:[QH][1-4][ ])? (?:19|20)\d\d (?=[ ](?:{_NEVER_A_UNIT}) | [.,;:)](?!\d) | $)
      | (?<=\b[Ii]n[ ]) (?:19|20)\d\d (?<!00) (?=[ ](?!{_MAGNITUDE})[A-Za-z])        # "in 2026 sales"
      | (?!{_CURRENCY}) [A-Z][A-Za-z]{{0,20}}+ -? \d++ (?:\.\d++)*+ [A-Za-z%]{{0,20}}+  # Q3, GPT-4o
      | (?:[<>≤≥~≈±▲△▼][ ]?)? (?:(?<![\dA-Za-z%])[-+−–－])?
        (?: {_CURRENCY} [ ]? [-+−]? {_NUMBER} (?:[A-Za-z]{{1,3}}+\b)? (?:{_GAP}{_MAGNITUDE}){{0,2}}
            (?:[ ](?:{_CURRENCY})(?<![ ])(?!\d))?
          | (?:{_NUMBER} | {_NUMBER_WORD} | [¼-¾⅐-⅞] | [{_KANJI_DIGITS}]{{1,12}}+(?=[万億兆円倍割年月]))
            (?:{_GAP}{_MAGNITUDE}){{0,2}} {_UNIT}?
        ) {_RATE}?
    )
    (?P<after> [ ](?:higher|lower|more|less|fewer|increase|decrease|rise|drop|gain|loss|decline)\b | \) )?
    """,
    re.VERBOSE,
)
_UP_WORD = re.compile(rf"\b(?:{_UP})\b", re.IGNORECASE)
_DOWN_WORD = re.compile(rf"\b(?:{_DOWN})\b", re.IGNORECASE)


class _Figure(NamedTuple):
    identity: str
    written: str
    phrase: str


def _figures(text: str) -> list[_Figure]:
    without_emphasis = text.replace("*", "").replace("`", "")
    prose = _NOT_FIGURES.sub(" ", f"\n{without_emphasis}")
    return [_figure(*match.groups("")) for match in _FIGURE.finditer(prose)]


@lru_cache(maxsize=1024)
def _figure(before: str, written: str, after: str) -> _Figure:
    written = " ".join(written.split())
    identity = unicodedata.normalize("NFKC", written).replace("−", "-").replace("–", "-").replace(" ", "")
    # A sign may be a word ("fell 5%", "5% lower") or an accountant's brackets.
    if _DOWN_WORD.search(before + after) or (before, after) == ("(", ")"):
        identity += "↓"
    elif _UP_WORD.search(before + after):
        identity += "↑"
    else:
        before = after = ""
    return _Figure(identity, written, before + written + after)


def _changed_figures(old_text: str, new_text: str) -> tuple[list[str], list[str]]:
    # No figure spans a blank line, so the paragraphs that open and close both answers need no scan.
    _, old_paragraphs, new_paragraphs, _ = _common_ends(old_text.split("\n\n"), new_text.split("\n\n"))
    old, new = _figures("\n\n".join(old_paragraphs)), _figures("\n\n".join(new_paragraphs))
    added, dropped = _surplus(new, old), _surplus(old, new)
    if not added and not dropped:
        # The same figures in another order may now belong to other things.
        moved = [(was, now) for was, now in zip(old, new, strict=True) if was.identity != now.identity]
        dropped, added = [was for was, _ in moved], [now for _, now in moved]
    on_both_sides = {figure.written for figure in added} & {figure.written for figure in dropped}

    def labels(figures: list[_Figure]) -> list[str]:
        return list(dict.fromkeys(f.phrase if f.written in on_both_sides else f.written for f in figures))

    return labels(added), labels(dropped)


def _surplus(figures: list[_Figure], others: list[_Figure]) -> list[_Figure]:
    """The figures that occur more often here than among the others."""
    extra = Counter(figure.identity for figure in figures) - Counter(figure.identity for figure in others)
    return [figure for figure in figures if figure.identity in extra]


# The word diff

_CONTEXT = 60  # characters kept on each side of a change
_WINDOW = 4096  # tokens aligned at a time
_WORD_BUDGET = 400_000  # past this many words, changed sentences are shown whole
_SHORTEST_ISLAND = 4  # a shorter match between two changes is chance, and hard to read

_SENTENCE = re.compile(r"(?:[^\n.!?。！？]++|[.!?](?!\s))*+(?:[.!?。！？]|\n++)?")
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\s*+(?:\d++(?:[.,]\d++)*+%?|[^\W{_UNSPACED}]++|.)|\s++")


class _Stretch(NamedTuple):
    """Text before and after. Both sides are equal where nothing changed."""

    old: str
    new: str


def _word_diff(old: str, new: str) -> list[tuple[Op, str]]:
    pieces: list[tuple[Op, str]] = []
    stretches = _merged(list(_stretches(old, new)))
    stretches = _merged(list(_without_islands(stretches)))
    for index, (was, now) in enumerate(stretches):
        if was == now:
            pieces.append(("same", _elided(was, first=index == 0, last=index == len(stretches) - 1)))
        else:
            pieces += [("dropped", was), ("added", now)]
    return [(op, text) for op, text in pieces if text]


def _stretches(old: str, new: str) -> Iterator[_Stretch]:
    """Align sentences, then the words of those that changed."""
    budget = _WORD_BUDGET
    for stretch in _align(_SENTENCE.findall(old), _SENTENCE.findall(new)):
        if all(stretch) and stretch.old != stretch.new and budget >= 0:
            old_words, new_words = _WORD.findall(stretch.old), _WORD.findall(stretch.new)
            yield from _align(old_words, new_words, give_up_past=budget)
            budget -= len(old_words) + len(new_words)
        else:
            yield stretch


def _align(old: list[str], new: list[str], give_up_past: float = float("inf")) -> Iterator[_Stretch]:
    head, old, new, tail = _common_ends(old, new)
    matches = _matches(old, new) if len(old) + len(new) <= give_up_past else iter(())
    same = head
    old_at = new_at = 0
    for i, j in chain(matches, [(len(old), len(new))]):
        if i > old_at or j > new_at:
            was, now = "".join(old[old_at:i]), "".join(new[new_at:j])
            if was[:1] == now[:1] == " ":  # words carry the space before them, which did not change
                same.append(" ")
                was, now = was[1:], now[1:]
            yield from (_unchanged(same), _Stretch(was, now))
            same = []
        same += old[i : i + 1]
        old_at, new_at = i + 1, j + 1
    yield _unchanged(same + tail)


def _unchanged(tokens: list[str]) -> _Stretch:
    text = "".join(tokens)
    return _Stretch(text, text)


def _common_ends(old: list[str], new: list[str]) -> tuple[list[str], list[str], list[str], list[str]]:
    """The shared head, the middle of each, and the shared tail."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    return old[:head], old[head : len(old) - tail], new[head : len(new) - tail], old[len(old) - tail :]


def _common_length(old: list[str], new: list[str]) -> int:
    differences = (index for index, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differences, min(len(old), len(new)))


def _matches(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Positions of matching tokens, found a window at a time so that the cost stays linear."""
    old_at = new_at = 0
    while old_at < len(old) and new_at < len(new):
        pairs = _common_subsequence(old[old_at : old_at + _WINDOW], new[new_at : new_at + _WINDOW])
        if max(len(old) - old_at, len(new) - new_at) <= _WINDOW:
            yield from ((old_at + i, new_at + j) for i, j in pairs)
            return
        # Matches near the window's edge may be wrong, so the next window looks at them again.
        step = next((pair for pair in pairs if max(pair) >= _WINDOW // 2), (_WINDOW // 2, _WINDOW // 2))
        yield from ((old_at + i, new_at + j) for i, j in pairs if i < step[0])
        old_at, new_at = old_at + step[0], new_at + step[1]


def _common_subsequence(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """A longest common subsequence, by the bit-vector method.

    Unlike difflib's, its cost does not depend on how repetitive the text is. Bit k of a row stands for the
    k-th old token from the end, and is clear where that token lengthens the subsequence.
    """
    places: dict[str, int] = {}
    for bit, token in enumerate(reversed(old)):
        places[token] = places.get(token, 0) | 1 << bit
    row = all_bits = (1 << len(old)) - 1
    rows = []
    for token in reversed(new):
        hits = row & places.get(token, 0)
        row = ((row + hits) | (row - hits)) & all_bits
        rows.append(row)
    pairs = []
    i = j = 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            pairs.append((i, j))
            i, j = i + 1, j + 1
        elif rows[-1 - j] >> (len(old) - 1 - i) & 1:
            i += 1
        else:
            j += 1
    return pairs


def _merged(stretches: list[_Stretch]) -> list[_Stretch]:
    runs = groupby(filter(any, stretches), key=lambda stretch: stretch.old == stretch.new)
    return [_Stretch(*map("".join, zip(*run, strict=True))) for _, run in runs]


def _without_islands(stretches: list[_Stretch]) -> Iterator[_Stretch]:
    for index, (was, now) in enumerate(stretches):
        if was == now and len(was) < _SHORTEST_ISLAND and 0 < index < len(stretches) - 1:
            yield from (_Stretch(was, ""), _Stretch("", now))
        else:
            yield _Stretch(was, now)


def _elided(text: str, *, first: bool, last: bool) -> str:
    # Cut at a space where there is one, so that no half word or half figure is shown.
    head = "" if first else text[: text.rfind(" ", 0, _CONTEXT) + 1 or _CONTEXT]
    space = text.find(" ", -_CONTEXT)
    tail = "" if last else text[space if space >= 0 else -_CONTEXT :]
    return f"{head}…{tail}" if len(text) > _CONTEXT * (3 - first - last) else text
