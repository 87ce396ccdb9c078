"""The formats with one question a line: plain text and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from brime_common.batch.options import MAX_QUESTIONS
from brime_common.batch.reader.rules import (
    Entry,
    Unreadable,
    check_question,
    field_names,
    is_comment,
    shown,
    trimmed,
)

_MARKER = re.compile(r"^(?:\d{1,6}[.)]|[-*•])\s+")
_SENTENCE_ENDS = tuple("?？؟.。!！")
_ONE_A_LINE = 'Write one {"question": "…"} object, or one string, on each line.'


def read_text(lines: list[str]) -> Iterator[Entry]:
    content = list(islice(_content(lines), MAX_QUESTIONS + 1))
    # Among plain lines, "1. FC Köln" is a name. In a list, a renumbered question must stay the same one.
    is_list = len(content) > 1 and all(_MARKER.match(text) for _, text in content)
    for number, line in content:
        text = _MARKER.sub("", line) if is_list or "\t" in line else line  # Word puts a tab after a marker
        if "\t" in text or re.fullmatch(r'"?sep=.?"?', text, re.I):
            raise Unreadable("this looks like a table. Save it as .csv or .tsv, with a header.", number)
        if text.startswith('"') and text.count('"') == 1:
            raise Unreadable("unclosed quote. A question of several lines needs .csv or .jsonl.", number)
        check_question(text, number)
        if text.endswith((":", "：")) or (number == content[0][0] and _starts_with_title(content)):
            advice = 'Start it with "# " if it is one, or else end it with "?" or ".".'
            raise Unreadable(f"{shown(text)} may be a title. {advice}", number)
        yield Entry(number, {"question": text})


def _starts_with_title(content: list[tuple[int, str]]) -> bool:
    """Whether the first line asks nothing and stands out: above a list, a gap, or nothing but questions."""
    (number, first), *rest = content
    if not rest or first.endswith(_SENTENCE_ENDS) or _MARKER.match(first):
        return False
    set_apart = len(rest) > 1 and rest[0][0] > number + 1 and rest[1][0] == rest[0][0] + 1
    all_ask = len(rest) > 1 and all(text.endswith(("?", "？")) for _, text in rest)
    return set_apart or all_ask or all(_MARKER.match(text) for _, text in rest)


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
