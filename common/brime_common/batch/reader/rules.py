"""What the formats share: field names, comments, and what is not a question."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

from brime_common.services.brime.requests import ResearchOptions

DELIMITERS = "\t,;|"
QUESTION_NAMES = ("question", "query", "questions")

_FIELDS = {name.replace("_", ""): name for name in ("id", *ResearchOptions.__annotations__)}
_OPTIONS = [name for name in _FIELDS if name != "id"]
_INVISIBLE = "\ufeff\u200b"  # left by joining files and by pasting from the web
_PLACEHOLDER = re.compile(r"#?n/a|nan?|null|none|tbd|#(?:ref!|value!|name\?|div/0!|num!|error!)", re.I)
_JSON_START = re.compile(r"""\{\s*(?:["'}]|$)|\[\s*(?:["{\]]|$)""")


class Entry(NamedTuple):
    line: int
    fields: dict[str, Any]


class Unreadable(Exception):
    """A cause and its line. `read_questions` adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def trimmed(text: str) -> str:
    return text.strip().strip(_INVISIBLE).strip()


def shown(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}…")


def plain_name(name: str) -> str:
    """Turn "Max rounds (optional):" into "maxrounds"."""
    return re.sub(r"[\s_-]+|\([^()]*\)|[:*]$", "", trimmed(name)).casefold()


def field_names(names: Iterable[str], line: int, noun: str) -> list[str | None]:
    """The field that each column or key stands for, or None for one that is ignored."""
    fields: list[str | None] = []
    for name in names:
        field = _field(name)
        if field is None and (option := _resembled_option(name)):
            advice = "Correct it, or give it another name to have it ignored."
            raise Unreadable(f"the {noun} {shown(name)} looks like a misspelt {option!r}. {advice}", line)
        if field and field in fields:
            raise Unreadable(f"two {field} {noun}s. Remove or rename {shown(name)}.", line)
        fields.append(field)
    return fields


@lru_cache(maxsize=256)
def _field(name: str) -> str | None:
    plain = plain_name(name)
    return "question" if plain in QUESTION_NAMES else _FIELDS.get(plain)


@lru_cache(maxsize=256)
def _resembled_option(name: str) -> str | None:
    plain = plain_name(name)[:40]
    transposed = [option for option in _OPTIONS if sorted(option) == sorted(plain)]
    close = transposed or get_close_matches(plain, _OPTIONS, n=1, cutoff=0.8)
    return _FIELDS[close[0]] if close else None


def is_comment(text: str, line: int) -> bool:
    text = trimmed(text)
    if not text.startswith("#") or re.match(r"#\d+\s", text):
        return False
    if re.match(r"#++(?:\s(?!of\s)|[-=\s,;]*+$)", text):
        return True
    advice = 'Start a comment with "# ", and put anything else that starts with "#" in double quotes.'
    raise Unreadable(f"{shown(text)} may be a comment or a question. {advice}", line)


def looks_like_header(text: str) -> bool:
    if len(text) > 2000 or not re.search("quer|quest", text, re.IGNORECASE) or text.endswith("?"):
        return False
    cells = [cell.strip('" ') for cell in re.split(f"[{DELIMITERS}]", text)]
    return any(plain_name(cell) in QUESTION_NAMES for cell in cells) and all(
        cell.count(" ") < 3 for cell in cells
    )


def check_question(text: str, line: int) -> None:
    """Refuse text that is valid as a question but almost surely is not one."""
    if _JSON_START.match(text):
        raise Unreadable("this looks like JSON. Save it as .jsonl, with one object a line.", line)
    if looks_like_header(text):
        advice = "Remove it, or save the table as .csv with one header."
        raise Unreadable(f"{shown(text)} looks like the header of a table, not a question. {advice}", line)
    if _PLACEHOLDER.fullmatch(text) or not any(map(str.isalpha, text)):
        raise Unreadable(f"{shown(text)} is not a question. Remove it.", line)
