"""What a test can ask of the simulator: how jobs go, and how requests go wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypedDict, get_args

Route = Literal["research", "status", "stream", "search", "extract", "build", "snapshot", "events", "agents"]
ReplyForm = Literal["auto", "job", "json", "stream"]
FaultKind = Literal[
    "error",
    "html",
    "redirect",
    "raw",
    "hang",
    "lose_reply",
    "cut",
    "close",
    "silent",
    "heartbeat",
    "endless_line",
    "replay_all",
    "reframe",
]


def _require_one_of(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How one research job or build goes."""

    duration: float | None = None
    reply: ReplyForm = "auto"
    outcome: str = "complete"  # or "timeout", or any error code
    retryable: bool | Literal["auto"] | None = "auto"  # Brainstormer's flag; None leaves it out
    message: str | None = None
    answer: str | None = None
    answer_bytes: int | None = None
    sources: Sequence[Mapping[str, Any]] | None = None
    partial_answer: str | None = None
    warning: str | None = None
    stream_url: str | None = None
    rounds: int | None = None
    extra_events: bool = False
    terminal_data: str | None = None
    omit_final: bool = False
    credits_field: Literal["credits", "credits_used"] = "credits_used"
    done_marker: bool = False
    bare_status: bool = False

    def __post_init__(self) -> None:
        _require_one_of("reply", self.reply, ReplyForm)


@dataclass(frozen=True)
class Fault:
    """What goes wrong with the next `times` requests on a route (None: with all of them)."""

    route: Route
    kind: FaultKind
    times: int | None = 1
    _: KW_ONLY
    match: str = ""
    charged: bool = False  # accept the request first, even if this kind normally answers in its place

    status: int | None = None
    code: str | None = None
    message: str | None = None
    retry_after: float | str | None = None
    location: str | None = None
    body: bytes | str = b""
    content_type: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    gzip: bool = False

    after: int = 0
    mid_frame: bool = False
    line_end: Literal["\n", "\r\n", "\r"] = "\n"
    bom: bool = False
    comments: bool = False
    multiline: bool = False
    chunk_size: int | None = None

    def __post_init__(self) -> None:
        _require_one_of("route", self.route, Route)
        _require_one_of("kind", self.kind, FaultKind)
        if self.times is not None and self.times < 1:
            raise ValueError(f"times must be at least 1, or None for always, not {self.times}")
        if self.kind == "redirect" and not self.location:
            raise ValueError("a redirect needs a location")


@dataclass(frozen=True, kw_only=True)
class Chaos:
    """Seeded trouble that a client should survive: `rate` is the share of requests, and of jobs, hit."""

    seed: int = 0
    rate: float = 0.1
    cuts: bool = True
    errors: bool = True
    lost_replies: bool = True
    job_failures: bool = True
    retry_after: float = 0


class Settings(TypedDict, total=False):
    duration: float
    job_ids: bool
    max_running: int | None
    dedupe_inline: bool
    day: int
    essays: bool
    ignore_fields: bool
    default_plan: Plan
    credits: float | None
    chaos: Chaos | None
    snapshot_endpoint: bool
    record_requests: bool


DEFAULT_SETTINGS = Settings(
    duration=2.0,
    job_ids=True,
    max_running=None,
    dedupe_inline=False,
    day=0,
    essays=False,
    ignore_fields=False,
    default_plan=Plan(),
    credits=None,
    chaos=None,
    snapshot_endpoint=True,
    record_requests=True,
)


def checked(settings: Settings) -> Settings:
    if unknown := settings.keys() - DEFAULT_SETTINGS.keys():
        raise TypeError(f"unknown settings {sorted(unknown)}; choose from {list(DEFAULT_SETTINGS)}")
    return settings
