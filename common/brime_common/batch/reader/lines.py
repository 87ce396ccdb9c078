"""The formats with one question a line: plain text and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from brime_common.batch.reader.rules import (
    Entry,
    Unreadable,
    check_question,
    field_names,
    is_comment,
    trimmed,
)

_ONE_A_LINE = 'Write one {"question": "…"} object, or one string, on each line.'


def read_text(lines: list[str]) -> Iterator[Entry]:
    for number, text in _content(lines):
        # Word puts a tab after a list marker; any other tab separates cells.
        if "\t" in re.sub(r"^(?:\d+[.)]|[-*•])\t", "", text) or re.fullmatch(r'"?sep=.?"?', text, re.I):
            raise Unreadable("this looks like a table. Save it as .csv or .tsv, with a header.", number)
        if text.startswith('"') and text.count('"') == 1:
            raise Unreadable("unclosed quote. A question of several lines needs .csv or .jsonl.", number)
        check_question(text, number)
        yield Entry(number, {"question": text})


def read_json_lines(lines: list[str]) -> Iterator[Entry]:
    for number, text in _content(lines):
        if text.startswith("["):
            raise Unreadable(f"this is a JSON array, not JSON Lines. {_ONE_A_LINE}", number)
        try:
            value = json.loads(text, object_pairs_hook=tuple)  # pairs, because a dict hides a repeated key
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            raise Unreadable(f"not valid JSON ({cause}). {_ONE_A_LINE}", number) from None
        if not isinstance(value, str | tuple):
            raise Unreadable(f"neither an object nor a string. {_ONE_A_LINE}", number)
        yield Entry(number, _fields((("question", value),) if isinstance(value, str) else value, number))


def _content(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if (text := trimmed(line)) and not is_comment(text, number):
            yield number, text


def _fields(pairs: tuple[tuple[str, Any], ...], line: int) -> dict[str, Any]:
    fields = {}
    for name, (key, value) in zip(field_names((key for key, _ in pairs), line, "key"), pairs, strict=True):
        if isinstance(value, str):
            value = trimmed(value)
        if name and value not in (None, ""):
            fields[name] = value
        elif key.casefold() == "options" and value:
            raise Unreadable('put the options beside "question", not inside "options".', line)
    if not isinstance(fields.get("question"), str):
        raise Unreadable(f"the question is missing, blank or not a string. {_ONE_A_LINE}", line)
    return fields
