"""Airflow with CeleryExecutor, PostgreSQL, Redis, two workers and two triggerers."""

import json
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import psutil
import pytest

from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, Plan, SimulatorProcess
from harness.airflow_celery import celery_airflow
from harness.airflow_cluster import connection_setting
from tests.cluster.audit import audit
from tests.cluster.blows import PRESUMED_DEAD_AFTER, blows_falling, sockets

pytestmark = pytest.mark.timeout(1800)

DAGS = Path(__file__).parent / "dags"
ROLES = {"worker": ["worker-1", "worker-2"], "triggerer": ["triggerer-1", "triggerer-2"]}
# By default Airflow takes 5 minutes to miss a worker, and 10 to miss what that worker had been sent.
IMPATIENCE = {
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": str(PRESUMED_DEAD_AFTER),
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
    "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT": "45",
    "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL": "5",
    "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": str(PRESUMED_DEAD_AFTER),
}


def airflow(home, dag_file, settings):
    return celery_airflow(
        home, DAGS / dag_file, settings, workers=ROLES["worker"], triggerers=ROLES["triggerer"], slots=8
    )


def outcome_of(run, task):
    if task["state"] == "success":
        ended = datetime.fromisoformat(task["end_date"]).timestamp()
        return {"result": run.xcom(task["task_id"], map_index=task["map_index"]), "ended": ended}
    return {"error": run.xcom(task["task_id"], "error", task["map_index"])}


@pytest.mark.parametrize("job_ids", [False], ids=["inline"])
def test_airflow_campaign(campaign, tmp_path, figures):
    (tmp_path / "groups.json").write_text(json.dumps(campaign.as_json()))
    builds = campaign.services["plain"].url
    settings = IMPATIENCE | connection_setting(
        "brainstormer_default", "brainstormer", builds, BRAINSTORMER_KEY
    )
    for name, service in campaign.services.items():
        connection = {"conn_type": "brime", "host": service.url, "password": BRIME_KEY}
        settings[f"AIRFLOW_CONN_{name.upper()}"] = json.dumps(connection | {"extra": {"ledger": "ledger"}})
    settings["AIRFLOW_CONN_LEDGER"] = campaign.ledger_url

    with airflow(tmp_path, "campaign.py", settings) as cluster:
        run, began = cluster.api.trigger("campaign"), time.monotonic()
        with blows_falling(campaign, cluster, ROLES) as blows:
            run.wait(timeout=1500, interval=3)
        figures["seconds"] = round(time.monotonic() - began)
        tasks = sorted(run.tasks(), key=lambda task: task["map_index"])
        outcomes = {
            group.name: [outcome_of(run, task) for task in tasks if task["task_id"] == group.name]
            for group in campaign.groups
        }

    # Each triggerer that runs a try's trigger writes a log of its own.
    triggerers = Counter(log.with_suffix("").with_suffix("") for log in tmp_path.rglob("*.trigger.*.log"))
    recovered = {
        "tasks that Airflow retried": sum(task["try_number"] > 1 for task in tasks),
        "tries whose trigger ran in more than one triggerer": sum(n > 1 for n in triggerers.values()),
    }
    figures |= recovered
    audit(campaign, outcomes, blows, figures)
    assert len({(blow.role, blow.kind) for blow in blows}) == 4
    assert all(recovered.values())


def test_airflow_stores_nul_and_lone_surrogates(tmp_path):
    bad, mended = "a\x00b\ud800c", "a\ufffdb\ufffdc"
    with SimulatorProcess(duration=1) as sim:
        good_end = Plan(answer=bad, warning=bad, sources=[{"title": bad, "url": "https://example.com/"}])
        sim.plan(*[good_end] * 6, match="answer_")
        sim.plan(*[Plan(outcome="unheard_of", message=bad, partial_answer=bad)] * 6, match="error_")
        settings = connection_setting("brime_default", "brime", sim.url, BRIME_KEY)
        settings |= connection_setting("brainstormer_default", "brainstormer", sim.url, BRAINSTORMER_KEY)

        with airflow(tmp_path, "bad_text.py", settings) as cluster:
            run = cluster.api.trigger("bad_text")
            run.wait()
            outcomes = {task["task_id"]: outcome_of(run, task) for task in run.tasks()}
            for process in cluster.processes.values():
                process.check_alive()
                assert {each.laddr.ip for each in sockets(process, psutil.CONN_LISTEN)} <= {"127.0.0.1"}

        assert len(outcomes) == len(sim.charges) == 12
    for name, outcome in outcomes.items():
        if name.startswith("error"):
            assert outcome["error"]["code"] == "unheard_of"
            assert mended in outcome["error"]["message"]
        elif name.endswith("build"):
            assert outcome["result"]["warning"] == mended
        else:
            assert outcome["result"]["answer"] == outcome["result"]["sources"][0]["title"] == mended
