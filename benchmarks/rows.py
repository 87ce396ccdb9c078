"""One measured line of the benchmark table, and the tools that every scenario shares."""

import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from brime_common.testing import Charge

SHORT, LARGE = "short", "1 MB"


@dataclass
class Row:
    interface: str  # such as "asyncio client"
    who: str  # "ours" or "SDK", with a variant after a comma
    jobs: int
    mode: str = "deep"  # or "inline"
    answer: str = SHORT
    job_seconds: str = ""  # how long the simulated jobs took
    wall_s: float | None = None
    delay_ms: float | None = None  # median, from a job's end to its result
    cpu_ms_per_job: float | None = None
    peak_mb: float | None = None
    requests_per_job: float | None = None
    worker_s: float | None = None
    note: str = ""


COLUMNS = {
    "interface": "Interface",
    "jobs": "Jobs",
    "mode": "Mode",
    "answer": "Answer",
    "job_seconds": "Job s",
    "who": "Who",
    "wall_s": "Wall s",
    "delay_ms": "Delay ms",
    "cpu_ms_per_job": "CPU ms/job",
    "peak_mb": "Peak MB",
    "requests_per_job": "Requests/job",
    "worker_s": "Worker s",
    "note": "Note",
}


def median_delay_ms(charges: Sequence["Charge"], seen_at: Mapping[str, float]) -> float:
    """`seen_at` maps each question to the `time.time()` at which its result was in hand."""
    ended_at = {charge.query: charge.ended_at for charge in charges if charge.ended_at}
    return 1000 * statistics.median(seen - ended_at[query] for query, seen in seen_at.items())


def write_questions(folder: str, jobs: int) -> Path:
    path = Path(folder, "questions.txt")
    path.write_text("".join(f"Question {number}?\n" for number in range(jobs)))
    return path


def saved_at(folder: str) -> dict[str, float]:
    """When a batch saved each question's answer."""
    answers = Path(folder, "run", "answers").iterdir()
    return {json.loads(path.read_bytes())["question"]: path.stat().st_mtime for path in answers}


def print_table(rows: Iterable[Row]) -> list[Row]:
    """Print a Markdown table, each line as soon as it is measured."""
    print("| " + " | ".join(COLUMNS.values()) + " |\n" + "| --- " * len(COLUMNS) + "|", flush=True)
    printed = []
    for row in rows:
        print("| " + " | ".join(_cell(getattr(row, name)) for name in COLUMNS) + " |", flush=True)
        printed.append(row)
    return printed


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
