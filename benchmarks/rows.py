"""One measured line of the benchmark table, and the tools that every scenario shares."""

import random
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from brime_common.testing import Charge, Plan


@dataclass
class Row:
    interface: str  # such as "asyncio client"
    who: str  # "ours" or "SDK", with a variant after a comma
    jobs: int
    mode: str = "inline"  # or "job ids", for deep research on a service that gives them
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


def median_delay_ms(charges: Sequence[Charge], seen_at: Mapping[str, float]) -> float:
    """`seen_at` maps each question to the `time.time()` at which its result was in hand."""
    ended_at = {charge.query.splitlines()[0]: charge.ended_at for charge in charges if charge.ended_at}
    return 1000 * statistics.median(seen - ended_at[query] for query, seen in seen_at.items())


def script(sim, jobs: int, seconds: tuple[float, float], mode: str) -> dict:
    """Give every contender the same seeded job lengths. Returns the row's description of them."""
    sim.reset()
    sim.configure(essays=True, job_ids=mode != "inline")
    lengths = random.Random(jobs)
    sim.plan(*(Plan(duration=lengths.uniform(*seconds)) for _ in range(jobs)), match="Question")
    return {"jobs": jobs, "mode": mode, "job_seconds": "–".join(dict.fromkeys(f"{s:g}" for s in seconds))}


def ledger_setting(variant: str, folder: str) -> dict[str, str]:
    return {"BRIME_LEDGER": f"{folder}/ledger.db" if "ledger" in variant else ""}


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
