"""`reuse_for`. The result store outlives each test, and each test's simulator is another account."""

import time
from datetime import date, timedelta

import pytest
from prefect import flow
from prefect.filesystems import LocalFileSystem
from prefect.runtime import flow_run
from prefect.settings import PREFECT_TASKS_REFRESH_CACHE, temporary_settings

from brime_common.testing import Plan
from brime_prefect import BrimeCredentials, aresearch, research

DAY = timedelta(days=1)


def storage_in(folder):
    LocalFileSystem(basepath=str(folder)).save("answers", overwrite=True)
    return "local-file-system/answers"


@pytest.fixture
def ask(either, sim):
    """Asks in a new flow run each time, and returns the task's state."""
    sim.plan(*(Plan(answer=f"answer {number}") for number in range(5)), match="news")

    def in_new_run(task=research, query="Any news?", **options):
        states = []

        @flow
        def daily():
            future = task.submit(query, **options)
            future.wait()
            states.append(future.state)

        daily()
        return states[0]

    return in_new_run


@pytest.mark.parametrize("task", [research, aresearch])
def test_a_recent_answer_is_reused_and_says_that_it_cost_nothing(sim, ask, task):
    first, second = ask(reuse_for=DAY), ask(task, reuse_for=DAY, poll_interval=1)
    bought, reused = first.data.result, second.data.result

    assert (first.name, bought.reused, bought.credits_used) == ("Completed", False, 5)
    assert (second.name, reused.reused, reused.credits_used) == ("Cached", True, 0)
    assert (reused.answer, reused.sources) == (bought.answer, bought.sources)
    assert len(sim.requests) == 1


def test_nothing_is_cached_or_reused_unless_asked(sim, ask):
    states = [ask(), ask(reuse_for=DAY), ask()]
    assert [state.result().answer for state in states] == ["answer 0", "answer 1", "answer 2"]


def test_no_depth_and_basic_are_one_question_and_deep_is_another(sim, ask):
    depths = [None, "basic", "deep", "deep"]
    assert [ask(reuse_for=DAY, depth=depth).result().reused for depth in depths] == [False, True] * 2
    assert len(sim.charges) == 2


def test_a_reused_answer_has_its_values(sim, ask):
    fields = {"ceo": "text", "founded": "date"}
    bought, reused = (ask(query="Acme?", fields=fields, reuse_for=DAY).result() for _ in range(2))
    assert (reused.reused, reused.fields) == (True, bought.fields)
    assert isinstance(reused.fields["founded"], date)


def test_the_caller_decides_what_is_too_old(ask):
    ask(reuse_for=DAY)
    time.sleep(0.02)
    assert ask(reuse_for=timedelta(milliseconds=10)).result().answer == "answer 1"


def test_an_answer_that_a_late_retry_reads_back_keeps_its_age(sim, ask):
    @flow(retries=1, retry_delay_seconds=1)
    def retried():
        research("Any news?", reuse_for=DAY)
        assert flow_run.run_count == 2

    retried()
    assert ask(reuse_for=timedelta(seconds=1)).result().answer == "answer 1"


def test_refresh_cache_buys_anew_and_replaces_the_cached_answer(ask):
    ask(reuse_for=DAY)
    assert ask(research.with_options(refresh_cache=True), reuse_for=DAY).result().answer == "answer 1"
    with temporary_settings({PREFECT_TASKS_REFRESH_CACHE: True}):
        assert ask(reuse_for=DAY).result().answer == "answer 2"
    assert ask(reuse_for=DAY).result().answer == "answer 2"


def test_other_accounts_and_other_options_do_not_share(sim, ask):
    ask(reuse_for=DAY)
    ask(reuse_for=DAY, topic="news")
    for key in ("sk-brime-first-account", "sk-brime-second-account"):
        ask(reuse_for=DAY, credentials=BrimeCredentials(api_key=key, base_url=sim.url))
    assert len(sim.charges) == 4


@pytest.mark.parametrize("job_ids", [True])  # only a job's status has the partial answer
def test_a_partial_answer_is_not_cached(sim, ask):
    sim.plan(Plan(outcome="timeout", partial_answer="half"), match="vast")
    assert ask(query="vast", depth="deep", accept_partial=True, reuse_for=DAY).result().partial
    assert not ask(query="vast", depth="deep", reuse_for=DAY).result().reused


def test_the_cache_is_in_the_tasks_result_storage_and_a_damaged_one_is_passed_over(ask, tmp_path):
    stored = research.with_options(result_storage=storage_in(tmp_path))
    ask(stored, reuse_for=DAY)
    assert ask(stored, reuse_for=DAY).result().reused

    [cached] = tmp_path.iterdir()
    cached.write_text("damaged")
    assert ask(stored, reuse_for=DAY).result().answer == "answer 1"


def test_an_unwritable_cache_does_not_lose_the_answer(ask, tmp_path):
    (tmp_path / "file").touch()
    stored = research.with_options(result_storage=storage_in(tmp_path / "file" / "folder"))
    assert ask(stored, reuse_for=DAY).result().answer == "answer 0"
