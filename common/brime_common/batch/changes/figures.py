"""Which figures and dates differ. Repeats in the patterns are bounded or possessive, so scans are linear."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from brime_common.batch.changes.diff import common_ends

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


def changed_figures(old_text: str, new_text: str) -> tuple[list[str], list[str]]:
    # No figure spans a blank line, so the paragraphs that open and close both answers need no scan.
    _, old_paragraphs, new_paragraphs, _ = common_ends(old_text.split("\n\n"), new_text.split("\n\n"))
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
