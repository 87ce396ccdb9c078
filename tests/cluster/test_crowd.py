"""1,000 deferred tasks on one triggerer. They come at once, as after a failover, and end at once."""

import json
import time
from collections import Counter
from pathlib import Path

import psutil
import psycopg
import pytest

from brime_common.testing import BRIME_KEY, SimulatorProcess
from brime_common.testing.simulator import raise_descriptor_limit
from harness.airflow_celery import celery_airflow
from harness.processes import wait_until
from tests.cluster.blows import sockets
from tests.cluster.probe import SLEEP, WARNED_AT

HOLD = 40  # seconds: long enough for each deep job's quiet stream to be checked on


@pytest.mark.timeout(3000)
def test_crowd_on_one_triggerer(request, tmp_path, figures):
    size = 2 * round(500 * request.config.option.scale)
    settings = {"CROWD_SIZE": str(size), "AIRFLOW__TRIGGERER__CAPACITY": str(size + 1)}
    dags = Path(__file__).parent / "dags" / "crowd.py"
    raise_descriptor_limit()
    with (
        SimulatorProcess(duration=3600, record_requests=False) as sim,
        celery_airflow(
            tmp_path, dags, settings, workers=["worker"], triggerers=["triggerer"], slots=8
        ) as cluster,
    ):
        cluster.kill("triggerer")
        connection = {"connection_id": "brime_default", "conn_type": "brime", "password": BRIME_KEY}
        cluster.api.call("POST", "/connections", connection | {"host": sim.url})
        cluster.api.trigger("probe")

        def all_ours_wait():
            established = sockets(cluster.processes["triggerer"], psutil.CONN_ESTABLISHED)
            return sum(each.raddr.port == sim.port for each in established) >= size

        def all_stock_wait():
            return count(cluster, "trigger WHERE triggerer_id IS NOT NULL") > size

        run = cluster.api.trigger("ours")
        ours = watch(cluster, "ours", size, all_ours_wait, sim.finish, figures)
        assert run.wait(timeout=1200, interval=3) == "success"
        results = query(cluster, "SELECT value FROM xcom_v2 WHERE key = 'return_value'")
        charges = sim.charges

        cluster.kill("worker")  # the stock tasks need not go on after their triggers
        cluster.api.trigger("stock")
        watch(cluster, "stock", size, all_stock_wait, (tmp_path / "go").touch, figures)

    figures["answered, charged"] = len(results), len(charges)
    assert len(results) == len(charges) == size
    given = {(result["query"], result["job_id"], result["answer"]) for (result,) in results}
    assert given == {(charge.query, charge.job_id, charge.answer) for charge in charges}
    assert not [stall for stall in ours if stall["spent"].get("ours", 0) > WARNED_AT - SLEEP]


def watch(cluster, dag_id, size, all_wait, finish, figures):
    """Let a new triggerer see a DAG's deferred tasks through. Returns the stalls of its loop."""

    def deferred():
        return count(cluster, f"task_instance WHERE dag_id = '{dag_id}' AND state = 'deferred'")

    wait_until(lambda: deferred() == size, "all tasks to defer", timeout=1200, interval=2)
    log, notes = cluster.home / "components" / "triggerer.log", cluster.home / "stalls.jsonl"
    log.unlink()
    cluster.start("triggerer")
    wait_until(all_wait, "all triggers to run", timeout=300, interval=2)
    time.sleep(HOLD)
    assert deferred() == size
    began = time.monotonic()
    finish()
    wait_until(lambda: not deferred(), "all triggers to fire", timeout=300, interval=0.5)
    figures[f"{dag_id}: seconds until the last had fired"] = round(time.monotonic() - began, 1)
    cluster.kill("triggerer")

    stalls = [json.loads(line) for line in notes.read_text().splitlines()]
    notes.rename(notes.with_stem(dag_id))
    spent = sum((Counter(stall["spent"]) for stall in stalls), Counter())
    figures[f"{dag_id}: Airflow's warnings"] = log.read_text().count("async thread was blocked")
    figures[f"{dag_id}: stalls that the probe saw"] = len(stalls)
    for owner, seconds in spent.most_common():
        most = max(stall["spent"].get(owner, 0) for stall in stalls)
        figures[f"{dag_id}:   {owner}"] = f"{seconds:.2f} s in all, {most:.2f} s at most in one"
    return stalls


def count(cluster, rows):
    return query(cluster, f"SELECT count(*) FROM {rows}")[0][0]


def query(cluster, sql):
    """Through the REST API, a thousand tasks take longer to read than to run."""
    with psycopg.connect(
        cluster.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].replace("+psycopg", "")
    ) as database:
        return database.execute(sql).fetchall()
