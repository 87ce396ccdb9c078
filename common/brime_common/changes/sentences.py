"""An answer as sentences, and which of them are likely to hold the finding.

Most sentences of an essay are never read closely, so all but the text of one is worked out on first use.
"""

import re
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from brime_common.changes.claims import Claim, claims
from brime_common.changes.questions import Question, Sort
from brime_common.changes.words import NEGATION, STANCES, figures, stems, words
from brime_common.fields.citations import URL
from brime_common.fields.spelling import plain, uncited

T = TypeVar("T")

_LONGEST = 700  # a longer sentence is read in pieces, which bounds the work on each

_END = re.compile(
    r"""[.!?。！？](?:(?<=[。！？])(?:[\[【]\d{1,3}[\]】]){0,20}+
    | (?=[*"”)\[ ])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs|Co|Jr)\.)(?<!\.[a-z]\.)(?<!approx\.)
      (?<!\b(?:Mrs|Inc|Ltd|Jan|Feb|Mar|Apr|Aug|Sep|Oct|Nov|Dec|est)\.)(?<!\b(?:Corp|Sept|Prof)\.)
      [*"”)]{0,4}+(?:[ ]?\[[\d, –-]{1,30}+\]){0,20}+[ ]++(?![a-z]))""",
    re.VERBOSE,
)
_BULLET = re.compile(r"[> ]*+(?:[-*+•]|\d{1,2}[.)])\s++")
_BOLD = re.compile(r"\*\*(.{1,400}?)\*\*")
_BOLD_LABEL = re.compile(r"\*\*[A-Z][a-z]+(?: [a-z/&]+){1,3}:?\*\*:?")
_CITED = re.compile(r"[\[【][\d, ^–-]{1,30}+[\]】]")
_CONCLUDES = re.compile(
    r"\b(?:answer|summary|conclusion|bottom line|results?|key findings?|total|tl;dr|in short|verdict"
    r"|therefore|takeaways?)\b"
)
_THEREFORE = (
    "Therefore",
    "In short",
    "In summary",
    "In total",
    "Total",
    "**Total",
    "The answer",
    "The total",
)
_METHOD = re.compile(r"[\W\d]*+(?:how|method\w*|sources?|definitions?|scope|background|context|why)\b")


class lazy(Generic[T]):
    """`functools.cached_property` without its lock, which costs more here than the work does."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> T:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


class Sentence:
    is_row = is_item = False
    leads = False  # it opens the answer, or a section that sums it up
    prominence = 0.0  # from its place in the answer

    def __init__(self, raw: str, question: Question) -> None:
        self.raw = raw
        self._question = question

    @lazy
    def key(self) -> str:
        """Equal for sentences that differ only in blanks, emphasis and citations."""
        bare = _CITED.sub("", self.raw) if "[" in self.raw or "【" in self.raw else self.raw
        return bare.replace("*", "").replace(" ", "")

    @lazy
    def text(self) -> str:
        text = uncited(plain(self.raw.replace("<br>", " ")))
        return " · ".join(filter(None, map(str.strip, text.split("|")))) if self.is_row else text

    @lazy
    def words(self) -> list[str]:
        return words(URL.sub("", self.raw) if "://" in self.raw else self.raw)

    @lazy
    def figures(self) -> set[str]:
        return figures(self.raw, self.words)

    @lazy
    def stems(self) -> set[str]:
        return stems(self.words)

    @lazy
    def relevance(self) -> float:
        """How much of the question it takes up, from 0 to 1."""
        asked = self._question.stems
        return min(1.0, len(self.stems & asked) / max(2.0, 0.7 * len(asked)))

    @lazy
    def weight(self) -> float:
        return self.prominence + 3 * self.relevance

    @lazy
    def bold(self) -> list[str]:
        """What is in bold, other than a label."""
        spans = _BOLD.finditer(self.raw) if "**" in self.raw else ()
        return [
            uncited(plain(span[1])) for span in spans if ":" not in self.raw[span.end() - 3 : span.end() + 1]
        ]

    @lazy
    def stances(self) -> dict[int, dict[tuple[int, bool], str]]:
        """For each matter, the sides taken and whether each is denied, with the word that does so."""
        taken: dict[int, dict[tuple[int, bool], str]] = {}
        if STANCES.keys().isdisjoint(self.words):
            return taken
        for word in re.finditer(r"[A-Za-z]+", self.text):
            if stance := STANCES.get(word[0].lower()):
                clause = re.split(r"[,;]| but | and ", self.text[max(0, word.start() - 25) : word.start()])[
                    -1
                ]
                side = stance[1], bool(NEGATION.search(clause))
                taken.setdefault(stance[0], {}).setdefault(side, word[0])
        return taken

    @property
    def stance(self) -> str:
        """The first word that takes a side, or ""."""
        return next((word for sides in self.stances.values() for word in sides.values()), "")

    @lazy
    def claims(self) -> list[Claim]:
        return sorted(self._names + self._figures, key=lambda claim: claim.start)

    def claims_of(self, sort: Sort) -> list[Claim]:
        return self._names if sort == "name" else [claim for claim in self._figures if claim.sort == sort]

    @lazy
    def _names(self) -> list[Claim]:
        return claims(self.text, self._question, names=True)

    @lazy
    def _figures(self) -> list[Claim]:
        return claims(self.text, self._question, names=False)


def sentences(body: str, question: Question) -> list[Sentence]:
    found: list[Sentence] = []
    prose = 0  # sentences so far, other than table rows and echoes
    opening = True  # no heading has followed the first prose yet
    since_cue = 9  # sentences since a heading such as "Summary"
    lines = [stripped for line in body.rpartition("</think>")[2].split("\n") if (stripped := line.strip())]
    for at, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        is_row = line.count("|") > 1
        if not line.strip("|-:*_= ") or (is_row and following and not following.strip("|-: ")):
            continue
        if following and not is_row and _is_heading(line, first=at == 0):
            since_cue = 0 if _CONCLUDES.search(line.lower()) and not _METHOD.match(line.lower()) else 9
            opening = opening and not prose
            continue
        bullet = _BULLET.match(line)
        if at == 0 and line[0].isdigit() and not line.startswith("1"):
            bullet = None  # "4. There are four."
        for raw in _split(line[bullet.end() :] if bullet else line.lstrip("# "), whole=is_row):
            sentence = Sentence(raw, question)
            found.append(sentence)
            if (colon := raw.find(":", 0, 120)) > 0:
                concludes = bool(_CONCLUDES.search(raw[: min(colon, 50)].partition("(")[0].lower()))
            else:
                concludes = raw.startswith(_THEREFORE)
            if prose < 3 and raw.rstrip("* ").endswith(("?", question.text or "?")):
                sentence.prominence = -6  # it only echoes the question
                continue
            place = -2 if is_row else (3 if at < 4 else 1.5) / (1 + prose) - (0.7 if bullet else 0)
            if prose == 0 and not (is_row or bullet) and len(raw) < 45 and not raw.rstrip("* ").endswith(":"):
                place += 2  # so short an opening is the bare answer
            sentence.prominence = place + (2 if concludes or since_cue == 0 else 0)
            sentence.leads = concludes or (opening and prose < 2 and not is_row) or since_cue < 2
            sentence.is_row, sentence.is_item = is_row, bool(bullet)
            prose += not is_row
            since_cue += 1
    if len(found) > 2 and not found[-1].is_item and len(found[-1].raw) > 30:
        found[-1].prominence += 1  # working ends in its result
    return found


def _is_heading(line: str, *, first: bool) -> bool:
    if line[0] == "#":
        return True
    if len(line) > 50 or line[-1] in ".!":
        return False
    if _BOLD_LABEL.fullmatch(line):
        return not first
    titled = _CONCLUDES.search(line.lower()) or _METHOD.match(line.lower())
    return bool(titled) and not re.search(r"\d|: *\S", line.rstrip("*"))


def _split(line: str, *, whole: bool) -> list[str]:
    ends = [] if whole else [end.end() for end in _END.finditer(line)]
    if not ends and len(line) <= _LONGEST:
        return [line] if line else []
    pieces, start = [], 0
    for end in [*ends, len(line)]:
        while end - start > _LONGEST:
            cut = line.rfind(" ", start + _LONGEST // 2, start + _LONGEST) + 1 or start + _LONGEST
            pieces.append(line[start:cut])
            start = cut
        if start < end:
            pieces.append(line[start:end])
        start = end
    return pieces
