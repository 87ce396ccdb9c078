"""Prefect with a real server, and DaskTaskRunner on two worker processes."""

import json
import sys
import time
from pathlib import Path

import psutil
import pytest

from brime_common.testing import Plan, SimulatorProcess
from harness.dask_cluster import DaskCluster
from harness.prefect_server import prefect_server
from harness.processes import running
from tests.cluster.audit import audit
from tests.cluster.blows import PRESUMED_DEAD_AFTER, blows_falling, sockets

pytestmark = pytest.mark.timeout(1800)

FLOWS = Path(__file__).with_name("flows.py")
WORKERS = ["worker-1", "worker-2"]
DASK_SETTINGS = {
    # Dask checks only once in this time, so it can take twice as long to notice.
    "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": f"{PRESUMED_DEAD_AFTER // 2}s",
    # By default Dask gives up on a task that has seen four workers die, as a batch here may.
    "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "10",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with prefect_server(tmp_path_factory.mktemp("prefect")) as started:
        yield started


@pytest.fixture
def dask(server, tmp_path):
    with DaskCluster(tmp_path, server.env | DASK_SETTINGS, WORKERS, threads=16) as cluster:
        yield cluster


def run_flow(dask, name, **arguments):
    given, result, log = (dask.home / file for file in ("arguments.json", "result.json", "flow.log"))
    given.write_text(json.dumps(arguments))
    command = [sys.executable, str(FLOWS), name, dask.address, str(given), str(result)]
    with running(command, log, dask.env, dask.home) as flow:
        assert flow.popen.wait(1500) == 0, log.read_text()[-3000:]
    return json.loads(result.read_text())


def test_prefect_campaign(campaign, dask, figures):
    urls = {name: service.url for name, service in campaign.services.items()}
    began = time.monotonic()
    with blows_falling(campaign, dask, {"worker": WORKERS}) as blows:
        arguments = {"urls": urls, "ledger": campaign.ledger_url, "folder": str(campaign.folder)}
        outcomes = run_flow(dask, "campaign", groups=campaign.as_json(), **arguments)
    figures["seconds"] = round(time.monotonic() - began)

    logs = "".join(log.read_text() for log in dask.home.glob("*.log"))
    recovered = {
        "paused workers that Dask gave up on": logs.count("Worker failed to heartbeat"),
        "jobs reattached to": logs.count("Reattaching to"),
        "results taken from an earlier try": logs.count("An earlier try has the result"),
    }
    figures |= recovered
    audit(campaign, outcomes, blows, figures)
    assert {blow.kind for blow in blows} == {"kill", "pause"}
    assert all(recovered.values())


def test_prefect_errors_arrive_whole_from_a_dask_worker(dask):
    with SimulatorProcess(duration=0.2) as sim:
        sim.plan(Plan(outcome="upstream_error"), match="retryable")
        sim.plan(Plan(outcome="timeout", partial_answer="So far"), match="too slow")
        errors = [outcome["error"] for outcome in run_flow(dask, "failures", url=sim.url)]
        job_ids = {charge.outcome: charge.job_id for charge in sim.charges}

    assert [(error["type"], error["code"], error["retryable"], error["job_id"]) for error in errors] == [
        ("JobFailed", "upstream_error", True, job_ids["upstream_error"]),
        ("JobFailed", "timeout", False, job_ids["timeout"]),
        ("JobFailed", "private_or_empty", False, job_ids["private_or_empty"]),
    ]
    assert errors[1]["partial_answer"] == "So far"
    assert "upstream_error" in "".join(dask.processes[name].log.read_text() for name in WORKERS)
    for process in dask.processes.values():
        assert {each.laddr.ip for each in sockets(process, psutil.CONN_LISTEN)} == {"127.0.0.1"}
