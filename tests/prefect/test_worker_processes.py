"""Tasks that run in other processes than their flow, as under Dask or Ray."""

import pytest
from prefect import flow, task_runners
from prefect.runtime import flow_run

from brime_common import JobFailed
from brime_common.testing import Plan
from brime_prefect import research


@pytest.mark.skipif(not hasattr(task_runners, "ProcessPoolTaskRunner"), reason="not in this Prefect")
def test_a_retry_finds_the_jobs_of_other_processes_and_errors_arrive_whole(sim, api, server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", server.api_url)
    sim.plan(Plan(outcome="timeout"), match="vast")

    @flow(retries=1, task_runner=task_runners.ProcessPoolTaskRunner(max_workers=2))
    def ask():
        answers = research.map(["same", "same", "other"]).result()
        error = research.submit("vast", depth="deep").result(raise_on_failure=False)
        assert flow_run.run_count == 2
        return flow_run.id, sorted(result.request_id for result in answers), [error]

    run_id, request_ids, [error] = ask()
    assert len(set(request_ids)) == 3
    assert len(sim.charges) == 4
    assert type(error) is JobFailed
    assert (error.code, error.retryable, error.job_id) == ("timeout", False, sim.charges[-1].job_id)
    assert api.kept(run_id) == []
