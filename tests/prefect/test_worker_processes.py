"""Tasks that run in other processes than their flow, as under Dask or Ray."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from prefect import flow, task_runners
from prefect.context import FlowRunContext
from prefect.runtime import flow_run

from brime_common import JobFailed
from brime_common.testing import Plan
from brime_prefect import research, research_batch
from harness.processes import wait_until

pytestmark = pytest.mark.skipif(
    not hasattr(task_runners, "ProcessPoolTaskRunner"), reason="not in this Prefect"
)


@pytest.fixture(autouse=True)
def workers_find_the_server(either, server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", server.api_url)


def test_a_retry_finds_the_jobs_of_other_processes_and_errors_arrive_whole(sim, api):
    sim.plan(Plan(outcome="timeout"), match="vast")

    @flow(retries=1, task_runner=task_runners.ProcessPoolTaskRunner(max_workers=2))
    def ask():
        answers = research.map(["same", "same", "other"], depth="deep").result()
        error = research.submit("vast", depth="deep").result(raise_on_failure=False)
        assert flow_run.run_count == 2
        return flow_run.id, sorted(result.job_id or result.request_id for result in answers), [error]

    run_id, request_ids, [error] = ask()
    assert len(set(request_ids)) == 3
    assert len(sim.charges) == 4
    assert type(error) is JobFailed
    assert (error.code, error.retryable, error.job_id) == ("timeout", False, sim.charges[-1].job_id)
    assert api.kept(run_id) == []


def test_a_flows_timeout_ends_the_wait_and_no_purchase_starts_after_it(sim, tmp_path):
    sim.configure(duration=600)
    charged = tmp_path / "charged"  # the flow is pickled for its workers, so it cannot hold the simulator

    @flow(timeout_seconds=600, task_runner=task_runners.ProcessPoolTaskRunner(max_workers=1))
    def ask():
        FlowRunContext.get().flow.timeout_seconds = 1  # what the workers see, however slowly they start
        research.submit("running", depth="deep")
        wait_until(charged.exists, "the first charge", 120)
        research.submit("queued", depth="deep")
        research_batch.submit(["listed"], tmp_path)
        time.sleep(0.5)  # the pool no longer cancels what it has handed to its worker
        raise TimeoutError

    with ThreadPoolExecutor() as beside:
        beside.submit(lambda: wait_until(lambda: sim.charges, "a charge", 120) and charged.touch())
        assert ask(return_state=True).name == "TimedOut"
    assert [charge.query for charge in sim.charges] == ["running"]


def test_a_worker_that_was_presumed_dead_cannot_send_again_after_another_took_over(sim, api, tmp_path):
    sim.plan(Plan(outcome="upstream_error", duration=600))
    run_id = tmp_path / "run"

    @flow(task_runner=task_runners.ProcessPoolTaskRunner(max_workers=1))
    def ask():
        run_id.write_text(flow_run.id)
        return str(research.submit("contested", depth="deep").result(raise_on_failure=False))

    def take_over():
        """As a later try on another worker does: it writes the entry that follows the last one."""
        [charge] = wait_until(lambda: sim.charges, "the charge", 120)
        count = 2 if charge.job_id else 1
        kept = wait_until(
            lambda: len(found := api.kept(run_id.read_text())) == count and found, "the entries"
        )
        last = max(kept, key=lambda each: each["key"])
        entry = json.loads(last["value"]) | {"number": count + 1}
        body = {"key": f"{last['key'][:-1]}{count + 1}", "value": json.dumps(entry)}
        api.call("POST", f"/flow_runs/{run_id.read_text()}/input", body)
        sim.finish()

    with ThreadPoolExecutor() as beside:
        beside.submit(take_over)
        assert "has taken over" in ask()
    assert len(sim.charges) == 1
