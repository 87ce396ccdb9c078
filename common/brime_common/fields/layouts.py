"""Finds what an answer writes beside each field's name: in lines, lists, tables and JSON."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby, islice
from typing import NamedTuple

from brime_common.fields.citations import MARKER
from brime_common.fields.specs import LONGEST_NAME, Specs, name_key
from brime_common.fields.spelling import plain, uncited

_MOST_JSON_BLOCKS = 20
_JSON_START = re.compile(r'(?:^|(?<!"):|`|json)[ \t]{0,8}+(\[\s{0,20}+\{|\{)\s{0,40}+"', re.MULTILINE)
_BULLET = re.compile(r"(?:[\s>#•·+*{-]|\d{1,2}[.)]\s){0,20}+")
_SEPARATOR = re.compile(r"[:：=—]| [–-] |\t")
_NEXT_FIELD = re.compile(rf"(?:[;,|]|(?<=\]))\s(?=([^:;,|\[\]]{{1,{LONGEST_NAME}}}+):)")
_AFTER_PROSE = re.compile(rf"[.!?\]] ([^.!?:\[\]]{{1,{LONGEST_NAME}}}+):")
_RULE = re.compile(r"[\s|:-]++")
_TYPE_REMARK = re.compile(r"\((?:text|number|integer|date|boolean|yes/no|yyyy-mm-dd)\)", re.IGNORECASE)
_SOURCE_HEADER = re.compile(r"source|cit|ref|evidence|url|link")
_REMARK_HEADER = re.compile(r"note|comment|detail|remark|confidence|type|asof|description|basis|explanation")


class Mention(NamedTuple):
    name: str
    written: object
    cited: str  # the text that holds its citations
    # One row among several, or the text under a heading, may be about something else. It counts only if the
    # field is stated nowhere else.
    direct: bool = True


class Layouts:
    def __init__(self, specs: Specs) -> None:
        self._names = {name_key(name + spec.get("description", "")): name for name, spec in specs.items()}
        self._names |= {name_key(name): name for name in specs}
        self._longest = 2 * max(map(len, self._names)) + 30

    def mentions(self, answer: str) -> Iterator[Mention]:
        prose, blocks = _without_json(answer)
        for block in blocks:
            yield from self._in_json(block)
        for is_table, group in groupby(prose.split("\n"), key=lambda line: "|" in line):
            lines = list(group)
            if is_table and (lines[0].lstrip().startswith("|") or any(map(_RULE.fullmatch, lines))):
                yield from self._in_table(lines)
            else:
                yield from self._in_lines(
                    [part for line in lines for part in line.split("<br>") if part.strip()]
                )

    def name(self, label: str) -> str | None:
        if len(label) > self._longest:
            return None
        return self._names.get(name_key(_TYPE_REMARK.sub("", MARKER.sub("", label))))

    def _in_lines(self, lines: list[str]) -> Iterator[Mention]:
        heading = None  # a field's name with nothing after it
        for line in lines:
            label, written = self._labelled(line)
            if name := self.name(label):
                has_value = bool(uncited(plain(written)).strip())
                heading = None if has_value else name
                if has_value:
                    yield from self._on_one_line(name, written, label)
                continue
            if heading and _is_bare_value(line):
                yield Mention(heading, _without_bullet(line), line, direct=False)
                if not line.lstrip().startswith(("- ", "* ", "• ", *"123456789")):
                    heading = None  # only a list goes on
                continue
            heading = None
            for gap in _AFTER_PROSE.finditer(line) if ":" in line else ():
                if name := self.name(gap[1]):
                    yield from self._on_one_line(name, line[gap.end() :], "")
                    break

    def _labelled(self, line: str) -> tuple[str, str]:
        line = _without_bullet(line)
        separator = _SEPARATOR.search(line, 0, self._longest)
        return (line[: separator.start()], line[separator.end() :]) if separator else (line, "")

    def _on_one_line(self, name: str, text: str, label: str) -> Iterator[Mention]:
        start = 0
        for gap in _NEXT_FIELD.finditer(text):
            if gap.start() >= start and (next_name := self.name(gap[1])):
                yield Mention(name, text[start : gap.start()], text[start : gap.start()])
                name, start = next_name, gap.end(1) + 1
        yield Mention(name, text[start:], label + text[start:])

    def _in_table(self, lines: list[str]) -> Iterator[Mention]:
        rows = [
            [
                cell.strip()
                for cell in re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
            ]
            for at, line in enumerate(lines)
            if not (_RULE.fullmatch(line) and (at == 1 or "--" in line))
        ]
        if not rows:
            return
        across = [self.name(cell) for cell in rows[0]]
        below = [row for row in rows[1:] if any(map(self.name, row[:2]))]
        if any(across) and not below and len(rows) > 1:
            yield from self._across(across, rows)
        elif _has_header(lines) and (not any(across) or "value" in map(name_key, rows[0][1:])):
            yield from self._down(rows[0], below)
        else:
            yield from self._down([], rows[:1] * bool(across[0]) + below)

    def _across(self, names: list[str | None], rows: list[list[str]]) -> Iterator[Mention]:
        """A table with a column for each field."""
        sources = [at for at, cell in enumerate(rows[0]) if not names[at] and _is_source(cell)]
        source_row = next((row for row in rows[1:] if name_key(row[0]) in ("source", "sources")), [])
        body = [row for row in rows[1:] if row is not source_row]
        for row in body:
            shared = "".join(_as_markers(row[at]) for at in sources[:3] if at < len(row))[:2000]
            for at, (name, cell) in enumerate(zip(names, row, strict=False)):
                if name:
                    own = cell + _as_markers("".join(source_row[at : at + 1])[:2000])
                    yield Mention(name, cell, own if MARKER.search(own) else own + shared, len(body) == 1)

    def _down(self, header: list[str], rows: list[list[str]]) -> Iterator[Mention]:
        """A table with a row for each field."""
        keys = [name_key(cell) for cell in header]
        for row in rows:
            start = 0 if self.name(row[0]) else 1
            if start and not row[0].rstrip(".").isdigit():
                continue
            columns = [(keys[at] if at < len(keys) else "", row[at]) for at in range(start + 1, len(row))]
            cited = " ".join(
                _as_markers(cell) for key, cell in columns if _is_source(key) or not uncited(cell)
            )
            values = [cell for key, cell in columns if key == "value"] or [
                cell
                for key, cell in columns
                if not (_is_source(key) or _REMARK_HEADER.match(key)) and uncited(cell)
            ]
            for cell in values or [cell for _, cell in columns[:1]]:
                yield Mention(self.name(row[start]) or "", cell, f"{cell} {cited[:2000]}", len(values) <= 1)

    def _in_json(self, node: object, depth: int = 0, direct: bool = True) -> Iterator[Mention]:
        if depth > 3 or not isinstance(node, list):
            return
        if not isinstance(node, _Object):
            for item in node:
                yield from self._in_json(item, depth + 1, direct)
            return
        members = {name_key(key): value for key, value in node}
        label = members.get("name", members.get("field"))
        if "value" in members and isinstance(label, str) and (name := self.name(label)):
            yield _json_mention(name, node, None, direct)
            return
        named = [(self.name(key), value) for key, value in node]
        shared = members.get("sources", members.get("citations"))
        by_name = {self.name(key): value for key, value in shared} if isinstance(shared, _Object) else {}
        holds_fields = any(name for name, _ in named)
        for name, value in named:
            if name:
                key = name_key(name)
                cited = by_name.get(name) or members.get(f"{key}source") or members.get(f"{key}sources")
                yield _json_mention(name, value, cited, direct)
            elif value is not shared:
                yield from self._in_json(value, depth + 1, direct and not holds_fields)


class _Object(list[tuple[str, object]]):
    """A JSON object that keeps a repeated key, whose two values would be a conflict."""


def _without_json(answer: str) -> tuple[str, list[object]]:
    """The prose, and the JSON blocks in it. JSON that does not parse is left to be read as lines."""
    if "{" not in answer:
        return answer, []
    decoder = json.JSONDecoder(object_pairs_hook=_Object, parse_float=Decimal)
    prose, blocks, end = [], [], 0
    for found in islice(_JSON_START.finditer(answer), _MOST_JSON_BLOCKS):
        if found.start(1) >= end:
            try:
                block, block_end = decoder.raw_decode(answer, found.start(1))
            except (ValueError, RecursionError, ArithmeticError):
                continue
            prose.append(answer[end : found.start(1)])
            blocks.append(block)
            end = block_end
    return "\n".join([*prose, answer[end:]]), blocks


def _json_mention(name: str, value: object, cited: object, direct: bool) -> Mention:
    if isinstance(value, _Object):
        members = {name_key(key): member for key, member in value}
        cited = [member for key, member in members.items() if _is_source(key)]
        value = members.get("value", {})
    return Mention(name, value, f"{value if isinstance(value, str) else ''} {_json_markers(cited)}", direct)


def _json_markers(cited: object, depth: int = 0) -> str:
    if isinstance(cited, list) and depth < 3:
        return " ".join(_json_markers(item, depth + 1) for item in cited[:30])
    return _as_markers(str(cited)[:2000]) if isinstance(cited, int | str) else ""


def _as_markers(cell: str) -> str:
    """A source column may give bare numbers."""
    return f"[{cell}]" if re.fullmatch(r"\d[\d, –-]{0,40}", cell) else cell


def _is_source(header: str) -> bool:
    key = name_key(header)
    return bool(_SOURCE_HEADER.match(key)) and key != "city"


def _is_bare_value(line: str) -> bool:
    text = uncited(plain(line[:2000]))
    return len(text.split()) <= 9 and ": " not in text and not line.lstrip().startswith(("#", "```", "---"))


def _has_header(lines: list[str]) -> bool:
    return len(lines) > 1 and bool(_RULE.fullmatch(lines[1]))


def _without_bullet(line: str) -> str:
    bullet = _BULLET.match(line)
    text = line[bullet.end() :] if bullet else line
    return "-" + text if bullet and bullet[0].endswith("-") and text[:1] in "$0123456789" and text else text
