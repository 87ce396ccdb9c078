"""Where remote text enters. NUL and lone surrogates stop here: PostgreSQL cannot store them."""

import json
import re
from typing import Any

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ESCAPED_UNSTORABLE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def parse_json(text: str) -> Any:
    """The JSON value in `text`, or None if there is none."""
    try:
        value = _decoder.decode(text)
        risky = "\0" in text or ("\\" in text and _ESCAPED_UNSTORABLE.search(text))
        return _scrub(value) if risky else value
    except (ValueError, RecursionError):
        return None


def _scrub(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, list):
        return [_scrub(item) for item in value]
    if isinstance(value, dict):
        return {storable(key): _scrub(item) for key, item in value.items()}
    return value
