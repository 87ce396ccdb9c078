"""What the simulator remembers, for tests to assert on."""

from dataclasses import dataclass
from typing import Any, Literal

ChargeKind = Literal["deep", "inline", "build", "search", "extract"]


@dataclass(frozen=True)
class Charge:
    """One paid operation. The last three fields are None while it runs."""

    service: Literal["brime", "brainstormer"]
    kind: ChargeKind
    query: str
    idempotency_key: str | None
    account: str  # a hash of the API key
    job_id: str | None
    credits: float
    at: float
    ended_at: float | None = None
    outcome: str | None = None
    answer: str | None = None  # left out above 10 kB


@dataclass(frozen=True)
class Request:
    """One request as it arrived, whatever became of it."""

    route: str  # "unknown" for a path that neither service has
    method: str
    path: str
    headers: dict[str, str]  # names in lower case
    body: Any  # parsed JSON, else the text, else None
    at: float
