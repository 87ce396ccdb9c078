"""What is bought again, and what is not. The simulator's charges are the judge."""

import asyncio

import pytest
from prefect import flow, task
from prefect.runtime import flow_run, task_run

from brime_common import JobError, SubmitUncertain
from brime_common.testing import BRIME_KEY, Fault, Plan
from brime_prefect import (
    BrimeCredentials,
    aresearch,
    build_agent,
    extract,
    research,
    research_batch,
    search,
    submit_research,
    wait_for_research,
)
from harness.processes import wait_until

CHANNEL = "https://www.youtube.com/@example"
pytestmark = pytest.mark.usefixtures("either")


def fail_first_try(run=flow_run):
    if run.run_count == 1:
        raise RuntimeError("a later step failed")


def number_the_answers(sim, count=6):
    sim.plan(*(Plan(answer=f"answer {number}") for number in range(count)))


def test_a_flow_retry_buys_nothing_again_and_a_success_leaves_nothing_behind(sim, api, tmp_path):
    sim.plan(Plan(answer_bytes=1_000_000), match="large")
    tries, kept = [], []

    @flow(retries=1)
    def everything():
        tries.append(
            [
                research("inline"),
                research("large"),
                research("deep", depth="deep").answer,
                aresearch.submit("async").result(),
                wait_for_research(submit_research("submitted")).answer,
                search("search"),
                extract("https://example.com/page"),
                build_agent(CHANNEL).build_id,
                research_batch(["listed"], tmp_path).path,
            ]
        )
        kept.extend(api.kept(flow_run.id))
        fail_first_try()

    state = everything(return_state=True)

    assert state.is_completed()
    assert tries[0] == tries[1]
    assert len(sim.charges) == 9
    assert all(entry["value"].startswith('{"version":1,') for entry in kept)
    assert kept
    assert BRIME_KEY not in str(kept)
    assert api.kept(state.state_details.flow_run_id) == []
    assert api.call("POST", "/variables/count", {}) == 0


def test_each_flow_run_and_each_turn_of_a_loop_gets_its_own_answer_which_a_retry_repeats(sim):
    number_the_answers(sim)
    seen = []

    @flow(retries=1)
    def watch():
        for _ in range(flow_run.run_count + 1):
            seen.append(research("Any news?", depth="deep").answer[-1])
        fail_first_try()

    watch()
    watch()
    assert "".join(seen) == "01" + "012" + "34" + "345"
    assert len(sim.charges) == 6


def test_equal_questions_in_a_map_each_get_their_own_job_back(sim):
    number_the_answers(sim)
    tries = []

    @flow(retries=1)
    def sample():
        tries.append(sorted(result.answer for result in research.map(["same"] * 6, depth="deep").result()))
        fail_first_try()

    sample()
    assert tries[0] == tries[1] == sorted(charge.answer for charge in sim.charges)


def test_a_retry_with_another_question_or_option_is_a_new_job(sim):
    @flow(retries=1)
    def ask():
        research(f"question {flow_run.run_count}")
        research("same", max_rounds=flow_run.run_count)
        research("waited for longer", wait_timeout=100 * flow_run.run_count)
        fail_first_try()

    ask()
    assert [charge.query for charge in sim.charges] == [
        *("question 1", "same", "waited for longer"),
        *("question 2", "same"),
    ]


def test_subflows_keep_their_answers_through_their_own_retry_and_their_parents(sim, api):
    number_the_answers(sim)
    seen = []

    @flow(retries=1)
    def child():
        seen.append(research("Any news?", depth="deep").answer[-1])
        assert len(seen) not in (1, 3), "each call's first try fails"

    @flow(retries=1)
    def parent():
        child()
        child()
        fail_first_try()

    state = parent(return_state=True)
    assert "".join(seen) == "0011" + "01"
    assert api.kept(state.state_details.flow_run_id) == []


@pytest.mark.parametrize("step", [task, flow])
def test_a_retry_that_skips_a_cached_step_does_not_take_that_steps_answer(sim, step):
    number_the_answers(sim)

    @step(persist_result=True)
    def turn(number):
        answer = research("Any news?", depth="deep").answer
        if number == 1 and not failed:
            failed.append(True)
            raise RuntimeError("a later step failed")
        return answer

    failed = []
    assert flow(lambda: [turn(0), turn(1)], retries=1)() == ["answer 0", "answer 1"]
    assert len(sim.charges) == 2


@pytest.mark.parametrize("in_flow", [True, False])
@pytest.mark.parametrize("ask", [research, research.fn], ids=["task", "fn"])
def test_the_retry_of_a_users_own_task_buys_nothing_again(sim, ask, in_flow):
    number_the_answers(sim)

    @task(retries=1)
    def summarise():
        answers = [ask("Any news?", depth="deep").answer for _ in range(2)]
        fail_first_try(task_run)
        return answers

    assert (flow(lambda: summarise()) if in_flow else summarise)() == ["answer 0", "answer 1"]
    assert len(sim.charges) == 2


@pytest.mark.parametrize("in_flow", [True, False])
@pytest.mark.parametrize("job_ids", [True])
def test_a_task_retry_reattaches_to_a_running_job(sim, in_flow):
    sim.plan(Plan(duration=1.5))

    def ask():
        return research.with_options(retries=50)("slow", depth="deep", wait_timeout=0.7)

    result = (flow(ask) if in_flow else ask)()
    assert [(charge.job_id, charge.answer) for charge in sim.charges] == [(result.job_id, result.answer)]


def test_a_task_retry_after_a_retryable_failure_is_a_new_job(sim):
    sim.plan(Plan(outcome="upstream_error"))
    result = flow(lambda: research.with_options(retries=1)("flaky", depth="deep", max_attempts=1))()

    failed, answered = sim.charges
    assert result.job_id == answered.job_id
    assert failed.idempotency_key != answered.idempotency_key


def test_a_flow_retry_does_not_hand_on_the_id_of_a_job_that_failed(sim):
    sim.plan(Plan(outcome="upstream_error"))
    result = flow(lambda: wait_for_research(submit_research("flaky")), retries=1)()
    assert [charge.answer == result.answer for charge in sim.charges] == [False, True]


def test_a_retry_with_a_new_key_does_not_buy_again_what_the_old_key_paid_for(sim):
    @flow(retries=1)
    def ask():
        key = f"sk-brime-key-number-{flow_run.run_count}"
        result = research("kept", credentials=BrimeCredentials(api_key=key, base_url=sim.url))
        fail_first_try()
        return result

    assert [ask().answer] == [charge.answer for charge in sim.charges]


async def test_a_call_that_outlives_its_try_is_not_bought_again_by_the_next(sim):
    sim.configure(duration=600)
    calls = []

    @flow(retries=1)
    async def ask():
        calls.append(asyncio.create_task(aresearch("slow", depth="deep")))
        await asyncio.to_thread(wait_until, lambda: sim.charges, "the charge")
        fail_first_try()
        await asyncio.sleep(0.5)
        sim.finish()
        return await calls[1]

    result = await ask()
    await asyncio.wait(calls)
    assert [result.answer] == [charge.answer for charge in sim.charges]


def test_an_extractor_that_fails_is_run_again_on_the_same_answer(sim):
    answers = []

    def extractor(result):
        answers.append(result.answer)
        assert len(answers) == 2
        return {"staff": "12"}

    ask = research.with_options(retries=1)
    result = flow(lambda: ask("How many?", depth="deep", fields={"staff": "number"}, extractor=extractor))()
    assert result.fields == {"staff": 12}
    assert answers == [charge.answer for charge in sim.charges] * 2


def test_a_refusal_is_not_retried(sim):
    sim.fault(Fault("research", "error", None, status=401, code="unauthorized"))
    with pytest.raises(JobError) as refusal:
        flow(lambda: research.with_options(retries=3)("who am I?"))()
    assert refusal.value.code == "unauthorized"
    assert len(sim.requests) == 1


@pytest.mark.parametrize(
    ("ask", "subject", "code"), [(build_agent, CHANNEL, "private_or_empty"), (research, "vast", "timeout")]
)
def test_a_permanent_failure_is_paid_for_once_whatever_retries_says(sim, ask, subject, code):
    sim.configure(default_plan=Plan(outcome=code))
    with pytest.raises(JobError) as failure:
        flow(lambda: ask.with_options(retries=2)(subject), retries=2)()
    assert (failure.value.code, failure.value.retryable) == (code, False)
    assert len(sim.charges) == 1


@pytest.mark.parametrize(
    ("plan", "code"),
    [(Plan(terminal_data="{"), "unreadable_answer"), (Plan(answer_bytes=33 * 2**20), "reply_too_large")],
)
def test_an_inline_answer_that_cannot_be_read_is_paid_for_once(sim, plan, code):
    sim.configure(default_plan=plan)
    with pytest.raises(JobError) as failure:
        flow(lambda: research("unreadable"), retries=1)()
    assert (failure.value.code, len(sim.charges)) == (code, 1)


def test_a_build_whose_reply_was_lost_is_never_submitted_again(sim):
    sim.fault(Fault("build", "lose_reply"))
    with pytest.raises(SubmitUncertain):
        flow(lambda: build_agent.with_options(retries=2)(CHANNEL), retries=2)()
    assert sim.request_counts["build"] == 1


def test_a_failure_in_one_mapped_task_lets_the_others_finish_what_is_paid_for(sim):
    sim.plan(Plan(duration=1.5), match="slow")

    @flow(retries=1)
    def ask():
        answer = research.submit("slow", depth="deep")
        wait_until(lambda: sim.charges, "the charge")
        fail_first_try()
        return answer.result()

    assert ask().answer == sim.charges[0].answer
    assert len(sim.charges) == 1


def test_batches_have_a_folder_for_each_call_and_a_retry_resumes_them(sim, tmp_path):
    sim.plan(Plan(outcome="upstream_error"), match="flaky")
    resumed = research_batch.with_options(retries=1)

    @flow
    def daily():
        return flow_run.id, [resumed(["sound", "flaky"], tmp_path, max_attempts=1) for _ in range(2)]

    (run_id, manifests), (_, tomorrow) = daily(), daily()
    assert all(manifest.run.startswith(run_id) and manifest.answered == 2 for manifest in manifests)
    assert len({manifest.path for manifest in manifests + tomorrow}) == 4
    assert sorted(charge.query for charge in sim.charges) == ["flaky"] * 5 + ["sound"] * 4
