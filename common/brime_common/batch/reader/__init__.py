"""Read a file of questions. A misread question costs money, so what is uncertain is refused."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from brime_common.batch.options import MAX_QUESTIONS
from brime_common.batch.questions import Question
from brime_common.batch.reader.lines import read_json_lines, read_text
from brime_common.batch.reader.rules import Entry, Unreadable
from brime_common.batch.reader.table import read_table
from brime_common.checking import checked
from brime_common.errors import InvalidInput

__all__ = ["read_questions"]

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000  # a spreadsheet may save all of its million empty rows
MAX_LINE_LENGTH = 1_000_000

_Format = Callable[[list[str]], Iterator[Entry]]
_FORMATS: dict[str, _Format] = {
    **dict.fromkeys(["", ".txt", ".text"], read_text),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys([".csv", ".tsv", ".tab"], read_table),
}
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"}
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel, "CSV UTF-8").'


def read_questions(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """Read text, JSON Lines, CSV or TSV from a local path or an object-store URL.

    Each item has a "question", and the "id" and research options that the file gives for it.

    Raises:
        InvalidInput: with the file, the line and the cause, for anything that cannot be read for certain.
    """
    try:
        read_format, content = _load(path)
        entries = list(islice(read_format(_lines(content)), MAX_QUESTIONS + 1))
        if not entries:
            raise Unreadable("no questions found.")
        if len(entries) > MAX_QUESTIONS:
            raise Unreadable(f"more than {MAX_QUESTIONS:,} questions. Split the file.", entries[-1].line)
        return [_validated(entry) for entry in entries]
    except Unreadable as problem:
        name = os.fspath(path) if isinstance(path, os.PathLike) else str(path)
        place = f"{name}, line {problem.line}" if problem.line else name
        raise InvalidInput(f"{place}: {problem}") from problem.__cause__


def _load(path: str | os.PathLike[str]) -> tuple[_Format, bytes]:
    try:
        file = _file(path)
        read_format = _format_of(file.suffix.strip().lower())
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except Unreadable:
        raise
    except FileNotFoundError as error:
        raise Unreadable("no such file.") from error
    except Exception as error:  # each object store has error types of its own
        raise Unreadable(f"cannot be read: {error}") from error
    if len(content) > MAX_BYTES:
        raise Unreadable(f"larger than {MAX_BYTES // 2**20} MiB. Split the file.")
    return read_format, content


def _file(path: str | os.PathLike[str]) -> Any:
    if hasattr(path, "fs"):  # it has its credentials
        return path
    if ":" not in str(path):
        return Path(path)
    from upath import UPath  # slow to import, and only a URL needs it

    return UPath(path)


def _format_of(extension: str) -> _Format:
    if extension in _WORKBOOKS:
        raise Unreadable('workbooks are not read. Save the sheet as "CSV UTF-8".')
    if extension not in _FORMATS:
        raise Unreadable(f"{extension} files are not read. Use .txt, .jsonl, .csv or .tsv.")
    return _FORMATS[extension]


def _lines(content: bytes) -> list[str]:
    # Not splitlines(): U+2028 and U+0085 belong to the question.
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"the file is not UTF-8 text. {_SAVE_AS_UTF8}", line) from None
    if control := re.search(r"[\x00-\x08\x0e-\x1f]", text):
        cause = f"control character U+{ord(control[0]):04X}: the file may be UTF-16, or not text."
        raise Unreadable(f"{cause} {_SAVE_AS_UTF8}", text.count("\n", 0, control.start()) + 1)
    if text.count("\n") > MAX_LINES:
        raise Unreadable(f"more than {MAX_LINES:,} lines. Split the file.")
    lines = text.split("\n")
    for number, line_text in enumerate(lines, 1):
        if len(line_text) > MAX_LINE_LENGTH:
            raise Unreadable(f"the line is longer than {MAX_LINE_LENGTH:,} characters.", number)
    return lines


def _validated(entry: Entry) -> dict[str, Any]:
    try:
        question = checked(Question, entry.fields)
    except InvalidInput as error:
        raise Unreadable(str(error), entry.line) from None
    return question.model_dump(include={"question", "id"}, exclude_none=True) | question.options
