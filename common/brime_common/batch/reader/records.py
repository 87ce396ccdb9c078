"""What every format yields, and how its columns become a question, an id and options."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from brime_common.batch.questions import Question, template_columns
from brime_common.checking import checked
from brime_common.errors import InvalidInput
from brime_common.services.brime.requests import ResearchOptions, Topic

_QUESTION_NAMES = {"question", "query", "questions"}
OTHER_NAMES = {"prompt", "problem", "text"}  # these count only in a file that has none of the above
_OPTIONS = {name.replace("_", ""): name for name in ResearchOptions.__annotations__}
_TOPICS = get_args(get_args(Topic)[0])
_NO_VALUE = re.compile(r"#?n/a|nan?|null|none|tbd|#(?:ref!|value!|name\?|div/0!|num!|error!)", re.I)
_JSON_START = re.compile(r"""\{\s*(?:["'}]|$)|\[\s*(?:["{\]]|$)""")


class Record(NamedTuple):
    place: int | str  # a line's number, or words such as "item 3"
    cells: dict[str, Any]


class Unreadable(Exception):
    """A cause and its place. `read_questions` adds the file's name."""

    def __init__(self, cause: str, place: int | str = "") -> None:
        super().__init__(cause)
        self.place = f", line {place}" if isinstance(place, int) else place and f", {place}"


class Columns:
    """The columns that the caller asked for, by name or through a template, or else the usual ones."""

    def __init__(self, column: str | None, template: str | None) -> None:
        self.as_data = template is not None
        self.named = [name for name in (column, *template_columns(template or "")) if name]
        self.wanted = set(map(plain_name, self.named)) or _QUESTION_NAMES | OTHER_NAMES

    def missing(self, found: Iterable[str], place: int | str) -> Unreadable:
        wanted = " or ".join(map(repr, self.named)) or "question"
        advice = " Name one with column= (--column), or make questions with template= (--template)."
        listed = ", ".join([shown(name) for name in found if name][:30])
        return Unreadable(f"no {wanted} column; found {listed}.{'' if self.named else advice}", place)

    def question_column(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that hold questions."""
        found = [name for name in names if plain_name(name) in self.wanted]
        return [name for name in found if plain_name(name) in _QUESTION_NAMES] or found

    def items(self, records: list[Record]) -> list[dict[str, Any]]:
        if self.as_data:
            return [{"id" if plain_name(k) == "id" else k: v for k, v in r.cells.items()} for r in records]
        values: dict[str, list[tuple[int | str, Any]]] = defaultdict(list)
        for place, cells in records:
            for name, value in cells.items():
                values[name] += [(place, value)] if value else []
        roles = {name: _role(name, filled) for name, filled in values.items()}
        roles |= dict.fromkeys(self.question_column(values), "question")
        return [self._item(record, roles) for record in records]

    def _item(self, record: Record, roles: dict[str, str | None]) -> dict[str, Any]:
        place, fields = record.place, {}
        for name, value in record.cells.items():
            if (role := roles[name]) in fields:
                advice = "Choose one with column= (--column)" if role == "question" else "Remove one"
                raise Unreadable(f"two {role} columns, the second being {shown(name)}. {advice}.", place)
            if role:
                fields[role] = trimmed(value) if isinstance(value, str) else value
        if "question" not in fields:
            raise self.missing(record.cells, place)
        if not fields["question"] or not isinstance(fields["question"], str):
            raise Unreadable("no question: it is blank, or not a string.", place)
        try:
            question = checked(Question, {k: v for k, v in fields.items() if v not in (None, "")})
        except InvalidInput as error:
            advice = "" if str(error).startswith("question") else ". With template=, columns are only data."
            raise Unreadable(f"{error}{advice}", place) from None
        return question.model_dump(include={"question", "id"}, exclude_none=True) | question.options


def _role(name: str, filled: list[tuple[int | str, Any]]) -> str | None:
    """The id or option that a column stands for, going by its name and its values."""
    plain = plain_name(name)
    if plain == "topic":  # many files sort their questions under topics of their own
        topics = {str(value).lower()[:20] for _, value in filled}
        ours = sum(bool(get_close_matches(topic, _TOPICS, cutoff=0.75)) for topic in topics)
        return plain if ours >= len(topics) / 2 else None
    if plain in _OPTIONS or plain == "id":
        return _OPTIONS.get(plain, plain)
    for place, value in filled[:1]:
        if plain == "options" and isinstance(value, dict) and _OPTIONS.keys() & map(plain_name, value):
            raise Unreadable('put the options beside "question", not inside "options".', place)
        if (close := get_close_matches(plain, _OPTIONS, cutoff=0.75)) and fits_option(close[0], value):
            raise Unreadable(f"{shown(name)} looks like a misspelt {_OPTIONS[close[0]]!r}. Rename it.", place)
    return None


def fits_option(name: str, value: object) -> bool:
    with suppress(KeyError, InvalidInput):
        return bool(checked(ResearchOptions, {_OPTIONS[plain_name(name)]: value}))
    return False


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """Turn "Max rounds (optional):" into "maxrounds"."""
    return re.sub(r"[\s_-]+|\([^()]*\)|[:*]$", "", trimmed(name[:200])).casefold()


def trimmed(text: str) -> str:
    return text.strip().strip("\ufeff\u200b").strip()  # left by joining files and by pasting from the web


def shown(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:60]}…")


def is_comment(text: str, line: int) -> bool:
    if not (text := trimmed(text)).startswith("#") or re.match(r"#\d", text):
        return False
    if re.match(r"#++(?:\s(?!of\s)|[-=\s,;]*+$)", text):
        return True
    advice = 'Start a comment with "# ", and put anything else that starts with "#" in double quotes.'
    raise Unreadable(f"{shown(text)} may be a comment or a question. {advice}", line)


def check_question(text: str, line: int) -> None:
    """Refuse text that is valid as a question but almost surely is not one."""
    if _JSON_START.match(text):
        raise Unreadable("this looks like JSON. Save it as .json or .jsonl.", line)
    cells = [] if text.endswith("?") else [cell.strip('" ') for cell in re.split("[\t,;|]", text[:2000])]
    if all(cell.count(" ") < 3 for cell in cells) and _QUESTION_NAMES & set(map(plain_name, cells)):
        raise Unreadable(f"{shown(text)} looks like the header of a table. Use .csv, with one header.", line)
    if _NO_VALUE.fullmatch(text) or not any(map(str.isalpha, text)):
        raise Unreadable(f"{shown(text)} is not a question. Remove it.", line)
