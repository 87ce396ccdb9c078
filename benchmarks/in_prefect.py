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
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from benchmarks.cases import FULL, SIZES
from benchmarks.rows import Row, ledger_setting, median_delay_ms, print_table, script
from brime_common.testing import BRIME_KEY, SimulatorProcess
from harness.prefect_server import PrefectServer, prefect_server

CONTENDERS = {"ours": "ours", "ours_batch": "ours", "sdk": "SDK", "sdk_batch": "SDK, threads in one task"}


@dataclass
class Bench:
    sim: SimulatorProcess
    server: PrefectServer

    def measure(self, name, jobs, seconds, variant="") -> Row:
        interface = "batch task" if name.endswith("batch") else "task" if jobs == 1 else "mapped task"
        who = f"{CONTENDERS[name]}, {variant}".strip(", ")
        row = Row(f"Prefect {interface}", who, **script(self.sim, jobs, seconds, "inline"))
        server_cpu = self._server_cpu_when_idle()
        try:
            with tempfile.TemporaryDirectory() as folder:
                seen = self._run([name, str(jobs), variant], ledger_setting(variant, folder))
        except RuntimeError as error:
            return replace(row, note=f"failed: {error}")
        server_cpu = self._server_cpu_when_idle() - server_cpu
        tail = seen["ended"] - max(charge.ended_at for charge in self.sim.charges)
        return replace(
            row,
            wall_s=seen["wall"],
            delay_ms=median_delay_ms(self.sim.charges, seen["seen_at"]),
            cpu_ms_per_job=1000 * seen["cpu"] / jobs,
            peak_mb=seen["peak_mb"],
            requests_per_job=self.sim.request_counts.total() / jobs,
            note=f"ended {tail:.1f} s after its last job; server {server_cpu:.1f} CPU s",
        )

    def _run(self, arguments, settings):
        """What the contender measured."""
        command = [sys.executable, "-m", "benchmarks.prefect_contenders", *arguments]
        env = self.server.env | settings | {"BRIME_API_KEY": BRIME_KEY, "BRIME_BASE_URL": self.sim.url}
        done = subprocess.run(command, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if not done.stdout:
            raise RuntimeError(done.stderr.splitlines()[-1].strip()[:100])
        return json.loads(done.stdout.splitlines()[-1])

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
    yield bench.measure("ours", 100, (30, 90))


def sizes(bench) -> Iterator[Row]:
    for jobs, form in product(SIZES, ("", "_batch")):
        for variant in ("", FULL):
            yield bench.measure(f"ours{form}", jobs, (1, 4), variant)
        yield bench.measure(f"sdk{form}", jobs, (1, 4))


SCENARIOS = {scenario.__name__: scenario for scenario in (fan_out, sizes)}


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
