"""Batches: `python -m benchmarks.in_batches [CASE…]`.

The cases are widening, ledger, s3, list and days. They are cut short unless `full` is named too.
The first release is taken from the git history, to stand beside some rows.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rows import Row, print_table
from brime_common.testing import BRIME_KEY, SimulatorProcess

ROOT = Path(__file__).parents[1]
FIRST_RELEASE = "6f5106b"


def measure(jobs, runs, dated, options):
    """Runs in a process of its own, with whichever release is on the path. Prints each run's figures."""
    from brime_common import BrimeClient

    figures, answered_at = [], []
    with BrimeClient() as brime:
        for day in range(runs):
            questions = [f"Question {number}{f' of day {day}' * dated}?" for number in range(jobs)]
            began, cpu = time.time(), time.process_time()
            brime.research_batch(questions, on_progress=lambda _: answered_at.append(time.time()), **options)
            ended = time.time()
            figures.append([ended - began, time.process_time() - cpu, ended - answered_at[-1]])
    print(json.dumps(figures))


def batch(sim, jobs, *, runs=1, dated=False, release=None, env=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        given = (jobs, runs, dated, {"result_path": folder, **options})
        env = (
            os.environ
            | {"BRIME_API_KEY": BRIME_KEY, "BRIME_BASE_URL": sim.url, "BRIME_LEDGER": ""}
            | (env or {})
        )
        command = [sys.executable, "-c", f"from benchmarks.in_batches import measure; measure{given}"]
        env |= {"PYTHONPATH": release} if release else {}
        with tempfile.NamedTemporaryFile("r") as usage:  # a child's peak memory starts at its parent's size
            timed = [sys.executable, "-S", "-m", "benchmarks.timed", usage.name]
            output = subprocess.check_output([*timed, *command], cwd=ROOT, env=env)
            peak_mb = float(usage.read().split()[-1])
    figures = json.loads(output)
    last = figures[-max(1, runs // 10) :]  # the runs with the longest history
    wall, cpu, summary = (sum(column) / len(last) for column in zip(*last, strict=True))
    row = Row("batch", "first release" if release else "ours", jobs, wall_s=wall, peak_mb=peak_mb)
    row.cpu_ms_per_job = 1000 * cpu / jobs
    row.requests_per_job = sum(sim.request_counts.values()) / jobs / runs
    return row, summary


def prepare(sim, seconds, **settings):
    sim.reset()
    sim.configure(duration=seconds, **{"job_ids": False, "essays": True, **settings})


def widening(sim, releases, full):
    for max_running, note in (
        (None, "default settings"),
        (20, "the service allows 20 at once; the ideal is 32 s"),
    ):
        prepare(sim, 2, max_running=max_running)
        row, _ = batch(sim, 320)
        row.job_seconds, row.note = "2", note
        yield row


def ledger(sim, releases, full):
    for seconds in (0.001, 2) if full else (1,):
        for who in ("ours", "ours, ledger"):
            prepare(sim, seconds)
            with tempfile.TemporaryDirectory() as folder:
                row, _ = batch(
                    sim, 1000, env={"BRIME_LEDGER": f"{folder}/ledger.db" if "ledger" in who else ""}
                )
            row.who, row.job_seconds = who, f"{seconds:g}"
            yield row


def s3(sim, releases, full):
    """The second day, when every answer has one to be compared with. All of the run's calls count."""
    from harness.s3 import s3_server  # the measured processes should not load it

    cases = [(release, "basic", 0) for release in releases] + [(None, "deep", 0)]
    cases += [(release, "basic", 0.1) for release in (releases if full else [None])]
    with s3_server() as server:
        for number, (release, depth, delay) in enumerate(cases):
            options = {
                "result_path": f"s3://research/{number}",
                "storage_options": server.options,
                "depth": depth,
            }
            for day in (0, 1):
                prepare(sim, 0.01, job_ids=depth == "deep", day=day)
                server.calls, server.delay = [], delay * day
                row, summary = batch(sim, 40, release=release, **options)
            row.interface, row.mode = "batch on S3", "job ids" if depth == "deep" else "inline"
            row.note = f"{len(server.calls) / 40:.1f} storage calls a question"
            if delay:
                row.note = (
                    f"at {1000 * delay:.0f} ms a call, {summary:.1f} s from the last answer to the manifest"
                )
            yield row


def long_list(sim, releases, full):
    for release in releases:
        with tempfile.TemporaryDirectory() as folder:
            for day, note in enumerate(("the first day", "the second day, when each answer is compared")):
                prepare(sim, 0.001, record_requests=False, day=day)
                row, _ = batch(
                    sim, 100_000 if full else 2_000, release=release, result_path=folder, concurrency=64
                )
                row.note = note
                yield row


def days(sim, releases, full):
    runs = 365 if full else 30
    for dated in (False, True):
        for release in releases:
            prepare(sim, 0.001, record_requests=False)
            row, _ = batch(sim, 40, runs=runs, dated=dated, release=release, concurrency=8)
            row.note = (
                f"the last tenth of {runs} runs in one folder" + ", with new questions each day" * dated
            )
            yield row


CASES = {"widening": widening, "ledger": ledger, "s3": s3, "list": long_list, "days": days}


def rows(*names) -> Iterator[Row]:
    if unknown := set(names) - {*CASES, "full"}:
        sys.exit(f"Unknown case {', '.join(unknown)}; choose from {', '.join(CASES)}")
    with tempfile.TemporaryDirectory() as scratch, SimulatorProcess() as sim:
        releases = [None]
        archive = subprocess.run(["git", "archive", FIRST_RELEASE, "common"], cwd=ROOT, capture_output=True)
        if archive.returncode == 0:  # a copy without the history has nothing to compare with
            subprocess.run(["tar", "-x", "-C", scratch], input=archive.stdout, check=True)
            releases.append(f"{scratch}/common")
        for name in [name for name in names if name in CASES] or CASES:
            yield from CASES[name](sim, releases, "full" in names)


if __name__ == "__main__":
    print_table(rows(*sys.argv[1:]))
