"""One written value, as its field's type. Whatever would need a guess raises `NoValue` with the reason."""

import math
import operator
import re
from datetime import date, datetime
from decimal import Decimal
from enum import Enum

from brime_common.display import one_line
from brime_common.fields.citations import MARKER
from brime_common.fields.sameness import REMARK, text_key
from brime_common.fields.specs import NUMBER_LIMITS, Spec, Value, name_key
from brime_common.fields.spelling import (
    DATE,
    DATES,
    MONTH,
    QUANTITIES,
    SCALES,
    amount,
    currency,
    days,
    plain,
    uncited,
)

LONGEST_VALUE = 2_000

_UNKNOWN = re.compile(
    r"""\W*$ | (?:n/?a|null|nil|none|tb[adc])\W*(?:$|[(;,–—]|\s-)
    | (?:(?:currently|still|value|data|information|it|is)\ ){0,3}
      (?: unknown(?!\ (?-i:[A-Z][a-z]))|unclear|unavailable|undisclosed|unspecified|undetermined|unconfirmed
        | unreported|uncertain
        | not\ (?:(?:yet|publicly|explicitly|clearly|been)\ ){0,2}
          (?:known|available|disclosed|specified|stated|found|reported|provided|given|mentioned|applicable
            |announced|confirmed|determined|clear|in\ the\ sources)
        | no\ (?:(?:public|reliable)\ )?(?:data|information|sources?|evidence|record|figure|date|mention)
        | (?:could\ not|cannot|can't|unable\ to)\ (?:be\ )?(?:determine|f[io]u?nd|verif|confirm)\w*
        | insufficient\ \w+|(?:the\ )?sources\ (?:do\ not|don't)\ \w+
        | to\ be\ (?:announced|determined|confirmed)
      )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(?:or|vs|versus|others?|another|either|disputed|conflict\w*|range[sd]?)\b", re.I)
_WHEN = re.compile(
    r"\b(?i:as[ ](?:of|at)|in|on|for|since|at)[ ]"
    r"(?:(?i:the|end|of|fiscal|year|early|mid|late|[QH][1-4]|FY)[ -]){0,5}"
    rf"(?:{DATE}|(?:{MONTH},?[ ]|FY)?(?:19|20)\d\d\b)",
    re.VERBOSE,
)
_ROUGHLY = re.compile(
    r"(?:(?:about|approx(?:imately|\.)?|around|roughly|circa|ca?\.|an?|estimated"
    r"|est\.|exactly|total|of|[~≈约約]) ?)*",
    re.IGNORECASE,
)
_BOUND = re.compile(
    r"[<>≤≥±+]|\b(?:over|under|above|below|than|least|most|up to|between|nearly|almost|or (?:more|less|fewer"
    r"|higher|lower|so)|plus|before|after|by|until)\b",
    re.IGNORECASE,
)
_ALTERS_A_NUMBER = re.compile(
    r"\b(?:loss|deficit|decline|decrease|drop|down|lower|negative|dozen|half|thirds?|quarters|not|bps"
    r"|\w*illi(?:on|ard)\w*|(?:m|b|tr)ill|thousands?|hundreds?)\b|^(?:[^\s.,;:)/a-zA-Z$€£¥円元人社件°×-]|(?:s|st|nd|rd|th)\b)",
    re.IGNORECASE,
)
_COMPARISONS = dict(zip(NUMBER_LIMITS, (operator.ge, operator.le, operator.gt, operator.lt), strict=True))
_UNITS = SCALES | {"bn": 9, "mn": 6}
_DOLLARS = {
    "Canadian": "CAD",
    "Australian": "AUD",
    "Hong Kong": "HKD",
    "Singapore": "SGD",
    "New Zealand": "NZD",
}
_BOOLEANS = {"yes": True, "true": True, "y": True, "no": False, "false": False, "n": False}


class NoValue(Exception):
    """Its text starts with a code: unknown, range, ambiguous or invalid."""

    def __init__(self, code: str, why: str, written: object = None) -> None:
        super().__init__(f"{code}: {why}" + ("" if written is None else f' ("{one_line(str(written), 80)}")'))


def read_value(name: str, spec: Spec, written: object) -> Value:
    """Text from an answer, or a value from JSON or an extractor, as the type of its field."""
    text = _as_text(written)
    if spec["type"] == "choice" and (exact := _choices_named(spec, text)):  # a choice may be called "none"
        return exact[0]
    if _UNKNOWN.match(text):
        raise NoValue("unknown", "the answer does not know")
    match spec["type"]:
        case "number" | "integer":
            return _within_limits(spec, _number(name, text))
        case "date":
            return _date(text)
        case "boolean":
            return _boolean(text)
        case "choice":
            return _choice(spec, text)
    if isinstance(written, bool):
        raise NoValue("invalid", "not text", text)
    if re.fullmatch(
        r"(?:[Ee]ither )?(?:[A-Z][\w.'-]*+ ){1,4}or(?: [A-Z][\w.'-]*+){1,4}", REMARK.sub("", text)
    ):
        raise NoValue("ambiguous", "two different values", text)
    return text


def _as_text(written: object) -> str:
    if isinstance(written, Enum):
        written = written.value
    if isinstance(written, datetime):
        written = written.date()
    if isinstance(written, int | float) and not isinstance(written, bool):
        written = Decimal(repr(written)) if abs(written) < 1e30 else Decimal("Infinity")
    if isinstance(written, Decimal):
        return f"{written:f}" if abs(written.adjusted()) < 30 else str(written)
    if written is None or isinstance(written, bool | date):
        return str(written)
    if not isinstance(written, str):
        raise NoValue("invalid", f"a {type(written).__name__}, not one value")
    if len(written) > LONGEST_VALUE:
        raise NoValue("invalid", f"longer than {LONGEST_VALUE:,} characters")
    text = plain(written).strip()
    if re.match(r"<(?:text>|one (?:of|number|whole)|a date as|yes or no>)", text):
        raise NoValue("invalid", "it repeats the request", text)
    # In "value [1]. A remark", the citation ends the value.
    if (marker := MARKER.search(text)) and marker.start():
        rest = uncited(text[marker.start() :])
        if re.match(r"[.–—]|- |, (?:who|which|as|according|per)\b", rest) and not _DOUBT.search(rest):
            text = text[: marker.start()] if not re.match(r"[–—-] ?\W?\d", rest) else text
    text = re.sub(r" ?(?<!\])\((?:(?i:sources?|see|via)\b|\[[^\[\]]*\]\(|https?:).*\)\.?$", "", text)
    text = uncited(text).rstrip(",; ")
    if text.endswith(".") and not re.search(r"(?:\b(?:Inc|Corp|Co|Ltd|Jr|Sr)|\.\w)\.$", text):
        text = text[:-1]
    return text[1:-1].strip() if re.fullmatch(r'<[^<>]*>|["“][^"“”]*["”]|\'[^\']*\'', text) else text


def _without_remarks(text: str) -> str:
    if any(_DOUBT.search(remark) for remark in REMARK.findall(text)):
        raise NoValue("ambiguous", "more than one value", text)
    return REMARK.sub("", text).strip()


def _number(name: str, written: str) -> Decimal:
    if re.match(r"\W{0,3}\(\W?[\d.,]+[^()]{0,12}\)", written):
        raise NoValue("ambiguous", "brackets may mean a negative number", written)
    text = re.sub(r"^(?:–|(?i:minus|negative) )(?=\W?\d)", "-", _WHEN.sub("", _without_remarks(written)))
    found = [each for each in QUANTITIES.finditer(text) if not text.endswith(" per ", 0, each.start())]
    if not found:
        raise NoValue("invalid", "not a number", written)
    quantity = found[0]
    before, after = text[: quantity.start()], text[quantity.end() :]
    if _BOUND.search(before) or re.match(
        r" ?(?:[+±]|or (?:more|less|fewer|higher|lower)|and (?:up|above))", after
    ):
        raise NoValue("range", "a bound, not one number", written)
    if len(found) > 1:
        if re.match(r"[^\d,;]{0,12}?(?:[-–—~]|\bto\b)", after):
            raise NoValue("range", "a range, not one number", written)
        raise NoValue("ambiguous", "more than one number", written)
    if not _ROUGHLY.fullmatch(before):
        raise NoValue("invalid", "not a plain number", written)

    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    asked, given = set(filter(None, map(currency, words))), _currencies(quantity["currency"] or "", after)
    if asked and given and asked.isdisjoint(given):
        raise NoValue("invalid", "in another currency", written)
    number = amount(quantity, money=bool(asked or given))
    scaled_in_remark = re.search(r"\((?:in )?(?:\S{1,3} )?(?:thousand|[mb]illion)s?\b", written)
    dotted_euros = "EUR" in given and re.search(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}$", quantity[0])
    if number is None or _ALTERS_A_NUMBER.search(after) or scaled_in_remark or dotted_euros:
        raise NoValue("ambiguous", "it can be read as more than one number", written)
    # The field revenue_millions counts in millions, whether the answer says "48" or "48 million".
    unit = next(filter(None, (_UNITS.get(word.removesuffix("s")) for word in words)), 0)
    return number.scaleb(-unit) if quantity["scale"] and "per" not in words else number


def _currencies(symbol: str, after: str) -> set[str]:
    """The currencies that an amount may be in. A bare $ is any dollar, and ¥ the yen or the yuan."""
    if country := re.match(rf" ({'|'.join(_DOLLARS)}) dollar", after):
        return {_DOLLARS[country[1]]}
    named = set(filter(None, map(currency, after.split()[:2])))
    shared = {"$": {"USD", *_DOLLARS.values()}, "¥": {"JPY", "CNY"}}.get(symbol.strip())
    return named or shared or set(filter(None, [currency(symbol)]))


def _within_limits(spec: Spec, number: Decimal) -> int | float:
    whole = number == number.to_integral_value()
    value = int(number) if whole else float(number)
    if not math.isfinite(value) or (spec["type"] == "integer" and not whole):
        raise NoValue("invalid", "not a whole number", value)
    for limit, holds in _COMPARISONS.items():
        if limit in spec and not holds(value, spec[limit]):
            raise NoValue("invalid", f"past the {limit} of {spec[limit]}", value)
    return value


def _date(written: str) -> date:
    text = _without_remarks(written)
    found = list(DATES.finditer(text))
    if not found:
        if re.search(r"\d ?(?:[–—]|to) ?\d|\d-\d\d?,? \w", text):
            raise NoValue("range", "more than one day", written)
        if re.search(rf"\b(?:\d{{4}}\b|{MONTH})", text):
            raise NoValue("ambiguous", "not a whole date", written)
        raise NoValue("invalid", "not a date", written)
    before, after = text[: found[0].start()], text[found[0].end() :]
    if (
        len(found) > 1
        or _BOUND.search(before)
        or re.search(r"\d", before)
        or re.match(r" ?(?:[–—]|to|or)\b", after)
    ):
        raise NoValue("ambiguous" if _DOUBT.search(text) else "range", "more than one day", written)
    if not re.fullmatch(
        r"(?i)(?:(?:on|the|announced|effective|[a-z]{3,6}day|mon|tue|wed|thu|fri|sat|sun),? )*", before
    ):
        raise NoValue("invalid", "not a plain date", written)
    possible = days(found[0][0])
    if len(possible) > 1:
        raise NoValue("ambiguous", "the day and the month could be either way round", written)
    if not possible:
        raise NoValue("invalid", "no such day", written)
    return next(iter(possible))


def _opening(written: str) -> str:
    """The words before a remark, as in "Yes, on Nasdaq"."""
    opening, *rest = re.split(r"[,;:.] | [-–] |—", _without_remarks(written), maxsplit=1)
    if rest and _DOUBT.match(rest[0]):
        raise NoValue("ambiguous", "more than one value", written)
    return opening


def _boolean(written: str) -> bool:
    word = name_key(_opening(written))
    if word not in _BOOLEANS:
        raise NoValue("invalid", "not yes or no", written)
    if re.search(rf"(?i)[,;] {'no' if _BOOLEANS[word] else 'yes'}\b(?! \w)", uncited(written)):
        raise NoValue("ambiguous", "both yes and no", written)
    return _BOOLEANS[word]


def _choices_named(spec: Spec, text: str) -> list[str]:
    choices: list[str] = spec["choices"]
    exact = [choice for choice in choices if choice.casefold() == text.casefold()]
    alike = exact or [choice for choice in choices if text_key(choice) == text_key(text)]
    return alike if len(alike) == 1 else []


def _choice(spec: Spec, written: str) -> str:
    opening = _opening(written)
    named = _choices_named(spec, opening) or _choices_named(
        spec, re.sub(r"(?i)[ -](?:stage|phase)$", "", opening)
    )
    if not named:
        raise NoValue("invalid", f"not one of {one_line(', '.join(spec['choices']), 80)}", written)
    listed = {
        choice
        for part in re.split(r"[,;] ", REMARK.sub("", written))
        for choice in _choices_named(spec, part)
    }
    if len(listed) > 1:
        raise NoValue("ambiguous", "more than one choice", written)
    return named[0]
