"""CSV and TSV, as spreadsheets save them and as people type them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from brime_common.batch.reader.records import (
    OTHER_NAMES,
    Columns,
    Record,
    Unreadable,
    check_question,
    fits_option,
    is_comment,
    plain_name,
    shown,
    trimmed,
)

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[?？؟!！。]$|(?<!Inc|Ltd|etc)(?<!Corp)(?<!Co|Jr|\.\w)\.$")


class _Row(NamedTuple):
    line: int
    cells: list[str]
    raw: str


def read_table(text: str, columns: Columns) -> Iterator[Record]:
    if not trimmed(text):
        return
    lines = text.split("\n")
    rows = _rows(lines, *_find_header(lines, columns))
    header = next(rows)
    # A repeated name gets a number, so that no cell hides another.
    names, seen = [], Counter[str]()
    for name in header.cells:
        seen[name] += 1
        names.append(f"{name} ({seen[name]})" if name and seen[name] > 1 else name)
    asked = columns.question_column(names)
    for (above, row), (_, below) in pairwise(pairwise(chain([header], rows, [header]))):
        label, *amounts = filter(None, row.cells)
        is_total = _TOTAL.fullmatch(label) and not any(map(str.isalpha, "".join(amounts)))
        if row.cells == header.cells or (is_total and amounts and below is header and not columns.as_data):
            continue
        cells = {name: cell for name, cell in zip_longest(names, row.cells, fillvalue="") if name}
        if (is_total and amounts) or (_TOTAL.fullmatch(cells[asked[0]]) and not columns.as_data):
            raise Unreadable("this may be a total. Remove it, or reword it.", row.line)
        after_gap = above is not header and row.line > above.line + above.raw.count("\n") + 1
        alone = row.cells[0] and not amounts and any(above.cells[1:])
        if below is header and after_gap and alone and label[-1] not in "?？":
            raise Unreadable(f'{shown(label)} may be a footnote. Start it with "# " if so.', row.line)
        # A nameless first column is an index; a later one may hold the rest of a question.
        for name, cell in zip_longest(names[1:], row.cells[1:]):
            if cell and not name:
                advice = "Name the column, or put a cell that holds the delimiter in double quotes."
                raise Unreadable(f"{shown(cell)} is in a column that has no name. {advice}", row.line)
        if not any(cells[name] for name in asked):
            raise Unreadable(f"no question, as {shown(asked[0])} is blank. Fill it in.", row.line)
        if not columns.as_data:
            check_question(cells[asked[0]], row.line)
            _check_not_cut_short(row, header, names.index(asked[0]))
        yield Record(row.line, cells)


def _find_header(lines: list[str], columns: Columns) -> tuple[int, str]:
    """The index of the first row that has a wanted column, and the delimiter that gives it most cells."""
    top = [f"{line[:10_000]}\n" for line in lines[:100]]
    declared = re.match(r'"?sep=([^\w\s"]|\t)', top[0], re.IGNORECASE)
    rows = []
    for delimiter in declared[1] if declared else "\t,;|":
        reader, start = csv.reader(top, delimiter=delimiter, skipinitialspace=True), 0
        with suppress(csv.Error):
            for cells in reader:
                if any(map(trimmed, cells)) and not top[start].lstrip().startswith("# "):
                    rows.append((_rank(cells, start, columns), start, -len(cells), delimiter, cells))
                start = reader.line_num
    _, start, _, delimiter, cells = min(rows, default=((), 0, 0, "", []))
    if not columns.question_column(cells):
        raise columns.missing(cells, start + 1)
    for number, line in enumerate(lines[:start], 1):
        if re.search("[?？]", line) and not line.startswith("#"):
            advice = 'Move it below the header, or start it with "# " if it is a title.'
            raise Unreadable(f"a question above the header on line {start + 1}. {advice}", number)
    return start, delimiter if len(cells) > 1 else "\t"  # in a single column, commas belong to the text


def _rank(cells: list[str], index: int, columns: Columns) -> tuple[bool, ...]:
    """Lowest for the header. A lone "Questions" may be a title, and a "text" further down may be a value."""
    found = set(map(plain_name, columns.question_column(cells)))
    alone = sum(map(bool, cells)) == 1 and "question" not in found
    return not found, not columns.named and found <= OTHER_NAMES and (alone or index > 0), alone


def _rows(lines: list[str], start: int, delimiter: str) -> Iterator[_Row]:
    """The rows that hold something, from the header on."""
    taken: list[int] = []

    def feed() -> Iterator[str]:
        for index in range(start, len(lines)):
            line = lines[index]
            if taken or index == start or (line.strip(" ,;\t") and not is_comment(line, index + 1)):
                taken.append(index)
                yield f"{line}\n"

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
            row = _Row(taken[0] + 1, list(map(trimmed, cells)), "\n".join(lines[taken[0] : taken[-1] + 1]))
            taken.clear()
            if any(row.cells):
                yield row
    except csv.Error as error:
        advice = "Put the whole cell in double quotes, and double each quote inside it."
        raise Unreadable(f"an unclosed quote, or a stray one ({error}). {advice}", taken[0] + 1) from None


def _check_not_cut_short(row: _Row, header: _Row, column: int) -> None:
    """Catch an unquoted "A, B" or "1,000" whose second half happens to fit the next column."""
    question, rest = row.cells[column], "".join(row.cells[column + 1 : column + 2])
    joint = next((j for j in (",", ", ", "; ") if f"{question}{j}{rest}" in row.raw), None)
    if not rest or not joint or _SENTENCE_END.search(question[-6:]):
        return
    name = plain_name(header.cells[column + 1])
    in_prose = joint != "," and joint not in header.raw
    in_number = joint == "," and re.match(r"\d,\d{3}\b.", f"{question[-1]},{rest}")
    one_word = joint == "," and re.fullmatch("[A-Za-z]+", question) and rest[0].islower() and name != "id"
    if (in_prose or in_number or one_word or rest[-1] == "?") and not fits_option(name, rest):
        advice = "Put the whole question in double quotes."
        raise Unreadable(f"the question may go on after {shown(question)}. {advice}", row.line)
