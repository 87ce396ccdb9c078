"""Where remote text enters. NUL and lone surrogates stop here: PostgreSQL cannot store them."""

import json
import re
from typing import Any

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ESCAPED_UNSTORABLE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_MAX_DEPTH = 100  # pydantic reads deeper values, but cannot write them
_decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def parse_json(text: str) -> Any:
    """The JSON value in `text`, or None if there is none."""
    try:
        value = _decoder.decode(text)
        risky = "\0" in text or ("\\" in text and _ESCAPED_UNSTORABLE.search(text))
        may_be_deep = text.count("[") + text.count("{") > _MAX_DEPTH
        return _scrub(value) if risky or (may_be_deep and _is_too_deep(value)) else value
    except (ValueError, RecursionError):
        return None


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(_MAX_DEPTH):
        if not level:
            return False
        level = [
            item
            for parent in level
            for item in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(item, (dict, list))
        ]
    return True


def _scrub(value: Any, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, list):
        return [_scrub(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {storable(key): _scrub(item, depth + 1) for key, item in value.items()}
    return value
