"""The things that a sentence states: numbers, dates, names and a yes or no. Each compares by meaning."""

import re
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal

from brime_common.changes.questions import Question, Sort
from brime_common.changes.words import DOWN, FUNCTION_WORDS, MONTHS, STANCES, words
from brime_common.fields.citations import URL
from brime_common.fields.spelling import (
    DATE,
    MONTH,
    NUMBER_WORDS,
    QUANTITIES,
    QUANTITY,
    amount,
    currency,
    days,
)

_FIGURE = re.compile(
    rf"""
      (?P<version>\d++(?:\.\d\d?+){{2,3}}(?!\d))(?<!\.\d{{4}})
    | (?P<day>{DATE})
    | (?P<month>(?=[A-Z])(?:{MONTH}|[QH][1-4]),?[ ](?:of[ ])?\d{{4}}\b
        | (?=[A-Z]){MONTH}[ ]\d\d?(?:st|nd|rd|th)?\b | \d\d?(?:st|nd|rd|th)?[ ](?=[A-Z]){MONTH}
        | (?<=[a-z][ ])(?=[A-Z]){MONTH}(?![ ][A-Z]))
    | (?P<year>(?:FY[ ]?)?(?:1[89]|20)\d\d(?:[-–/]\d\d(?:\d\d)?)?(?![\d%]|[.,]\d))
    | (?P<number>{QUANTITY})
    """,
    re.VERBOSE,
)
# Trying that pattern everywhere is slow, so this one finds the places where a figure can start.
_OPENERS = {*NUMBER_WORDS, *MONTHS, *(month[:3] for month in MONTHS), "sept"}
_START = re.compile(
    r"https?://\S++|[-+.$€£¥₹₩]|\d++|[A-Z][A-Za-z]*+|[ (](?=ze|one|t[wehr]|f[oi]|s[ie][xv]|e[il]|ni)"
)
_CAPITAL = "A-ZÀ-ÖØ-ÞĀ-ŽȘȚΑ-ΩА-Я"
_PROPER = rf"[{_CAPITAL}](?:[\w&]|['.-](?=\w))*+(?:(?<=\b[A-Z])\.)?"
_NAME = re.compile(
    rf"""{_PROPER}(?:(?::?[ ]|[ ](?:(?:of|the|on|de|van|von|der|da|al|&)[ ]){{1,2}})
        (?!{MONTH}[ ]\d){_PROPER}){{0,9}}
    (?:[ ]\d{{1,2}}(?:\.\d)?(?=[,.;)]?(?:$|[ ](?:is|was|and|in)\b)))?""",
    re.VERBOSE,
)
_VERDICT = re.compile(r"(?:[\w ]{1,20}: )?(yes|no|not yet)\b(?:[,.;:!]| [–—-]|—|$)", re.IGNORECASE)

# What comes just before or after a claim tells its part in the sentence.
_AS_OF = re.compile(
    r"\b(?:as (?:of|at)|updated|retrieved|accessed|dated|today is|checked)(?: on| in|:)?"
    r"(?: the| end| of| early| mid| late| week| \w+day,){0,4}[ -]$"
)
_CREDITED = ("according to ", "based on ", " per ", "reported by ", "cited by ", "source: ", "data from ")
_REPORTS = re.compile(r"(?:'s)? (?:reported that|reports|data|notes|says|writes|lists|article|page)\b")
_SET_AGAINST = (
    "from|out of|of the|of these|among|among the|across|across the|across all|top|than|versus|vs.|compared to"
    "|compared with|previous|previously|former|formerly|succeeds|succeeded|succeeding|replaces|replaced"
    "|replacing|ahead of|unlike|while|not|including|including a"
)
_COMPARED = tuple(f" {words}{gap}" for words in _SET_AGAINST.split("|") for gap in " -")
_HAS_GONE = re.compile(
    r" (?:has |had |was )?(?:stepped down|resigned|ousted|fired|dismissed"
    r"|left|retired|been replaced|replaced by|.{0,20} until)"
)
_MOVED = re.compile(r"(?: by| of)?(?: about| approximately| roughly)? $")
_ROUGHLY = ("about ", "approximately ", "roughly ", "around ", "~", "≈", "≈ ")
_BOUNDS = dict.fromkeys(["over", "above", "more than", "at least", ">"], "above")
_BOUNDS |= dict.fromkeys(["under", "below", "less than", "fewer than", "at most", "<"], "below")
_FALLS = {word for word, stance in STANCES.items() if stance == DOWN}
_FALLS |= {"down", "loss", "contraction", "minus", "negative"}
_UNIT = re.compile(
    r" ?(km|kilomet|mile|kg|kilogram|tonne|ton\b|lb|pound|f(?:ee|oo)?t\b|met(?:er|re)|[kMGT]Wh?\b|°[CF]|hour"
    r"|minute|day|week|month|year|basis point|bps)|.{0,12}?(?:/| per | an? )(hour|day|week|month|year)\b"
)
_SAME_UNIT = {"kilomet": "km", "kilogram": "kg", "pound": "lb", "feet": "ft", "foot": "ft", "metre": "meter"}
_SAME_UNIT |= {"tonne": "ton", "bps": "basis point"}
_NOT_LABELS = FUNCTION_WORDS | {"exactly", "approximately", "roughly", "total", "nearly"}
_ORDINARY_WORD = re.compile(r"\w{3,}(?:ing|ion|ly|ment|ness|ity|ed|al|ive|ous|ce|age|[^aiu]s|ue|th)")
_OPENS_A_CLAUSE = FUNCTION_WORDS | {"succeeding", "replacing", "former", "formerly", "previously", "led"}
_TITLES = (
    "mr mrs ms dr sir prof inc corp ltd llc plc co ceo cfo cto coo chief executive officer president chair"
)
_TITLES += " chairman s monday tuesday wednesday thursday friday saturday sunday usd eur gbp q h fy"
_NOT_NAMES = FUNCTION_WORDS | _OPENERS | set(_TITLES.split())


@dataclass(slots=True)
class Claim:
    sort: Sort
    text: str
    start: int
    parts: frozenset[str] = frozenset()  # of anything but a plain number
    number: Decimal = Decimal(0)
    unscaled: Decimal | None = None  # 48 for "48 billion"
    units: dict[str, str] = field(default_factory=dict)
    given: bool = False  # the question says it already
    aside: bool = False  # a date of writing, the name of a source, or a remark in brackets
    compared: bool = False  # what the finding is set against: "up from 5%", "succeeding Ada Voss"
    doubtful: bool = False  # it may be an ordinary word, or a label as in "Season 2"
    rough: bool = False  # "about 1,200"

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def agrees_with(self, other: "Claim") -> bool:
        if self.sort != other.sort or bool(self.parts) != bool(other.parts):
            return False
        if self.parts:  # "Voss" is "Ada Voss", and "March 2026" holds "1 March 2026"
            return self.parts <= other.parts or other.parts <= self.parts or _abbreviates(self, other)
        if any(other.units.get(kind, unit) != unit for kind, unit in self.units.items()):
            return False
        return self.number == other.number or _rounds_to(self, other) or _rounds_to(other, self)


def claims(text: str, question: Question, *, names: bool) -> list[Claim]:
    """The names in a plain sentence, or else all its other claims."""
    found = _names(text, question) if names else _figures(text, question)
    bracketed = "(" in text or "[" in text
    for claim in found:
        before = text[: claim.start]
        if bracketed and before.count("(") + before.count("[") > before.count(")") + before.count("]"):
            claim.aside = True
        claim.compared |= f" {before[-20:].lower()}".endswith(_COMPARED)
    return found


def _figures(text: str, question: Question) -> list[Claim]:
    found, end = [], 0
    if verdict := _VERDICT.match(text):
        found.append(Claim("verdict", verdict[1], verdict.start(1), frozenset({verdict[1][0].lower()})))
    for token in _START.finditer(f" {text}"):
        word = token[0]
        if word.isalpha() and not (word.lower() in _OPENERS or (len(word) <= 3 and word.isupper())):
            continue
        start = token.start() - (word not in (" ", "("))
        if start < end or not (match := _FIGURE.match(text, start)):
            continue
        end = match.end()
        before, after = text[max(0, match.start() - 45) : match.start()], text[end : end + 40]
        # 2010 is a year, unless it counts what the question asks for.
        if (
            match["year"]
            and match[0].isdigit()
            and not before.lower().endswith(("in ", "the ", "of ", "for "))
        ):
            counted = {word.removesuffix("s")[:6] for word in words(after)[:1] if after[0] == " "}
            if counted & question.counted:
                found.append(Claim("number", match[0], match.start(), number=Decimal(match[0])))
                found[-1].given = found[-1].number in question.numbers
                continue
        if match["version"]:
            found.append(Claim("number", match[0], match.start(), frozenset({match[0]})))
        elif not match["number"]:
            found.append(_date(match, before, question))
        elif claim := _number(match, before, after, question):
            found.append(claim)
    return found


def _number(match: re.Match[str], before: str, after: str, question: Question) -> Claim | None:
    if re.match(r"st\b|nd\b|rd\b|th\b", after) or before.endswith(("#", "No. ")):
        return None
    number = amount(match)
    if number is None:  # "5 m" is five of some unit
        return Claim("number", match[0], match.start(), frozenset({match[0].replace(" ", "")}))
    claim = Claim("number", match[0], match.start(), number=number, given=number in question.numbers)
    last = before.rstrip("-").rpartition(" ")[2] if before.endswith("-") else "".join(before.split()[-1:])
    is_label = last.isalpha() and (
        before.endswith("-") or (last.istitle() and last.lower() not in _NOT_LABELS)
    )
    claim.doubtful = match[0].lower() == "one" or (is_label and match[0].isdigit())
    claim.doubtful |= after[:1] == "-" and after[1:2].isalpha()
    if match["scale"] and match["digits"]:
        claim.unscaled = amount(QUANTITIES.match(match["digits"]) or match)
    following = "".join(after.split()[:1]).rstrip(".,").lower()
    if code := currency(match["currency"] or following):
        claim.units["currency"] = code
    if unit := _UNIT.match(after):
        claim.units["measure" if unit[1] else "period"] = _SAME_UNIT.get(unit[1], unit[1] or unit[2])
    if bound := _BOUNDS.get(" ".join(before.split()[-2:]).lower()) or _BOUNDS.get(last.lower()):
        claim.units["bound"] = bound
    # A sign may be a dash or a word: "fell by 5%", but not "fell to 5%".
    verb = _MOVED.sub("", before[-35:]).rpartition(" ")[2].lower()
    if number > 0 and (verb in _FALLS or following in _FALLS or f" {before}".endswith(" –")):
        claim.number = -number
    if question.is_unsigned:
        claim.number = abs(number)
    claim.rough = before.endswith(_ROUGHLY)
    return claim


def _date(match: re.Match[str], before: str, question: Question) -> Claim:
    text = match[0].lower()
    if match["day"] and not re.search("[a-z]", text) and len(possible := days(text)) == 1:
        [day] = possible
        text = f"{day.year} {MONTHS[day.month - 1]} {day.day}"
    parts = frozenset(part.lstrip("0") for part in re.findall(r"[qh]?\d+|(?<![a-z])(?!the)[a-z]{3}", text))
    if match["day"] and not re.search("[a-z]", text):  # 03/04/2026 is only itself
        parts = frozenset({text})
    claim = Claim("date", match[0], match.start(), parts, given=all(part in question.lower for part in parts))
    claim.aside = bool(_AS_OF.search(before.lower()))
    return claim


def _names(text: str, question: Question) -> list[Claim]:
    if "://" in text:
        text = URL.sub(lambda url: " " * len(url[0]), text)
    found = (
        _name(match[0], match.start(), text, question)
        for match in _NAME.finditer(text)
        if not text[match.start() - 1 : match.start()].isdigit()
    )
    return [claim for claim in found if claim]


def _name(name: str, start: int, text: str, question: Question) -> Claim | None:
    end = start + len(name)
    label, colon, rest = name.partition(": ")
    if colon and not start and label.count(" ") < 2:  # "Answer: Ada Voss"
        name = rest
    before, after = text[: end - len(name)], text[end : end + 40]
    opens = not before.strip('"“(') or before.endswith((": ", "· "))
    while (
        opens and (first := name.partition(" "))[0].lower() in _OPENS_A_CLAUSE and not first[0][1:].isupper()
    ):
        name, before = first[2], f"{before}{first[0]} "
    parts = set(words(name)) - _NOT_NAMES
    if not parts and name[1:].isupper() and name.lower() in FUNCTION_WORDS:  # "US", "WHO"
        parts = {name.lower()}
    if not parts or (after[:1] == ":" and not before) or re.fullmatch(r"\w+(?:-[a-z]+)+", name):
        return None
    own = {part for part in parts if part.removesuffix("s")[:6] not in question.stems} - question.words
    if name[:3].isupper() and name[:3] in question.initials:
        own = set()  # the question's own name, abbreviated
    own |= {part for part in re.findall(r"\d[\d.]*", name) if part not in question.lower}
    claim = Claim("name", name, end - len(name), frozenset(own or parts), given=not own)
    claim.doubtful = (
        opens and end - len(name) in (start, start + len(label) + 2) and name.istitle() and " " not in name
    )
    if claim.doubtful and _ORDINARY_WORD.fullmatch(name) and not re.match(r" (?:is|was|has)\b|\W*$", after):
        return None
    clause = " " + before[-80:].rpartition(",")[2].lower()
    claim.aside = any(credit in clause for credit in _CREDITED) or bool(_REPORTS.match(after))
    if _HAS_GONE.match(after):
        claim.aside = claim.compared = True
    return claim


def _abbreviates(one: Claim, other: Claim) -> bool:
    short, long = sorted((one.text, other.text), key=len)
    initials = "".join(word[0] for word in long.removeprefix("The ").split() if word[0].isupper())
    return len(initials) > 1 and short.replace(".", "") == initials


def _rounds_to(exact: Claim, rough: Claim) -> bool:
    """4.188 is 4.19, but 4.25 is not 4 or 4.3: with so few digits it may as well have moved."""
    figure = exact.number
    if rough.unscaled is not None and exact.unscaled is None and abs(figure) >= 1000 <= rough.unscaled:
        # "27,754 thousand" is "27,754", where the question names the unit.
        figure *= rough.number / rough.unscaled if abs(figure) * 100 < abs(rough.number) else 1
    shown = rough.number.normalize() if rough.unscaled is not None or rough.rough else rough.number
    _, digits, exponent = shown.as_tuple()
    # "$1.2 billion" for "$1,214 million" is plainly rounded.
    plainly = rough.rough or (rough.unscaled is not None and (exact.unscaled or 1000) >= 1000)
    if figure == rough.number:
        return True
    if len(digits) < 3 - plainly or exponent == 0 or abs(figure.adjusted() - int(exponent)) > 20:
        return False
    return figure.quantize(shown, ROUND_HALF_UP) == shown
