"""The provider on a real cluster, beside the SDK in a `@task`: `python -m benchmarks.in_airflow [NAME…]`.

Airflow keeps its default limits. CPU and memory are those of the whole cluster. Worker-seconds are the
lives of the task processes, from first log line to last. (Airflow's supervisor often idles for 5 s after
a process has ended, for either side; the task holds no pool slot by then, and that is left out.)
The delay runs from a job's end to its task's, or for a batch to its saved answer.
"""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise, product
from pathlib import Path

import psutil

from benchmarks.cases import FULL, SIZES, saved_at, write_questions
from benchmarks.rows import Row, median_delay_ms, print_table, script
from brime_common import BrimeClient
from brime_common.testing import BRIME_KEY, SimulatorProcess
from harness.airflow_cluster import AirflowCluster, connection_setting
from harness.processes import wait_until

DAGS = Path(__file__).with_name("dags")


@dataclass
class Bench:
    cluster: AirflowCluster
    sim: SimulatorProcess

    def measure(self, row: Row, dag_id: str, seconds: float, **conf) -> Row:
        """Run a DAG whose jobs take `seconds`, and fill in the row."""
        row = replace(row, **script(self.sim, row.jobs, (seconds, seconds), row.mode))
        if row.interface == "sensor":
            with BrimeClient(BRIME_KEY, self.sim.url) as client:
                conf["job_id"] = client.submit("Question 0?").job_id

        cpu, blocked, memory = self.cpu_seconds(), self.blocked_warnings(), []
        run = self.cluster.api.trigger(dag_id, {"mode": row.mode, **conf})

        def has_ended():
            memory.append(self.megabytes())
            return run.details()["end_date"]

        wait_until(has_ended, f"{dag_id} to end", timeout=3600, interval=2)
        cpu = self.cpu_seconds() - cpu
        details, tasks = run.details(), run.tasks()
        if details["state"] != "success" or len(self.sim.charges) != row.jobs:
            return replace(row, note=f"{details['state']}, with {len(self.sim.charges)} charges")

        notes = [f"the task took {tasks[0]['duration']:.1f} s"] if "folder" in conf else []
        if blocked := self.blocked_warnings() - blocked:
            notes.append(f"{blocked} warnings of a blocked triggerer")
        return replace(
            row,
            wall_s=moment(details["end_date"]) - moment(details["start_date"]),
            delay_ms=median_delay_ms(self.sim.charges, seen_at(tasks, conf.get("folder"))),
            cpu_ms_per_job=1000 * cpu / row.jobs,
            peak_mb=max(memory),
            requests_per_job=self.sim.request_counts.total() / row.jobs,
            worker_s=self.worker_seconds(run),
            note="; ".join(notes),
        )

    def cpu_seconds(self) -> float:
        # The third and fourth are those of children that have ended, such as tasks.
        return self._total(lambda process: sum(process.cpu_times()[:4]))

    def megabytes(self) -> float:
        return self._total(lambda process: process.memory_full_info().pss) / 2**20  # forks share pages

    def worker_seconds(self, run) -> float:
        total = 0.0
        for file in self.cluster.log_folder(run.dag_id, run.run_id).rglob("attempt=?.log"):
            entries = [json.loads(line) for line in file.read_bytes().splitlines()]
            for before, entry in pairwise(entries):
                if entry["event"] != "::group::Pre Execute":  # with which each process begins
                    total += moment(entry["timestamp"]) - moment(before["timestamp"])
        return total

    def blocked_warnings(self) -> int:
        return self.cluster.processes["triggerer"].log.read_bytes().count(b"async thread was blocked")

    def _total(self, read) -> float:
        total = 0.0
        for component in self.cluster.processes.values():
            for process in component.family():
                with suppress(psutil.Error):
                    total += read(process)
        return total


def moment(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def seen_at(tasks, folder) -> dict[str, float]:
    if folder:
        return saved_at(folder)
    return {f"Question {max(task['map_index'], 0)}?": moment(task["end_date"]) for task in tasks}


def mapped(bench, jobs, seconds, contenders=("ours", f"ours, {FULL}", "SDK"), mode="inline") -> Iterator[Row]:
    prefixes = {"ours": "", f"ours, {FULL}": "full_", "SDK": "sdk_"}
    for who in contenders:
        yield bench.measure(Row("mapped operator", who, jobs, mode), f"{prefixes[who]}mapped_{jobs}", seconds)


def headline(bench) -> Iterator[Row]:
    yield from mapped(bench, 32, 20)
    yield from mapped(bench, 32, 20, ["ours"], "job ids")


def operator(bench) -> Iterator[Row]:
    yield from mapped(bench, 1, 3)
    yield bench.measure(Row("operator", "ours, blocking", 1), "blocking", 3)
    yield from mapped(bench, 100, 5)


def sensor(bench) -> Iterator[Row]:
    contenders = {f"ours, {mode}": f"sensor_{mode}" for mode in ("deferrable", "poke", "reschedule")}
    for who, dag_id in (contenders | {"SDK": "sdk_sensor"}).items():
        yield bench.measure(Row("sensor", who, 1, "job ids"), dag_id, 8)


def batch(bench) -> Iterator[Row]:
    contenders = {"ours": "batch", f"ours, {FULL}": "full_batch", "SDK, threads in one task": "sdk_batch"}
    for jobs, (who, dag_id) in product(SIZES, contenders.items()):
        with tempfile.TemporaryDirectory() as folder:
            write_questions(folder, jobs)
            yield bench.measure(Row("batch operator", who, jobs), dag_id, 3, folder=folder)


def thousand(bench) -> Iterator[Row]:
    yield from mapped(bench, 1000, 3, ["ours", f"ours, {FULL}"])


SCENARIOS = {scenario.__name__: scenario for scenario in (headline, operator, sensor, batch, thousand)}


def rows(only: Sequence[str] = ()) -> Iterator[Row]:
    chosen = [SCENARIOS[name] for name in only or SCENARIOS]
    with SimulatorProcess(record_requests=False) as sim, tempfile.TemporaryDirectory() as home:
        settings = connection_setting("brime_default", "brime", sim.url, BRIME_KEY)
        connection = {"conn_type": "brime", "host": sim.url, "password": BRIME_KEY}
        settings |= {
            "AIRFLOW_CONN_WITH_LEDGER": json.dumps(connection | {"extra": {"ledger": f"{home}/ledger.db"}}),
            "BRIME_API_KEY": BRIME_KEY,
            "BRIME_BASE_URL": sim.url,
            "PYTHONPATH": str(DAGS.parents[1]),
        }
        with AirflowCluster(Path(home), DAGS, settings) as cluster:
            bench = Bench(cluster, sim)
            for dag_id in ("mapped_1", "sdk_mapped_1"):  # a new cluster's first tasks are slow
                bench.measure(Row("warm-up", "", 1), dag_id, 0)
            for scenario in chosen:
                yield from scenario(bench)


if __name__ == "__main__":
    print_table(rows(sys.argv[1:]))
