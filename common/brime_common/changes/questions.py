"""What a question asks for, and what it already says, which an answer cannot have found."""

import re
from decimal import Decimal
from typing import Literal

from brime_common.changes.words import DOWN, STANCES, stems, words
from brime_common.fields.spelling import NUMBER_WORDS, QUANTITIES, amount, plain

Sort = Literal["number", "date", "name", "verdict"]

_LONGEST = 2_000
_MEASURE = re.compile(
    r"\b(?:rate|ratio|number|count|total|sum|amount|price|cost|value|valuation|revenue|sales|income|profit"
    r"|earnings|expenses?|budget|debt|share|percent(?:age)?|difference|average|size|population|volume|yield"
    r"|growth|inflation|margin|cap|headcount|funding|salary|age|height|length|distance|score|gdp|version)\b"
)
# The words that can open a question. Each group is named for what it asks.
_ASKS = re.compile(
    r"""(?<![a-z])(?=[whtdesnliac])(?:
      (?P<open>what(?:'s|\ is|\ are|\ has|\ have)?
        \ (?:new|happening|going\ on|happened|changed|the\ latest(?=\ (?:on|at|from|with|about|in)\b))
        | why | tell\ me\ about | describe | explain | summari[sz]e | how\ (?:is|are|has|have|do|does|did))
    | (?P<number>how\ (?:many|much|long|old|far|large|big|high|tall|fast|often))
    | (?P<date>when | (?:what|which)(?:\ is\ the|\ was\ the)?(?:\ (?!is|was)\w+)?
        \ (?:year|date|month|day)(?!-))
    | (?P<name>who(?:m|se)? | where | which | what(?:'s|\ is|\ was)\ the\ (?:name|title) | ^name | ^list)
    | (?P<what>what)
    | (?P<verdict>(?:^|(?<=,\ ))(?:is|are|was|were|has|have|had|do|does|did|will|can|should)(?=.*\?))
    )\b""",
    re.VERBOSE,
)
_TOPICAL = re.compile(
    r"\b(?:news|developments|updates|overview|outlook|trends|status|announce(?:ments|d)?)\b"
)
_SEVERAL = re.compile(r"\b(?:for each|respectively|list (?:the|all|them)|^list|what are|who are)\b")
_DECIMALS = re.compile(r"\b(\w+) decimal")


class Question:
    def __init__(self, text: str) -> None:
        self.text = " ".join(plain(text[:_LONGEST]).split())
        self.lower = self.text.lower()
        self.words = set(words(self.text))
        self.stems = stems(self.words)
        self.initials = "".join(word[0] if word[0].isupper() else " " for word in self.text.split()[1:])
        starts = (figure.start() for figure in re.finditer(r"[$€£]?\d[\d.,]*+", self.text))
        found = filter(None, (QUANTITIES.match(self.text, start) for start in starts))
        self.numbers = {
            *map(amount, found),
            *(Decimal(NUMBER_WORDS[n]) for n in self.words & NUMBER_WORDS.keys()),
        }

        asked = _asked(self.lower)
        self.sorts: list[Sort] = [sort for sort in ("number", "date", "name", "verdict") if sort in asked]
        # An open question has no one finding, so any statement of its answer may be news.
        self.is_open = not self.sorts and "what" not in asked
        self.has_several_findings = bool(_SEVERAL.search(self.lower))
        # "Which is larger, Acme or Globex?" The finding is then one of the question's own names.
        self.offers_options = "name" in asked and bool(re.search(r" or [A-Z]|, and [A-Z].* which", self.text))

        # What the number looks like.
        counted = re.search(r"\bhow many ([^?]{1,40})", self.lower)
        self.counted = stems(words(counted[1])[:3]) if counted else set()
        falls = [word for word in self.words if STANCES.get(word) == DOWN]
        self.measures = stems(_MEASURE.findall(self.lower) + falls)
        self.wants_a_share = not self.words.isdisjoint(("percent", "percentage")) or "%" in self.text
        places = _DECIMALS.search(self.lower)
        self.decimals = places and (
            int(places[1][0]) if places[1].isdecimal() else NUMBER_WORDS.get(places[1])
        )
        self.is_unsigned = "difference" in self.words or bool(falls)


def _asked(text: str) -> set[str]:
    """In each sentence the first question word counts, and any after "and". Others open a relative clause."""
    asked: set[str] = set()
    for clause in re.split(r"(?<=[?.!;]) |,? and (?=(?:\w+ )?(?:wh|how))", text):
        openers = list(_ASKS.finditer(clause))
        # "Of the firms who sell anvils, how many are listed?"
        heads = (
            each for each in openers if re.search(r"(?:^|[,:] )(?:\w+ )?$", clause[: each.start()][-14:])
        )
        opener = next(heads, openers[0] if openers else None)
        if opener and opener.lastgroup == "date" and opener[0] == "when" and ", " in clause:
            opener = openers[-1]  # "When it listed, what was its price?"
        kind, rest = (opener.lastgroup or "", clause[opener.end() :]) if opener else ("", clause)
        if kind in ("what", "") and _TOPICAL.search(rest):
            kind = "open"
        elif kind in ("what", "") and (measure := _MEASURE.search(rest)):
            # "What is Acme's price?" asks for a number, and "What firm has the lowest price?" does not.
            kind = (
                "what"
                if kind and re.search(r"\b(?:with|has|had|that) the ", rest[: measure.start()])
                else "number"
            )
        asked.add(
            "number" if re.search(r"\bround(?:ed)? to\b|\bdecimal", clause) and kind in ("what", "") else kind
        )
    return asked
