"""Prefect tasks on a real server, beside the SDK in a `@task`: `python -m benchmarks.in_prefect [NAME…]`.

Wall time and CPU cover the contender's imports and its whole flow run, but not the import of Prefect. A
task's delay ends when its run is Completed, and a batch's when the answer is saved.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from benchmarks.in_clients import script
from benchmarks.rows import LARGE, SHORT, Row, median_delay_ms, print_table
from brime_common.testing import BRIME_KEY, SimulatorProcess
from harness.prefect_server import PrefectServer, prefect_server

CONTENDERS = {
    "ours": "ours",
    "ours_unreported": "ours, report=False",
    "ours_batch": "ours",
    "sdk": "SDK",
    "sdk_batch": "SDK, threads in one task",
    "sdk_shared": "SDK, one shared client",
}


@dataclass
class Bench:
    sim: SimulatorProcess
    server: PrefectServer

    def measure(self, name, jobs, seconds, mode="deep", answer=SHORT) -> Row:
        interface = "batch task" if name.endswith("batch") else "task" if jobs == 1 else "mapped task"
        scripted = script(self.sim, jobs, seconds, answer)
        row = Row(f"Prefect {interface}", CONTENDERS[name], mode=mode, **scripted)
        server_cpu = self._server_cpu_when_idle()
        try:
            seen, descriptors = self._run(name, jobs, mode)
        except RuntimeError as error:
            return replace(row, note=f"failed: {error}")
        server_cpu = self._server_cpu_when_idle() - server_cpu
        return replace(
            row,
            wall_s=seen["wall"],
            delay_ms=median_delay_ms(self.sim.charges, seen["seen_at"]),
            cpu_ms_per_job=1000 * seen["cpu"] / jobs,
            peak_mb=seen["peak_mb"],
            requests_per_job=self.sim.request_counts.total() / jobs,
            note=f"{descriptors} descriptors; server {server_cpu:.1f} CPU s",
        )

    def _run(self, name, jobs, mode):
        """What the contender measured, and the most descriptors that it was seen to hold."""
        command = [sys.executable, "-m", "benchmarks.prefect_contenders", name, str(jobs), mode]
        env = self.server.env | {"BRIME_API_KEY": BRIME_KEY, "BRIME_BASE_URL": self.sim.url}
        descriptors = 0
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
            with psutil.Popen(command, env=env, stdout=output, stderr=log, stdin=subprocess.DEVNULL) as child:
                while child.poll() is None:
                    with suppress(psutil.Error):
                        descriptors = max(descriptors, child.num_fds())
                    time.sleep(0.1)
            output.seek(0)
            log.seek(0)
            if not (lines := output.readlines()):
                raise RuntimeError(log.readlines()[-1].strip()[:100])
            return json.loads(lines[-1]), descriptors

    def _server_cpu_when_idle(self):
        """The server works through a run's events after it, which must not slow the next contender."""

        def used():
            return sum(sum(process.cpu_times()[:2]) for process in self.server.process.family())

        for _ in range(120):
            before = used()
            time.sleep(0.5)
            if used() - before < 0.1:
                break
        return used()


def fan_out(bench) -> Iterator[Row]:
    for name in ("ours", "ours_unreported", "sdk", "sdk_shared"):
        yield bench.measure(name, 200, (15, 25))


def single(bench) -> Iterator[Row]:
    for mode in ("inline", "deep"):
        for name in ("ours", "sdk", "ours_batch", "sdk_batch"):
            yield bench.measure(name, 1, (0.5, 0.5), mode)


def hundred(bench) -> Iterator[Row]:
    for mode, answer in (("inline", SHORT), ("deep", LARGE)):
        for name in ("ours", "sdk", "ours_batch", "sdk_batch"):
            yield bench.measure(name, 100, (1, 4), mode, answer)


def thousand(bench) -> Iterator[Row]:
    for name in ("ours", "ours_unreported", "sdk", "sdk_shared", "ours_batch", "sdk_batch"):
        yield bench.measure(name, 1000, (1, 4))


SCENARIOS = {scenario.__name__: scenario for scenario in (fan_out, single, hundred, thousand)}


def rows(only: Sequence[str] = ()) -> Iterator[Row]:
    if unknown := set(only) - SCENARIOS.keys():
        raise SystemExit(f"Unknown scenario {', '.join(unknown)}; choose from {', '.join(SCENARIOS)}")
    with (
        tempfile.TemporaryDirectory() as home,
        prefect_server(Path(home)) as server,
        SimulatorProcess(record_requests=False) as sim,
    ):
        bench = Bench(sim, server)
        bench.measure("ours", 2, (0.1, 0.1))  # a server's first requests are slow
        for name in only or SCENARIOS:
            yield from SCENARIOS[name](bench)


if __name__ == "__main__":
    print_table(rows(sys.argv[1:]))
