"""What is true in the simulated world, whatever words an answer puts it in.

Each question has one real change every sixth day, on a day that its text fixes. The change moves its finding
and one of its fields.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

DAYS_BETWEEN_CHANGES = 6

Value = str | int | bool | date

_FIRST_NAMES = ("Ada", "Bruno", "Chiara", "Dev", "Elif", "Farid", "Greta", "Hiro", "Inés", "Jonas", "Kemi")
_LAST_NAMES = ("Exampleton", "Sampleby", "Mockridge", "Testwood", "Fakenham", "Dummett", "Stubbins")
_PLACES = ("Exampleville", "Port Sample", "Mockton", "New Testbury", "Fort Dummy", "Stubford", "Fakeham")
_RULINGS = ("approved", "blocked")


@dataclass(frozen=True)
class Truth:
    """What holds for one question on one day."""

    finding: Value  # what an essay finds
    values: dict[str, Value]  # of the fields
    changed: bool  # whether the finding, and so one field, differs from the day before
    changed_fields: list[str]
    unknown: list[str]  # fields that this day's answer calls unknown, although they have a value

    @property
    def stated(self) -> dict[str, Value | None]:
        """The values as this day's answer gives them."""
        return {name: None if name in self.unknown else value for name, value in self.values.items()}


def truth(question: str, day: int = 0, fields: Mapping[str, Any] | None = None) -> Truth:
    """What the simulator holds true. `fields` is the dict that the client is given."""
    question = " ".join(question.split())
    kinds = {name: _kind(declared) for name, declared in (fields or {}).items()}
    phase = number(question, "phase") % DAYS_BETWEEN_CHANGES
    changes, days_since = divmod(max(day, 0) + phase, DAYS_BETWEEN_CHANGES)
    changed = day > 0 and days_since == 0

    # The fields take turns to change.
    turns = sorted(
        (name for name, kind in kinds.items() if len(kind) > 1), key=lambda name: number(question, name)
    )
    editions = {name: (changes + len(turns) - 1 - at) // len(turns) for at, name in enumerate(turns)}
    values = {name: _value(question, name, kind, editions.get(name, 0)) for name, kind in kinds.items()}
    # A value goes unknown only far from a change, and never the last to change, so no change is hidden.
    forgets = day > 0 and days_since == 3 and len(turns) > 1 and number(question, f"forgets {day}") % 2
    return Truth(
        finding=_finding(question, changes),
        values=values,
        changed=changed,
        changed_fields=[turns[(changes - 1) % len(turns)]] if changed and turns else [],
        unknown=[turns[changes % len(turns)]] if forgets else [],
    )


def subject(question: str) -> str:
    """What kind of thing a question asks for."""
    if re.match(r"(?i)(?:who|which)\b", question):
        return "person"
    if re.match(r"(?i)where\b", question):
        return "place"
    if re.match(r"(?i)when\b", question):
        return "date"
    if re.match(r"(?i)(?:is|are|has|have|was|were|did|does|will)\b", question):
        return "ruling"
    return "share" if re.search(r"(?i)\b(?:rate|share|percent\w*|inflation|growth)\b", question) else "amount"


def is_money(name: str) -> bool:
    return bool(re.search(r"(?i)usd|eur|gbp|funding|revenue|valuation|raised|sales|market.?cap", name))


def number(question: str, purpose: str = "") -> int:
    text = (purpose + question).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=6).digest())


def _kind(declared: Any) -> str | list[str]:
    if isinstance(declared, Mapping):
        declared = declared.get("choices") or declared["type"]
    return declared if isinstance(declared, str) else list(declared)


def _finding(question: str, edition: int) -> Value:
    seed = number(question, "finding")
    match subject(question):
        case "person":
            return _person(seed + edition)
        case "place":
            return _PLACES[(seed + edition) % len(_PLACES)]
        case "date":
            return _day(seed, edition)
        case "ruling":
            return _RULINGS[(seed + edition) % 2]
        case "share":
            return f"{1 + (seed + 7 * edition) % 80 / 10:.1f}%"
    return _count(seed, edition) * 10**8


def _value(question: str, name: str, kind: str | list[str], edition: int) -> Value:
    seed = number(question, f"value of {name}")
    match kind:
        case list():
            return kind[(seed + edition) % len(kind)]
        case "boolean":
            return bool((seed + edition) % 2)
        case "date":
            return _day(seed, edition)
        case "number" | "integer":
            return _count(seed, edition) * (10**6 if is_money(name) else 10)
    if re.search(r"(?i)city|hq|headquarter|location|country|place", name):
        return _PLACES[(seed + edition) % len(_PLACES)]
    return _person(seed + edition)


def _person(seed: int) -> str:
    return f"{_FIRST_NAMES[seed % len(_FIRST_NAMES)]} {_LAST_NAMES[seed % len(_LAST_NAMES)]}"


def _day(seed: int, edition: int) -> date:
    return date(2026, 1, 1) + timedelta(days=seed % 120 + 45 * (edition % 20))


def _count(seed: int, edition: int) -> int:
    """Each edition is at least a quarter away from the last, which no usual tolerance hides."""
    return int((40 + seed % 360) * 1.3 ** (edition % 12))
