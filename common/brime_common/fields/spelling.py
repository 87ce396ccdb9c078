"""Numbers, dates and words as answers spell them, and what each spelling means.

Every repeat in these patterns is bounded or possessive, so a scan takes time in step with the text's length.
"""

import re
import unicodedata
from datetime import date
from decimal import Decimal
from functools import lru_cache

from brime_common.fields.citations import MARKER, URL

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
NUMBER_WORDS |= {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
# Each word for a power of ten.
SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_SHORT_SCALES = {"k": 3, "m": 6, "mm": 6, "mn": 6, "mln": 6, "mil": 6, "mio": 6, "cr": 7, "b": 9, "bn": 9}
_SHORT_SCALES |= {"bln": 9, "bil": 9, "mrd": 9, "t": 12, "tn": 12, "trn": 12}
_SHORT_SCALES |= {
    "千": 3,
    "万": 4,
    "百万": 6,
    "千万": 7,
    "億": 8,
    "亿": 8,
    "兆": 12,
    "万亿": 12,
    "억": 8,
    "조": 12,
}

CODES = "USD EUR GBP JPY CNY CHF CAD AUD HKD SGD NZD INR KRW BRL MXN SEK NOK DKK PLN ZAR TWD".split()  # noqa: SIM905
CURRENCIES = {code.lower(): code for code in CODES} | {
    **dict.fromkeys(["$", "us$", "dollar"], "USD"),
    **dict.fromkeys(["€", "euro"], "EUR"),
    **dict.fromkeys(["£", "sterling"], "GBP"),
    **dict.fromkeys(["rmb", "yuan"], "CNY"),
    **dict.fromkeys(["₹", "rs", "rs.", "rupee"], "INR"),
    "yen": "JPY",
    "₩": "KRW",
    "c$": "CAD",
    "ca$": "CAD",
    "a$": "AUD",
    "au$": "AUD",
    "hk$": "HKD",
    "s$": "SGD",
    "nz$": "NZD",
    "r$": "BRL",
    "nt$": "TWD",
}

_WORD = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
QUANTITY = rf"""
    (?P<sign>(?<![\w%)])[-+])?
    (?P<currency>(?:(?<![A-Za-z])[A-Z]{{1,2}})?[$€£¥₹₩]|\b(?:{"|".join(CODES)}|RMB|Rs\.?)[ ]?\$?)?
    (?(currency)[ ]?(?P<inner_sign>-)?)
    (?: (?P<digits> (?(currency)|(?<![A-Za-z\d]))
                    (?:\d{{1,3}}(?:[ ']\d{{3}}(?!\d)){{1,6}}+|\d{{1,30}}+|(?<!\w)(?=\.\d))
                    (?:[.,]\d{{1,30}}+){{0,8}}+)
        (?:[eE](?P<exponent>[-+]?\d{{1,2}})\b)?
      | \b(?P<words>(?i:(?:{_WORD})(?:(?<=ty)[ -](?:{_WORD}))?))\b )
    (?P<scale> (?i:[ -]?(?:{"|".join(SCALES)})s?\b){{1,2}}
             | [ ]?(?:(?i:mm|mn|mln|mil|mio|cr|bn|bln|bil|mrd|tn|trn|[kmbt])(?![\w/²³&-])
                     |[百千]?万亿?|[千億亿兆억조]) )?
    (?P<percent>[ ]?(?:%|(?i:per[ ]?cent|pct)\b))?
"""
MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
DATE = rf"""(?<![A-Za-z\d])(?:
      \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d{{4}}年[ ]?\d\d?月[ ]?\d\d?日
    | \d\d?(?:[-/.]|[ ]/[ ])\d\d?(?:[-/.]|[ ]/[ ])\d{{4}} | \d\d?/\d\d?/\d\d
    | {_DAY}\.?[ -](?:of[ ])?{MONTH},?[ -]\d{{4}} | {MONTH}[ ](?:the[ ])?{_DAY}(?:,[ ]?|[ ])\d{{4}}
    | \d{{4}}[ -]{MONTH}[ -]\d\d?
    )(?!\d)"""

QUANTITIES = re.compile(QUANTITY, re.VERBOSE)
DATES = re.compile(DATE, re.VERBOSE)
_LINK = re.compile(rf"\[([^\[\]\n]{{1,300}}+)\]\({URL.pattern}\)")
_MARKERS = re.compile(rf"[ ]?(?:{MARKER.pattern})(?:,?[ ]?(?:{MARKER.pattern}))*+")
_EMPHASIS = re.compile(r"(?<!\w)_++|(?<=[^\W_])_{1,3}+(?!\w)|\\(?=[^\w\s])|</?(?:b|i|em|strong|sup)>")
_LOOKALIKES = {
    "‐": "-",
    "‑": "-",
    "−": "-",
    "’": "'",
    "\u200b": "",
    "\ufeff": "",
    "％": "%",
    "＄": "$",
    "￥": "¥",
}
_LOOKALIKES |= dict.fromkeys("\u00a0\u202f\u2009\u2007\u3000", " ") | {
    chr(0xFF10 + n): str(n) for n in range(10)
}
_LOOKALIKE = re.compile(f"[{''.join(_LOOKALIKES)}]")
_ACCENTS = re.compile(r"(?<=[a-z])[\u0300-\u036f]++")


def plain(text: str) -> str:
    """Text without emphasis, and with ordinary spaces, hyphens and digits. Citations stay."""
    if not text.isascii():
        text = _LOOKALIKE.sub(lambda match: _LOOKALIKES[match[0]], text)
    text = text.replace("*", "").replace("`", "")
    return _EMPHASIS.sub("", text) if "_" in text or "\\" in text or "<" in text else text


def uncited(text: str) -> str:
    """Text without citation markers, and with only the label of each link."""
    if "[" in text or "【" in text:
        text = _LINK.sub(r"\1", _MARKERS.sub("", text)).replace("()", "")
    return " ".join(text.split())


def folded(text: str) -> str:
    """Text without case, or accents on Latin letters."""
    text = text.casefold()
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


def amount(quantity: re.Match[str], *, money: bool = False) -> Decimal | None:
    """The number that a match of QUANTITY spells, or None if it could be either of two."""
    if quantity[0].isdecimal():
        return Decimal(quantity[0])
    if quantity["words"]:
        number = Decimal(
            sum(NUMBER_WORDS.get(word, 0) for word in re.split("[ -]", folded(quantity["words"])))
        )
    elif digits := _decimal(quantity["digits"]):
        number = Decimal(digits).scaleb(int(quantity["exponent"] or 0))
    else:
        return None
    if scale := quantity["scale"]:
        words = re.findall(r"[^ -]+", scale)
        if words[0] in ("m", "mm", "t", "b", "mil") and not (money or quantity["currency"]):
            return None  # metres or millions, tonnes or trillions
        powers = [SCALES.get(word.removesuffix("s"), _SHORT_SCALES.get(word)) for word in map(folded, words)]
        if None in powers:
            return None
        number = number.scaleb(sum(filter(None, powers)))
    return -number if "-" in (quantity["sign"], quantity["inner_sign"]) else number


def _decimal(digits: str) -> str | None:
    digits = digits.replace(" ", "").replace("'", "")
    if re.fullmatch(r"(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d+)?", digits):
        return digits.replace(",", "")
    if re.fullmatch(r"(?:\d+|\d{1,3}(?:\.\d{3})+)(?:,\d+)?", digits):  # 1.234,5
        return digits.replace(".", "").replace(",", ".")
    return None


def currency(name: str) -> str | None:
    """The ISO code for a symbol, code or word."""
    name = name.strip().lower()
    return CURRENCIES.get(name) or CURRENCIES.get(name.removesuffix("s")) or CURRENCIES.get(name.rstrip(" $"))


@lru_cache(maxsize=4096)
def days(spelling: str) -> frozenset[date]:
    """The days that a match of DATE can mean: two for 03/04/2026, and none for 30 February."""
    from dateutil.parser import parse

    spelling = re.sub(r"(?i)[年月] ?|日|\bthe |\.(?= )", " ", spelling)
    spelling = spelling.replace(" / ", "/")
    either_order = not spelling[:4].isdigit() and not any(map(str.isalpha, spelling))
    if either_order and not spelling[-4:].isdigit():  # 03/04/26: the century and the order are both open
        return frozenset({date.min, date.max})
    try:
        return frozenset(parse(spelling, dayfirst=first).date() for first in {False, either_order})
    except (ValueError, OverflowError):
        return frozenset()
