"""The provider on a real cluster, beside the SDK in a `@task`: `python -m benchmarks.in_airflow [NAME…]`.

Airflow keeps its default limits. CPU and memory are those of the whole cluster. Worker-seconds are the
lives of the task processes, from first log line to last. (Airflow's supervisor often idles for 5 s after
a process has ended, for either side; the task holds no pool slot by then, and that is left out.)
The delay runs from a job's end to its task's, or for a batch to its saved answer.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.rows import LARGE, SHORT, Row, median_delay_ms, print_table, saved_at, write_questions
from brime_common import BrimeClient
from brime_common.testing import BRIME_KEY, Plan, SimulatorProcess
from harness.airflow_cluster import AirflowCluster, connection_setting
from harness.processes import wait_until

DAGS = Path(__file__).with_name("dags")


@dataclass
class Bench:
    cluster: AirflowCluster
    sim: SimulatorProcess

    def measure(self, row: Row, dag_id: str, seconds: float, **conf) -> Row:
        """Run a DAG whose jobs take `seconds`, and fill in the row."""
        size = 10**6 if row.answer == LARGE else None
        self.sim.reset()
        self.sim.configure(default_plan=Plan(duration=seconds, answer_bytes=size))
        if row.interface == "sensor":
            with BrimeClient(BRIME_KEY, self.sim.url) as client:
                conf["job_id"] = client.submit("Question 0?").job_id

        cpu, blocked, memory = self.cpu_seconds(), self.blocked_warnings(), []
        run = self.cluster.api.trigger(dag_id, {"depth": "deep" if row.mode == "deep" else "basic", **conf})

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
            job_seconds=f"{seconds:g}",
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


def mapped_pair(bench, jobs, seconds, mode, answer=SHORT) -> Iterator[Row]:
    for who, dag_id in (("ours", f"mapped_{jobs}"), ("SDK", f"sdk_mapped_{jobs}")):
        yield bench.measure(Row("mapped operator", who, jobs, mode, answer), dag_id, seconds)


def batches(bench, jobs, seconds, mode="deep", answer=SHORT) -> Iterator[Row]:
    blocking = {"ours, blocking": "batch_blocking"} if jobs == 1 else {}
    for who, dag_id in {"ours": "batch", **blocking, "SDK, threads in one task": "sdk_batch"}.items():
        with tempfile.TemporaryDirectory() as folder:
            write_questions(folder, jobs)
            yield bench.measure(
                Row("batch operator", who, jobs, mode, answer), dag_id, seconds, folder=folder
            )


def headline(bench) -> Iterator[Row]:
    yield from mapped_pair(bench, 32, 20, "deep")
    yield from batches(bench, 500, 20)


def imports(bench) -> Iterator[Row]:
    """What one more import costs a DAG file, once Airflow's own are loaded."""
    script = (
        "import sys, time; from airflow.sdk import DAG, BaseHook, BaseOperator; began = time.process_time(); "
        "import {}; print(time.process_time() - began, 'aiohttp' in sys.modules)"
    )
    modules = {"ours": "brime_airflow.operators", "HttpOperator": "airflow.providers.http.operators.http"}
    for who, module in modules.items():
        command = [sys.executable, "-c", script.format(module)]
        runs = [subprocess.check_output(command, env=bench.cluster.env, text=True).split() for _ in range(3)]
        cost = 1000 * statistics.median(float(run[-2]) for run in runs)
        note = "loads aiohttp" if runs[0][-1] == "True" else "no aiohttp"
        yield Row("operator import", who, 1, mode="", answer="", cpu_ms_per_job=cost, note=note)


def operator(bench) -> Iterator[Row]:
    contenders = {"ours": "operator_deferrable", "ours, blocking": "operator_blocking", "SDK": "sdk_operator"}
    for mode, answer in (("deep", SHORT), ("inline", SHORT), ("deep", LARGE)):
        for who, dag_id in contenders.items():
            yield bench.measure(Row("operator", who, 1, mode, answer), dag_id, 3)


def sensor(bench) -> Iterator[Row]:
    contenders = {f"ours, {mode}": f"sensor_{mode}" for mode in ("deferrable", "poke", "reschedule")}
    for seconds, answer in ((5, SHORT), (8, LARGE)):  # just before one of the SDK's looks, and between two
        for who, dag_id in (contenders | {"SDK": "sdk_sensor"}).items():
            yield bench.measure(Row("sensor", who, 1, answer=answer), dag_id, seconds)


def mapped(bench) -> Iterator[Row]:
    yield from mapped_pair(bench, 100, 5, "inline")
    yield from mapped_pair(bench, 100, 3, "deep", LARGE)


def batch(bench) -> Iterator[Row]:
    cases = [(jobs, mode, SHORT) for jobs in (1, 100) for mode in ("deep", "inline")]
    for jobs, mode, answer in [*cases, (100, "deep", LARGE), (1000, "deep", SHORT)]:
        yield from batches(bench, jobs, 3, mode, answer)


def thousand(bench) -> Iterator[Row]:
    yield from mapped_pair(bench, 1000, 3, "deep")


SCENARIOS = {
    scenario.__name__: scenario for scenario in (headline, imports, operator, sensor, mapped, batch, thousand)
}


def rows(only: Sequence[str] = ()) -> Iterator[Row]:
    chosen = [SCENARIOS[name] for name in only or SCENARIOS]
    with SimulatorProcess(record_requests=False) as sim, tempfile.TemporaryDirectory() as home:
        settings = connection_setting("brime_default", "brime", sim.url, BRIME_KEY)
        settings |= {
            "BRIME_API_KEY": BRIME_KEY,
            "BRIME_BASE_URL": sim.url,
            "PYTHONPATH": str(DAGS.parents[1]),
        }
        with AirflowCluster(Path(home), DAGS, settings) as cluster:
            bench = Bench(cluster, sim)
            for dag_id in ("operator_deferrable", "sdk_operator"):  # a new cluster's first tasks are slow
                bench.measure(Row("warm-up", "", 1, "inline"), dag_id, 0)
            for scenario in chosen:
                yield from scenario(bench)


if __name__ == "__main__":
    print_table(rows(sys.argv[1:]))
