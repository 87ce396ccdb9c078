"""The Python clients and the command line, beside the SDK: `python -m benchmarks.in_clients [NAME…]`."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.cases import FIELDS, FULL, SIZES, saved_at, write_questions
from benchmarks.rows import Row, ledger_setting, median_delay_ms, print_table, script
from brime_common.testing import BRIME_KEY, SimulatorProcess

CLI_FIELDS = ",".join(
    f"{name}={kind if isinstance(kind, str) else '|'.join(kind)}" for name, kind in FIELDS.items()
)
COMMAND = str(Path(sys.executable).with_name("brime-pipelines"))
CONTENDERS = {
    "ours_asyncio": ("asyncio client", "ours"),
    "sdk_asyncio": ("asyncio client", "SDK"),
    "sdk_asyncio_stream": ("asyncio client", "SDK, streaming"),
    "ours_blocking": ("blocking client", "ours"),
    "sdk_blocking": ("blocking client", "SDK"),
}


def timed(command, env=None):
    """Returns the output, wall seconds, CPU seconds and peak MB of a whole process."""
    with tempfile.NamedTemporaryFile("r") as report:
        # Through a small parent, because on Linux a child's peak memory starts at its parent's size.
        wrapped = [sys.executable, "-S", "-m", "benchmarks.timed", report.name, *command]
        done = subprocess.run(wrapped, env=env, capture_output=True, text=True, timeout=900)
        if done.returncode:
            raise RuntimeError(done.stderr.strip().splitlines()[-1][:100])
        return done.stdout, *map(float, report.read().split())


def contender(sim, name, jobs, seconds, mode="inline", variant="") -> Row:
    """One job includes the process's start-up, and more do not."""
    interface, who = CONTENDERS[name]
    row = Row(interface, f"{who}, {variant}".strip(", "), **script(sim, jobs, seconds, mode))
    command = [
        sys.executable,
        "-m",
        "benchmarks.contenders",
        name,
        sim.url,
        BRIME_KEY,
        str(jobs),
        mode,
        variant,
    ]
    try:
        with tempfile.TemporaryDirectory() as folder:
            output, wall, cpu, peak_mb = timed(command, os.environ | ledger_setting(variant, folder))
    except RuntimeError as error:
        return replace(row, note=f"failed: {error}")
    seen = json.loads(output)
    if jobs > 1:
        wall, cpu = seen["ended"] - seen["at"], seen["total_cpu"] - seen["cpu"]
    return measured(row, sim, wall, cpu, peak_mb, seen["seen_at"])


def command_line(sim, who, jobs, seconds, variant="") -> Row:
    row = Row("command line", f"{who}, {variant}".strip(", "), **script(sim, jobs, seconds, "inline"))
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"BRIME_API_KEY": BRIME_KEY, "BRIME_BASE_URL": sim.url}
        options = ["--out", folder, "--run", "run", "--concurrency", str(jobs)]
        options += ["--fields", CLI_FIELDS] if "fields" in variant else []
        ours = [COMMAND, "run", write_questions(folder, jobs), *options]
        theirs = [sys.executable, "-m", "benchmarks.sdk_batch", folder, "inline"]
        try:
            _, *used = timed(ours if who == "ours" else theirs, env | ledger_setting(variant, folder))
        except RuntimeError as error:
            return replace(row, note=f"failed: {error}")
        return measured(row, sim, *used, saved_at(folder))


def measured(row, sim, wall, cpu, peak_mb, seen_at) -> Row:
    return replace(
        row,
        wall_s=wall,
        delay_ms=median_delay_ms(sim.charges, seen_at),
        cpu_ms_per_job=1000 * cpu / row.jobs,
        peak_mb=peak_mb,
        requests_per_job=sim.request_counts.total() / row.jobs,
    )


def inline(sim) -> Iterator[Row]:
    for name in ("ours_asyncio", "sdk_asyncio"):
        yield contender(sim, name, 500, (8, 12))


def job_ids(sim) -> Iterator[Row]:
    for name in ("ours_asyncio", "sdk_asyncio", "sdk_asyncio_stream"):
        yield contender(sim, name, 500, (15, 25), "job ids")


def sizes(sim) -> Iterator[Row]:
    for jobs in SIZES:
        for interface in ("asyncio", "blocking"):
            for variant in ("", "fields", "ledger", FULL) if interface == "asyncio" else ("", FULL):
                yield contender(sim, f"ours_{interface}", jobs, (1, 4), variant=variant)
            yield contender(sim, f"sdk_{interface}", jobs, (1, 4))
        for variant in ("", FULL):
            yield command_line(sim, "ours", jobs, (1, 4), variant)
        yield command_line(sim, "SDK, threads in a script", jobs, (1, 4))


SCENARIOS = {scenario.__name__: scenario for scenario in (inline, job_ids, sizes)}


def rows(only: Sequence[str] = ()) -> Iterator[Row]:
    with SimulatorProcess(record_requests=False, duration=0.1) as sim:
        for name in only or SCENARIOS:
            yield from SCENARIOS[name](sim)


if __name__ == "__main__":
    print_table(rows(sys.argv[1:]))
