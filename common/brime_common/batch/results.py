"""`results.jsonl` and `results.csv`: how rows are written, and read back."""

import csv
import io
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from brime_common.batch.folder import Folder
from brime_common.batch.stored import Manifest, QuestionList, Row
from brime_common.display import without_controls, without_password
from brime_common.errors import InvalidInput
from brime_common.fields import typed_values

LONGEST_CELL = 32_000  # Excel's limit is 32,767 characters
# A spreadsheet that splits on semicolons or tabs starts a new cell there, whatever our quotes say.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"\ufeff\u200b]*[=+\-@＝＋－＠])""")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?%?")


def read_results(
    source: Manifest | Mapping[str, Any] | str | os.PathLike[str],
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> list[Row]:
    """The rows of a run, in the order of its questions, with each date field as a `date`.

    Args:
        source: A manifest, its dict (as in XCom or `BatchIncomplete`), a run's folder, or a file in it.
        storage_options: Passed to fsspec.
    """
    root: Any = source.path if isinstance(source, Manifest) else source
    if isinstance(root, Mapping) and not (root := root.get("path")):
        raise InvalidInput("source: this dict is no manifest, as it has no path")
    if re.search(r"(^|[/\\])(results\.(jsonl|csv)|manifest\.json)$", str(root)):
        root = root.parent if hasattr(root, "parent") else re.sub(r"[^/\\]*$", "", str(root)) or "."
    folder = Folder(root, storage_options)
    if not (manifest := folder.load("manifest.json", Manifest)):
        raise InvalidInput(
            f"source: {without_password(root)} holds no finished run, as it has no manifest.json"
        )
    rows = [folder.parse("results.jsonl", line, Row) for line in folder.lines("results.jsonl")]
    whole = [row for row in rows if row]
    if len(whole) != manifest.questions:
        raise InvalidInput(
            f"{folder.address('results.jsonl')} has {len(whole):,} of {manifest.questions:,} rows. "
            "`brime-pipelines report` writes it again."
        )
    for row in whole:
        if row.fields and manifest.fields:
            row.fields = typed_values(row.fields, manifest.fields)
    return whole


def json_line(row: Row) -> bytes:
    line = row.model_dump_json(exclude={"account", "price"})
    if not line.isascii():
        for separator in "\x85\u2028\u2029":  # `str.splitlines` would break a line at these
            line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line.encode() + b"\n"


class CsvTable:
    """One flat row for each question, in which no cell can become a formula."""

    def __init__(self, questions: QuestionList) -> None:
        self._data = list({name: None for item in questions.items for name in item.data})
        self._fields = list(questions.fields or ())

    def header(self) -> bytes:
        last = ["sources", "change", *(["changed_fields"] if self._fields else ["finding"]), "error"]
        taken = {"id", "question", "status", *last}

        def unique(name: str, prefix: str) -> str:
            while name.casefold() in taken:
                name = prefix + name
            taken.add(name.casefold())
            return name

        fields = [unique(name, "field_") for name in self._fields]
        data = [unique(name, "data_") for name in self._data]
        # Without the byte order mark, Excel takes the file for Latin-1.
        return "\ufeff".encode() + _line(["id", *data, "question", "status", *fields, *last])

    def line(self, row: Row, finding: str) -> bytes:
        values, change = row.fields or {}, row.change
        cited = [url for urls in row.field_sources.values() for url in urls]
        sources = dict.fromkeys(cited if self._fields else (source.url for source in row.sources))
        changed = ", ".join(each.name for each in change.fields) if change else None
        return _line(
            [
                row.id,
                *(row.data.get(name) for name in self._data),
                row.question,
                row.status,
                *(values.get(name) for name in self._fields),
                " ".join(filter(None, sources)),
                change and change.kind,
                changed if self._fields else finding,
                row.error and row.error.get("code"),
            ]
        )


def _line(values: Sequence[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, values))
    return text.getvalue().encode()


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else str(value)
    if _NUMBER.fullmatch(text):
        return text
    return _FORMULA.sub(r"\1'", without_controls(text))[:LONGEST_CELL]
