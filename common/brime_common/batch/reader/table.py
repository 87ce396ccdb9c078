"""CSV and TSV, as spreadsheets save them and as people type them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from brime_common.batch.reader.rules import (
    DELIMITERS,
    QUESTION_NAMES,
    Entry,
    Unreadable,
    check_question,
    field_names,
    is_comment,
    looks_like_header,
    plain_name,
    shown,
    trimmed,
)

HEADER_WITHIN_LINES = 100
HEADER_WITHIN_CHARACTERS = 10_000

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_QUOTE_IT = "Put the whole cell in double quotes, and double each quote inside it."


class _Row(NamedTuple):
    line: int
    cells: list[str]
    raw: str


def read_table(lines: list[str]) -> Iterator[Entry]:
    if not any(map(trimmed, lines)):
        return
    start, delimiter = _find_header(lines)
    rows = _rows(lines, start, delimiter)
    header = next(rows)
    fields = field_names(header.cells, header.line, "column")
    previous = row = header
    for next_row in rows:
        previous, row = row, next_row
        if _is_total(previous):
            raise Unreadable(
                "a total above the last row. Remove it, or reword it as a question.", previous.line
            )
        if row.cells == header.cells or _is_total(row):
            continue
        _check_width(row, header, delimiter)
        item = {field: cell for field, cell in zip(fields, row.cells, strict=False) if field and cell}
        if "question" not in item:
            raise Unreadable("the row has no question. Fill it in or remove the row.", row.line)
        if _TOTAL.fullmatch(item["question"]):
            raise Unreadable("this may be a total. Remove it, or reword it as a question.", row.line)
        check_question(item["question"], row.line)
        _check_not_cut_short(row, header, fields, delimiter)
        yield Entry(row.line, item)
    if previous is not header and _is_footnote(row, previous):
        advice = 'Start it with "# " if it is a note, or remove the empty row above it.'
        raise Unreadable(f"{shown(''.join(row.cells))} may be a footnote. {advice}", row.line)


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The index of the header's line, and the delimiter."""
    top = [f"{line[:HEADER_WITHIN_CHARACTERS]}\n" for line in lines[:HEADER_WITHIN_LINES]]
    declared = re.match(r'"?sep=([^\w\s"]|\t)', top[0], re.IGNORECASE)
    candidates = []
    for delimiter in declared[1] if declared else DELIMITERS:
        reader = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        start = 0
        with suppress(csv.Error):
            for cells in reader:
                names = [plain_name(cell) for cell in cells if cell]
                if not set(names).isdisjoint(QUESTION_NAMES) and not top[start].lstrip().startswith("# "):
                    # A lone "Questions" is the title if a header follows it.
                    may_be_title = "question" not in names and sum(map(bool, names)) == 1
                    candidates.append((may_be_title, start, -len(cells), delimiter))
                start = reader.line_num
    if not candidates:
        number, first = next((n, line) for n, line in enumerate(lines, 1) if trimmed(line))
        advice = 'Add a header with a "question" column, or use .txt for a plain list and .jsonl for JSON.'
        raise Unreadable(f"no question column in {shown(first)} or below it. {advice}", number)
    _, start, _, delimiter = min(candidates)
    for number, line in enumerate(lines[:start], 1):
        if re.search("[?？]", line) and not line.startswith("#"):
            advice = 'Move it below the header, or start it with "# " if it is a title.'
            raise Unreadable(f"a question above the header on line {start + 1}. {advice}", number)
    # Under a header of one column, commas and semicolons are part of the question.
    return start, delimiter if delimiter in lines[start] or not looks_like_header(lines[start]) else "\t"


def _rows(lines: list[str], start: int, delimiter: str) -> Iterator[_Row]:
    """The rows that hold something, from the header on."""
    taken: list[int] = []

    def feed() -> Iterator[str]:
        for index in range(start, len(lines)):
            between_rows = not taken and index > start
            if between_rows and (not lines[index].strip(" ,;\t") or is_comment(lines[index], index + 1)):
                continue
            taken.append(index)
            yield f"{lines[index]}\n"

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
            row = _Row(taken[0] + 1, list(map(trimmed, cells)), "\n".join(lines[taken[0] : taken[-1] + 1]))
            taken.clear()
            if any(row.cells):
                yield row
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"an unclosed quote, or a cell of more than {csv.field_size_limit():,} characters."
        else:
            cause = f"an unclosed quote, or text after a closing quote. {_QUOTE_IT}"
        raise Unreadable(cause, taken[0] + 1) from None


def _is_total(row: _Row) -> bool:
    label, *amounts = filter(None, row.cells)
    return bool(_TOTAL.fullmatch(label) and amounts) and not any(map(str.isalpha, "".join(amounts)))


def _is_footnote(last: _Row, previous: _Row) -> bool:
    """A lone cell that asks nothing, set apart below fuller rows."""
    text, *others = last.cells
    set_apart = last.line > previous.line + previous.raw.count("\n") + 1
    alone = not any(others) and any(previous.cells[1:])
    return set_apart and alone and not text.endswith(("?", "？")) and not _is_total(last)


def _check_width(row: _Row, header: _Row, delimiter: str) -> None:
    beyond = row.cells[len(header.cells) :]
    if any(beyond):
        cause = f"{len(row.cells)} cells, but the header has {len(header.cells)}."
        raise Unreadable(f"{cause} Put a cell that holds {delimiter!r} in double quotes.", row.line)
    # A nameless first column is an index; a later one may hold the rest of a question.
    for column, (name, cell) in enumerate(zip(header.cells[1:], row.cells[1:], strict=False), 2):
        if cell and not name:
            advice = f"Name the column, or put a cell that holds {delimiter!r} in double quotes."
            raise Unreadable(f"{shown(cell)} is in column {column}, which has no name. {advice}", row.line)


def _check_not_cut_short(row: _Row, header: _Row, fields: list[str | None], delimiter: str) -> None:
    """Catch an unquoted "A, B" or "1,000" whose second half happens to fit the next column."""
    column = fields.index("question")
    question, rest = row.cells[column], "".join(row.cells[column + 1 : column + 2])
    # Half a question in an option's column fails that option's own check.
    if not rest or delimiter == "\t" or fields[column + 1] not in (None, "id") or question[-1] in "?？":
        return
    in_prose = f"{question}{delimiter} {rest}" in row.raw and f"{delimiter} " not in header.raw
    in_number = f"{question},{rest}" in row.raw and re.match(r"\d,\d{3}\b.", f"{question[-1]},{rest}")
    overflows = len(row.cells) > len(header.cells) and f"{question}{delimiter}" in row.raw and "?" in rest
    if in_prose or in_number or overflows:
        cause = f"the question may go on after {shown(question)}."
        raise Unreadable(f"{cause} Put the whole question in double quotes.", row.line)
