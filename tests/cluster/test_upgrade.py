"""Work that release 0.1.0 has started is finished by this code. Only an open inline call is bought again."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from brime_common import read_results
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, Plan, SimulatorProcess
from harness.airflow_cluster import AirflowCluster, connection_setting
from harness.postgres import postgres
from harness.prefect_api import PrefectApi
from harness.prefect_server import prefect_server
from harness.processes import running, wait_until

HERE = Path(__file__).parent
RELEASE = "6f5106b"
OPEN_INLINE = ["inline", "inline in a batch"]

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def released(tmp_path):
    """A PYTHONPATH that puts the release ahead of this checkout."""
    source = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parents[1])
    (folder := tmp_path / "released").mkdir()
    subprocess.run(["tar", "x"], input=source, cwd=folder, check=True)
    return os.pathsep.join([str(folder), str(folder / "common")])


@pytest.fixture
def sim():
    with SimulatorProcess(duration=3600) as simulator:
        simulator.plan(Plan(duration=0), Plan(duration=0), match="finished")
        yield simulator


def let_everything_end(sim):
    sim.configure(duration=0)
    sim.finish()


def check(sim, results, figures):
    batch = results.pop("batch")
    given = {name: result.get("answer") or result["agent_slug"] for name, result in results.items()}
    given |= {row.question: row.answer for row in read_results(batch)}
    names = [charge.query.removeprefix("https://youtube.com/@") for charge in sim.charges]
    figures["charges"] = dict(Counter(names))
    assert given == {name: charge.answer for name, charge in zip(names, sim.charges, strict=True)}
    assert Counter(names) == Counter([*given, *OPEN_INLINE])


def test_upgrade_under_deferred_tasks(released, sim, tmp_path, figures):
    settings = {
        **connection_setting("brime_default", "brime", sim.url, BRIME_KEY),
        **connection_setting("brainstormer_default", "brainstormer", sim.url, BRAINSTORMER_KEY),
        "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "10",
        "PYTHONPATH": released,
    }
    with postgres(tmp_path / "postgres.log") as database:
        settings["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = database.replace("://", "+psycopg://")
        with AirflowCluster(tmp_path / "home", HERE / "dags" / "upgrade.py", settings) as cluster:
            run = cluster.api.trigger("upgrade")
            wait_until(lambda: len(sim.charges) == 7, "all jobs to start", timeout=240)
            wait_until(lambda: sum(task["state"] == "deferred" for task in run.tasks()) == 5, "all to defer")
            wait_until(
                lambda: list(cluster.home.glob("results/*/answers/*.json")), "the batch's first answer"
            )
            assert (cluster.home / "results" / "_history" / "questions").is_dir(), "the release wrote this"

            for name in cluster.components:
                cluster.kill(name)
            del cluster.env["PYTHONPATH"]
            let_everything_end(sim)
            for name in cluster.components:
                cluster.start(name)
            wait_until(cluster.api.health, "the API", timeout=240)

            assert run.wait() == "success"
            check(
                sim,
                {name: run.xcom(name) for name in ("inline", "deep", "build", "sensed", "batch")},
                figures,
            )


def test_upgrade_under_a_killed_flow(released, sim, tmp_path, figures):
    command = [sys.executable, str(HERE / "upgraded_flow.py")]
    with prefect_server(tmp_path / "prefect") as server:
        env = server.env | {"BRIME_API_KEY": BRIME_KEY, "BRAINSTORMER_API_KEY": BRAINSTORMER_KEY}
        env |= dict.fromkeys(["BRIME_BASE_URL", "BRAINSTORMER_BASE_URL"], sim.url)
        with running(command, tmp_path / "flow.log", env | {"PYTHONPATH": released}, tmp_path) as flow:
            wait_until(
                lambda: sim.request_counts["stream"] + sim.request_counts["events"] == 3, "the streams"
            )
            wait_until(lambda: len(sim.charges) == 7, "all jobs to start")
            wait_until(
                lambda: list(tmp_path.glob("results/_history/questions/*.json")), "the release's history"
            )
            flow.kill()

        run_id = (tmp_path / "run_id").read_text()
        PrefectApi(server.api_url).set_state(run_id, "SCHEDULED", "AwaitingRetry", force=True)
        let_everything_end(sim)
        subprocess.run([*command, run_id], env=env, cwd=tmp_path, check=True)
    check(sim, json.loads((tmp_path / "results.json").read_text()), figures)
