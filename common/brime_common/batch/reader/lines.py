"""Plain text and JSON."""

import json
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from brime_common.batch.options import MAX_QUESTIONS
from brime_common.batch.reader.records import (
    Columns,
    Record,
    Unreadable,
    check_question,
    is_comment,
    shown,
    trimmed,
)

_MARKER = re.compile(r"^(?:\d{1,6}[.)]|[-*•])\s+")
_SENTENCE_ENDS = tuple("?？؟.。!！")
_LOOSE_END = re.compile(r"(?:,| (?:the|an?|and|or|of|in|to|by|its))$")


def read_text(text: str, columns: Columns) -> Iterator[Record]:
    if len(set(columns.named)) > 1:
        raise Unreadable("a text file has one column, and the template names several. Use .csv.")
    content = list(islice(_content(text), MAX_QUESTIONS + 1))
    for (number, line), (next_number, next_line) in pairwise([] if columns.as_data else content):
        if next_number == number + 1 and _goes_on(line, next_line):
            advice = 'Join the two, or end this one with "?" or ".".'
            raise Unreadable(f"{shown(line)} may go on in the next line. {advice}", number)
    # Among plain lines, "1. FC Köln" is a name. In a list, a renumbered question must stay the same one.
    is_list = len(content) > 1 and all(_MARKER.match(line) for _, line in content)
    for number, line in content:
        text = _MARKER.sub("", line) if is_list or "\t" in line else line  # Word puts a tab after a marker
        if "\t" in text or re.fullmatch(r'"?sep=.?"?', text, re.I) or text in columns.named:
            raise Unreadable("this looks like a table. Save it as .csv or .tsv, with a header.", number)
        if text.startswith('"') and text.count('"') == 1:
            raise Unreadable("unclosed quote. A question of several lines needs .csv or .jsonl.", number)
        check_question(text, number)
        if text.endswith((":", "：")) or (number == content[0][0] and _starts_with_title(content)):
            advice = 'Start it with "# " if it is one, or else end it with "?" or ".".'
            raise Unreadable(f"{shown(text)} may be a title. {advice}", number)
        yield Record(number, {[*columns.named, "question"][0]: text})


def _goes_on(line: str, next_line: str) -> bool:
    """Whether the two lines read as one wrapped sentence."""
    if line.endswith(_SENTENCE_ENDS) or _MARKER.match(next_line):
        return False
    in_mid_sentence = next_line.split()[0].islower() and not _MARKER.sub("", line)[0].islower()
    signs = [in_mid_sentence, bool(_LOOSE_END.search(line[-9:]))]
    return any(signs) and (all(signs) or len(line) > 60 or next_line.endswith(_SENTENCE_ENDS))


def _starts_with_title(content: list[tuple[int, str]]) -> bool:
    """Whether the first line asks nothing and stands out: above a list, a gap, or nothing but questions."""
    (number, first), *rest = content
    if not rest or first.endswith(_SENTENCE_ENDS) or _MARKER.match(first):
        return False
    set_apart = len(rest) > 1 and rest[0][0] > number + 1 and rest[1][0] == rest[0][0] + 1
    all_ask = len(rest) > 1 and all(text.endswith(("?", "？")) for _, text in rest)
    return set_apart or all_ask or all(_MARKER.match(text) for _, text in rest)


def _content(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):  # not splitlines(): U+2028 belongs to the question
        if (line := trimmed(line)) and not is_comment(line, number):
            yield number, line


def read_json(text: str, columns: Columns) -> Iterator[Record]:
    """One value a line, or else one array, which may be the only one in an object."""
    lines = list(islice(_content(text), MAX_QUESTIONS + 1))
    if len(lines) > 1 and (lines[0][1][0] == "[" or lines[0][1][-1] in "{[,"):
        lines = [(1, text)]
    values: list[tuple[int | str, Any]] = [(number, _parsed(line, number)) for number, line in lines]
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, dict) and not any(isinstance(whole[k], str) for k in columns.question_column(whole)):
        arrays = [value for value in whole.values() if isinstance(value, list)]
        whole = arrays[0] if len(arrays) == 1 else None
    if isinstance(whole, list):
        values = [(f"item {number}", value) for number, value in enumerate(whole[: MAX_QUESTIONS + 1], 1)]
    for place, value in values:
        if not isinstance(value, str | dict):
            raise Unreadable("neither an object nor a string.", place)
        yield Record(place, value if isinstance(value, dict) else {[*columns.named, "question"][0]: value})


def _parsed(text: str, line: int) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("an object has the same key twice")
        return found

    try:
        return json.loads(text.rstrip(), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        raise Unreadable(f"not valid JSON ({error.msg}: column {error.colno}).", line) from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"not valid JSON ({error}).", line) from None
