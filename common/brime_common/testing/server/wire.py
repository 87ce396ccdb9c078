"""The bytes that both services send: JSON, event frames, timestamps and error bodies."""

import json
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

BRAINSTORMER_ROUTES = frozenset({"build", "snapshot", "events", "agents"})
HTTP_STATUS = {
    "invalid_request": 400,
    "turnstile_failed": 400,
    "unauthorized": 401,
    "insufficient_credits": 402,
    "insufficient_scope": 403,
    "not_found": 404,
    "rate_limited": 429,
    "internal_error": 500,
    "upstream_error": 502,
    "timeout": 504,
}


class Refusal(Exception):
    """An HTTP error from one of the services."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        self.code = code
        self.message = message
        self.status = status or HTTP_STATUS.get(code, 500)

    def body(self, route: str) -> Json:
        if route in BRAINSTORMER_ROUTES:
            category = "Forbidden" if self.code == "forbidden" else self.code
            return {"error": category, "message": self.message, "timestamp": timestamp(time.time())}
        return {"error": {"code": self.code, "message": self.message, "details": None}}


class Verbatim(str):
    """Event data that goes out as it is, not as JSON."""


@dataclass(frozen=True, slots=True)
class Event:
    name: str | None
    id: str | None
    data: object  # a callable is asked at each send, so that kept events do not hold large answers

    def frame(self, *, line_end: str = "\n", multiline: bool = False) -> bytes:
        data = self.data() if callable(self.data) else self.data
        if not isinstance(data, Verbatim):
            data = json.dumps(data, ensure_ascii=False, indent=1 if multiline else None)
            data = data.replace("\n", f"{line_end}data: ")
        fields = (("event", self.name), ("id", self.id), ("data", data))
        lines = [f"{name}: {value}" for name, value in fields if value is not None]
        return utf8(line_end.join([*lines, "", ""]))


def utf8(text: str) -> bytes:
    # Only lone surrogates cannot be encoded, and their backslash form is also their JSON escape.
    return text.encode("utf-8", "backslashreplace")


def json_bytes(value: object) -> bytes:
    return utf8(json.dumps(value, ensure_ascii=False))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(6)}"


def simulated(text: str) -> str:
    return f"[Simulated] {text}"
