"""Read a file of questions. A misread question costs money, so what is uncertain is refused."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import Any

from brime_common.batch.options import MAX_QUESTIONS
from brime_common.batch.reader.lines import read_json, read_text
from brime_common.batch.reader.records import Columns, Unreadable
from brime_common.batch.reader.table import read_table
from brime_common.errors import InvalidInput

__all__ = ["read_questions"]

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000  # a spreadsheet may save all of its million empty rows

_FORMATS = {
    **dict.fromkeys(["", ".txt", ".text"], read_text),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json),
    **dict.fromkeys([".csv", ".tsv", ".tab"], read_table),
}


def read_questions(
    path: str | os.PathLike[str], *, column: str | None = None, template: str | None = None
) -> list[dict[str, Any]]:
    """Read text, JSON, JSON Lines, CSV or TSV. Each item has a "question", and any "id" and options.

    Args:
        path: A local path or an object-store URL.
        column: The column or key that holds the questions, if it has none of the usual names.
        template: The template that the batch will fill. Each item is then a whole row, as it was written.

    Raises:
        InvalidInput: with the file, the line and the cause, for anything that cannot be read for certain.
    """
    if column is not None and template is not None:
        raise InvalidInput("column: a template makes the questions, so give only one of the two")
    try:
        extension, text = _load(path)
        columns = Columns(column, template)
        records = list(islice(_FORMATS[extension](text, columns), MAX_QUESTIONS + 1))
        if not records:
            raise Unreadable("no questions found.")
        if len(records) > MAX_QUESTIONS:
            raise Unreadable(f"more than {MAX_QUESTIONS:,} questions. Split the file.")
        return columns.items(records)
    except Unreadable as problem:
        name = os.fspath(path) if isinstance(path, os.PathLike) else str(path)
        raise InvalidInput(f"{name}{problem.place}: {problem}") from problem.__cause__


def _load(path: Any) -> tuple[str, str]:
    """The file's extension and its text."""
    try:
        if not hasattr(path, "fs") and ":" in str(path):  # a path with a file system has its credentials
            from upath import UPath  # slow to import, and only a URL needs it

            path = UPath(path)
        file = path if hasattr(path, "fs") else Path(path)
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except FileNotFoundError as error:
        raise Unreadable("no such file.") from error
    except Exception as error:  # each object store has error types of its own
        raise Unreadable(f"cannot be read: {error}") from error
    if (extension := file.suffix.strip().lower()) not in _FORMATS:
        advice = 'Use .txt, .json, .jsonl, .csv or .tsv; save a workbook as "CSV UTF-8".'
        raise Unreadable(f"{extension} files are not read. {advice}")
    text = content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    if len(content) > MAX_BYTES or text.count("\n") > MAX_LINES:
        raise Unreadable(f"more than {MAX_BYTES // 2**20} MiB or {MAX_LINES:,} lines. Split the file.")
    if bad := re.search(r"[\x00-\x08\x0e-\x1f\udc80-\udcff]", text):
        cause = 'this is not UTF-8 text, or has a control character. Save it as UTF-8 ("CSV UTF-8" in Excel).'
        raise Unreadable(cause, text.count("\n", 0, bad.start()) + 1)
    return extension, text
