"""Whether two values are one, however each is spelled."""

import re
from functools import lru_cache

from brime_common.fields.specs import Value, name_key
from brime_common.fields.spelling import DATES, QUANTITIES, amount, currency, days, folded, plain

REMARK = re.compile(r" ?\([^()]*\)")
_COURTESIES = re.compile(
    r"^(?:the|dr|mrs?|ms|prof|sir)\b\.? |,? (?:inc|corp|corporation|ltd|limited|llc|plc)\.?$"
)


def same_value(old: Value, new: Value) -> bool:
    if not isinstance(old, str) or not isinstance(new, str) or old == new:
        return old == new
    if ("(" in old) != ("(" in new):  # a remark that only one of them makes
        old, new = REMARK.sub("", old), REMARK.sub("", new)
    return text_key(old) == text_key(new)


@lru_cache(maxsize=1024)
def text_key(text: str) -> str:
    """Text without case, accents, spacing and punctuation, and with one spelling for dates and numbers."""
    text = DATES.sub(lambda found: _day_key(found[0]), plain(text))
    text = _COURTESIES.sub("", folded(QUANTITIES.sub(_quantity_key, text)).replace("&", " and "))
    # These marks are no punctuation: C++ is not C#, and AA- is not AA.
    return name_key(text) + "".join(re.findall(r"[+#<>%]|-$", text))


def _day_key(spelling: str) -> str:
    possible = days(spelling)
    return f"day{min(possible):%Y%m%d}" if len(possible) == 1 else spelling


def _quantity_key(quantity: re.Match[str]) -> str:
    number = amount(quantity)
    is_bare = quantity[0] == quantity["digits"]
    if number is None or (is_bare and "," not in quantity[0]):
        return quantity[0].replace(".", "point")  # version 3.10 is not version 3.1
    digits = f"{number.normalize():f}".replace("-", "minus").replace(".", "point")
    return f"{currency(quantity['currency'] or '') or ''}{digits}{'%' if quantity['percent'] else ''}"
