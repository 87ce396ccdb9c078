"""The Python clients and the command line, beside the SDK: `python -m benchmarks.in_clients [NAME…]`."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.rows import LARGE, SHORT, Row, median_delay_ms, print_table, saved_at, write_questions
from brime_common.testing import BRIME_KEY, Plan, SimulatorProcess

COMMAND = str(Path(sys.executable).with_name("brime-pipelines"))
SCRIPTS = ("ours", "SDK, threads in a script")
CONTENDERS = {
    "ours_asyncio": ("asyncio client", "ours"),
    "sdk_asyncio": ("asyncio client", "SDK"),
    "sdk_asyncio_stream": ("asyncio client", "SDK, streaming"),
    "bare_aiohttp": ("asyncio client", "bare aiohttp"),
    "ours_blocking": ("blocking client", "ours"),
    "sdk_blocking": ("blocking client", "SDK"),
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
    """Returns the output, wall seconds, CPU seconds and peak MB of a whole process."""
    with tempfile.NamedTemporaryFile("r") as report:
        # Through a small parent, because on Linux a child's peak memory starts at its parent's size.
        wrapped = [sys.executable, "-S", "-m", "benchmarks.timed", report.name, *command]
        done = subprocess.run(wrapped, env=env, capture_output=True, text=True, timeout=900)
        if done.returncode:
            raise RuntimeError(done.stderr.strip().splitlines()[-1][:100])
        return done.stdout, *map(float, report.read().split())


def contender(sim, name, jobs, seconds, mode="deep", answer=SHORT, whole_process=False) -> Row:
    interface, who = CONTENDERS[name]
    row = Row(interface, who, mode=mode, **script(sim, jobs, seconds, answer))
    try:
        output, wall, cpu, peak_mb = timed(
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
        peak_mb=peak_mb,
        requests_per_job=sim.request_counts.total() / len(sim.charges),
        note=f"{1024 * (peak_mb - seen['mb']) / jobs:.0f} KB a job" if jobs >= 500 else "",
    )


def command_line(sim, who, jobs, seconds, mode, answer=SHORT) -> Row:
    row = Row("command line", who, mode=mode, **script(sim, jobs, seconds, answer))
    env = os.environ | {"BRIME_API_KEY": BRIME_KEY, "BRIME_BASE_URL": sim.url}
    depth = "deep" if mode == "deep" else "basic"
    with tempfile.TemporaryDirectory() as folder:
        options = ["--out", folder, "--run", "run", "--concurrency", str(jobs), "--depth", depth]
        ours = [COMMAND, "run", write_questions(folder, jobs), *options]
        theirs = [sys.executable, "-m", "benchmarks.sdk_batch", folder, depth]
        try:
            _, wall, cpu, peak_mb = timed(ours if who == "ours" else theirs, env)
        except RuntimeError as error:
            return replace(row, note=f"failed: {error}")
        delay = median_delay_ms(sim.charges, saved_at(folder))
    return replace(
        row,
        wall_s=wall,
        delay_ms=delay,
        cpu_ms_per_job=1000 * cpu / jobs,
        peak_mb=peak_mb,
        requests_per_job=sim.request_counts.total() / jobs,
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
        count = 9 if mode == "inline" else 1  # a polled job takes 5 s, which drowns the start-up
        for name in ("ours_blocking", "sdk_blocking", "ours_asyncio", "sdk_asyncio"):
            yield median_of(count, lambda: contender(sim, name, 1, (0.5, 0.5), mode, whole_process=True))  # noqa: B023
        for who in SCRIPTS:
            yield median_of(count, lambda: command_line(sim, who, 1, (0.5, 0.5), mode))  # noqa: B023
    wall = statistics.median(timed([COMMAND, "--help"])[1] for _ in range(9))
    yield Row("command line", "ours", 0, mode="", answer="", wall_s=wall, note="`--help`")


def many(sim) -> Iterator[Row]:
    cases = [(100, "deep", SHORT), (100, "inline", SHORT), (100, "deep", LARGE), (1000, "deep", SHORT)]
    for jobs, mode, answer in cases:
        for name in ("ours_blocking", "sdk_blocking", "ours_asyncio", "sdk_asyncio"):
            yield contender(sim, name, jobs, (1, 4), mode, answer)
        for who in SCRIPTS:
            yield command_line(sim, who, jobs, (1, 4), mode, answer)


SCENARIOS = {scenario.__name__: scenario for scenario in (headline, scale, batch, single, many)}


def rows(only: Sequence[str] = ()) -> Iterator[Row]:
    with SimulatorProcess(record_requests=False, duration=0.1) as sim:
        for name in only or SCENARIOS:
            yield from SCENARIOS[name](sim)


if __name__ == "__main__":
    print_table(rows(sys.argv[1:]))
