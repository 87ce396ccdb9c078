"""The English that the rules know: function words, and words that take a side."""

import re
from collections.abc import Iterable
from itertools import filterfalse

from brime_common.fields.spelling import NUMBER_WORDS, folded

_FUNCTION_WORDS = """
a about above according across after again against all also although among an and another any are around as
at based be because been before being below between both but by can could currently despite did do does
during each either even every following for from further given had has have he her here his how however i if
in including instead into is it its just let many may me meanwhile might more most much must my neither no
nor not note now of on once one only or other our out over overall per please several s she should since so
some still such than that the their them then there therefore these they this those though through thus to
today under unless unlike until up upon us using very via was we were what when where whereas whether which
while who whom whose why will with within without would yes yet you your
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_MONTHS = "january february march april may june july august september october november december"
MONTHS = _MONTHS.split()
NEGATION = re.compile(
    r"\b(?:not(?! only)|no(?!\.)|never|neither|cannot|yet to|failed to)\b|n't\b", re.IGNORECASE
)

# Each line is one matter, and each part of it one side. Words on one side say the same.
_SIDES = """
approve clear authorize authorise grant allow accept permit uphold upheld ratify pass greenlit approval legal
 / block reject deny refuse ban veto overturn prohibit revoke rejection illegal / pending undecided await
raise hike increase rise rose risen grow grew grown climb jump gain lift boost surge expand higher
 / cut lower reduce decrease fall fell fallen decline drop shrink shrank slash contracted plunge slump
 / unchanged steady flat
win won / lose lost
profit profitable surplus / loss unprofitable deficit
beat exceed / miss
upgrade / downgrade
appoint hire join / resign quit fired dismiss oust depart retire
launch complete resume proceed succeed successful finalize finalise
 / cancel halt suspend abandon scrap terminate withdraw withdrew withdrawn discontinue recall fail collapse
 / delay postpone
open reopen / closed shut
buy bought acquire / sell sold divest
convict guilty / acquit innocent
confirm / dispute retract
public listed / private delisted
positive / negative / stable
safe / unsafe
available / unavailable
solvent / insolvent bankrupt bankruptcy
"""
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W\d_{_UNSPACED}]++|[{_UNSPACED}]")
_ASCII_LETTERS = bytes(byte if byte > 127 or chr(byte).isalpha() else 32 for byte in range(256)).lower()
_FIGURE = re.compile(r"\d[\d.,]*+")


def _forms(word: str) -> set[str]:
    root = word.removesuffix("e")
    endings = {word, f"{word}s", f"{word}es", f"{root}ed", f"{root}ing", f"{word}{word[-1]}ed"}
    return endings | {f"{word[:-1]}ied", f"{word[:-1]}ies"} if word.endswith("y") else endings


# A word's matter and side.
STANCES = {
    form: (matter, side)
    for matter, line in enumerate(_SIDES.strip().replace("\n /", " /").split("\n"))
    for side, words in enumerate(line.split("/"))
    for word in words.split()
    for form in _forms(word)
}
DOWN = STANCES["fall"]


def words(text: str) -> list[str]:
    """In lower case, and without digits or accents."""
    rough = _split(text)
    if text.isascii() or all(map(str.isascii, rough)):
        return rough
    return [word for each in rough for word in ((each,) if each.isascii() else _WORD.findall(folded(each)))]


def word_set(text: str) -> set[str]:
    rough = set(_split(text))
    return rough if text.isascii() else rough.union(words(" ".join(filterfalse(str.isascii, rough))))


def _split(text: str) -> list[str]:
    """Splitting bytes is several times faster than a pattern, which only words beyond ASCII then need."""
    if not text.isascii():
        for mark in "’“”‑–—\u00a0\u202f":
            text = text.replace(mark, " ")
    return text.encode(errors="replace").translate(_ASCII_LETTERS).decode().split()


def figures(text: str, its_words: list[str] | None = None) -> set[str]:
    """What the spellings of each figure have in common: "48" for "$48bn", "48,000 million" and "4.80"."""
    spelled = [str(NUMBER_WORDS[word]) for word in NUMBER_WORDS.keys() & (its_words or words(text))]
    return {
        figure.replace(",", "").replace(".", "").lstrip("0")[:2].rstrip("0") or "0"
        for figure in _FIGURE.findall(text) + spelled
    }


def stems(some_words: Iterable[str]) -> set[str]:
    """The words that carry meaning, cut short so that their endings do not matter."""
    return {word.removesuffix("s")[:6] for word in some_words if word not in FUNCTION_WORDS}
