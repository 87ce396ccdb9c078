"""The Python clients and the command line, beside the SDK: `python -m benchmarks.in_clients [NAME…]`."""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.rows import LARGE, SHORT, Row, median_delay_ms, print_table
from brime_common.testing import BRIME_KEY, Plan, SimulatorProcess

COMMAND = str(Path(sys.executable).with_name("brime-pipelines"))
CONTENDERS = {
    "ours_asyncio": ("asyncio client", "ours"),
    "sdk_asyncio": ("asyncio client", "SDK"),
    "sdk_asyncio_stream": ("asyncio client", "SDK, streaming"),
    "bare_aiohttp": ("asyncio client", "bare aiohttp"),
    "ours_blocking": ("blocking client", "ours"),
    "sdk_blocking": ("blocking client", "SDK"),
    "sdk_blocking_stream": ("blocking client", "SDK, streaming"),
    "ours_batch": ("research_batch", "ours"),
}


def script(sim, jobs, seconds, answer):
    """The same seeded job lengths for every contender."""
    sim.reset()
    lengths = random.Random(jobs)
    size = 10**6 if answer == LARGE else None
    sim.plan(
        *(Plan(duration=lengths.uniform(*seconds), answer_bytes=size) for _ in range(jobs)), match="Question"
    )
    return {"jobs": jobs, "answer": answer, "job_seconds": "–".join(dict.fromkeys(f"{s:g}" for s in seconds))}


def timed(command, env=None):
    """Returns the output, the wall seconds and the CPU seconds of a whole process."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.time()
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1][:100])
    return done.stdout, time.time() - began, sum(after[:2]) - sum(before[:2])


def contender(sim, name, jobs, seconds, mode="deep", answer=SHORT, whole_process=False) -> Row:
    interface, who = CONTENDERS[name]
    row = Row(interface, who, mode=mode, **script(sim, jobs, seconds, answer))
    try:
        output, wall, cpu = timed(
            [sys.executable, "-m", "benchmarks.contenders", name, sim.url, BRIME_KEY, str(jobs), mode]
        )
    except RuntimeError as error:
        return replace(row, note=f"failed: {error}")
    seen = json.loads(output)
    if not whole_process:
        wall, cpu = seen["ended"] - seen["at"], seen["total_cpu"] - seen["cpu"]
    return replace(
        row,
        wall_s=wall,
        delay_ms=median_delay_ms(sim.charges, seen["seen_at"]),
        cpu_ms_per_job=1000 * cpu / jobs,
        peak_mb=seen["peak_mb"],
        requests_per_job=sim.request_counts.total() / len(sim.charges),
        note=f"{1024 * (seen['peak_mb'] - seen['mb']) / jobs:.0f} KB a job" if jobs >= 500 else "",
    )


def command_line(sim, jobs, seconds, mode) -> Row:
    row = Row("command line", "ours", mode=mode, **script(sim, jobs, seconds, SHORT))
    env = os.environ | {"BRIME_API_KEY": BRIME_KEY, "BRIME_BASE_URL": sim.url}
    with tempfile.TemporaryDirectory() as folder:
        questions = Path(folder, "questions.txt")
        questions.write_text("".join(f"Question {number}?\n" for number in range(jobs)))
        options = ["--concurrency", str(jobs), "--depth", "deep" if mode == "deep" else "basic"]
        _, wall, cpu = timed([COMMAND, "run", str(questions), "--out", folder, "--run", "run", *options], env)
        saved_at = {
            json.loads(path.read_bytes())["question"]: path.stat().st_mtime
            for path in Path(folder, "run", "answers").iterdir()
        }
    return replace(
        row,
        wall_s=wall,
        delay_ms=median_delay_ms(sim.charges, saved_at),
        cpu_ms_per_job=1000 * cpu / jobs,
        requests_per_job=sim.request_counts.total() / jobs,
        note="saves answers and reports",
    )


def median_of(count, measure) -> Row:
    return sorted((measure() for _ in range(count)), key=lambda row: row.wall_s)[count // 2]


def headline(sim) -> Iterator[Row]:
    for name in ("ours_asyncio", "sdk_asyncio", "sdk_asyncio_stream", "bare_aiohttp"):
        yield contender(sim, name, 500, (15, 25))


def scale(sim) -> Iterator[Row]:
    for jobs in (1000, 10_000):
        yield contender(sim, "ours_asyncio", jobs, (20, 28))


def batch(sim) -> Iterator[Row]:
    for jobs in (1000, 10_000):
        yield contender(sim, "ours_batch", jobs, (0.2, 1))


def single(sim) -> Iterator[Row]:
    """Start-up included."""
    for mode in ("inline", "deep"):
        count = 5 if mode == "inline" else 1  # a polled job takes 5 s, which drowns the start-up
        for name in ("ours_blocking", "sdk_blocking", "ours_asyncio", "sdk_asyncio"):
            yield median_of(count, lambda: contender(sim, name, 1, (0.5, 0.5), mode, whole_process=True))  # noqa: B023
        yield median_of(count, lambda: command_line(sim, 1, (0.5, 0.5), mode))  # noqa: B023
    wall = statistics.median(timed([COMMAND, "--help"])[1] for _ in range(9))
    yield Row("command line", "ours", 0, mode="", answer="", wall_s=wall, note="`--help`")


def many(sim) -> Iterator[Row]:
    cases = [(100, "deep", SHORT), (100, "inline", SHORT), (100, "deep", LARGE), (1000, "deep", SHORT)]
    for jobs, mode, answer in cases:
        for name in ("ours_blocking", "sdk_blocking", "ours_asyncio", "sdk_asyncio"):
            yield contender(sim, name, jobs, (1, 4), mode, answer)
        if answer == SHORT:
            yield command_line(sim, jobs, (1, 4), mode)


SCENARIOS = {scenario.__name__: scenario for scenario in (headline, scale, batch, single, many)}


def rows(only: Sequence[str] = ()) -> Iterator[Row]:
    with SimulatorProcess(record_requests=False, duration=0.1) as sim:
        for name in only or SCENARIOS:
            yield from SCENARIOS[name](sim)


if __name__ == "__main__":
    print_table(rows(sys.argv[1:]))
