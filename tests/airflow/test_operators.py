"""Each case runs blocking and deferrable, and must come out the same."""

import asyncio
import json
import os
import signal
from datetime import date, timedelta

import pytest
from airflow.models import Connection
from airflow.utils.session import create_session
from pydantic import BaseModel

from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeExtractOperator,
    BrimeResearchOperator,
    BrimeSearchOperator,
)
from brime_common import JobFailed, RequestRefused
from brime_common.testing import Fault, Plan, truth
from harness.airflow_names import DAG, VERSION, task

CHANNEL = "https://youtube.com/@example"


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_research_returns_a_plain_dict(dag, run, sim, deferrable, depth):
    answer = "für 東京 🙂 {{ x }} {% raw %}"
    sim.plan(Plan(answer=answer))
    research = BrimeResearchOperator(
        task_id="ask", query="What is in a.json", depth=depth, deferrable=deferrable
    )
    task(lambda result: result["answer"], task_id="use")(research.output)
    done = run(dag)

    [charge] = sim.charges
    result = done.xcom("ask")
    assert charge.query == "What is in a.json"
    assert (result["answer"], result["job_id"], result["credits_used"]) == (answer, charge.job_id, 5)
    assert result["sources"][0]["url"].startswith("https://")
    assert done.xcom("use") == answer


def test_a_build_returns_its_agent_and_warning(dag, run, sim, deferrable):
    sim.plan(Plan(warning="Thin content"))
    BrainstormerBuildOperator(task_id="build", url=CHANNEL, turnstile_token="t0ken", deferrable=deferrable)
    agent = run(dag).xcom("build")

    [charge] = sim.charges
    assert (agent["build_id"], agent["warning"]) == (charge.job_id, "Thin content")
    assert agent["agent_slug"]
    assert sim.requests[0].body == {"url": CHANNEL, "turnstileToken": "t0ken"}


def test_bad_input_fails_at_once_and_names_the_field(dag, run, sim, deferrable):
    common = {"retries": 3, "deferrable": deferrable}
    BrimeResearchOperator(task_id="max_rounds", query="why?", max_rounds="{{ 'junk' }}", **common)
    BrimeResearchOperator(task_id="query", query="  ", **common)
    BrimeResearchOperator(task_id="poll_interval", query="why?", poll_interval=-1, **common)
    BrimeResearchOperator(task_id="depth", query="why?", depth="basic", wait_for_completion=False, **common)
    BrainstormerBuildOperator(task_id="url", url="not a channel", **common)
    BrimeExtractOperator(task_id="urls", urls=["ftp://example.com"], **common)
    done = run(dag)

    assert sim.requests == []
    for field in dag.task_ids:
        error = done.xcom(field, "error")
        assert (error["code"], done.task(field).state, done.task(field).try_number) == (
            "invalid_input",
            "failed",
            1,
        )
        assert error["message"].startswith(field)


def test_a_permanent_error_skips_retries_and_reaches_callbacks_and_tasks(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids)
    sim.plan(Plan(outcome="timeout", partial_answer="So far"))
    seen = []
    research = BrimeResearchOperator(
        task_id="ask",
        query="why?",
        depth="deep",
        deferrable=deferrable,
        retries=3,
        on_failure_callback=lambda context: seen.append(context.get("exception")),
    )
    research >> task(lambda ti: ti.xcom_pull("ask", key="error"), task_id="after", trigger_rule="all_done")()
    done = run(dag)

    [charge], error = sim.charges, done.error("ask")
    assert seen == [error] or (3, 0) <= VERSION < (3, 3)  # those name it only in a real worker process
    assert (done.task("ask").state, done.task("ask").try_number) == ("failed", 1)
    assert isinstance(error, JobFailed)
    assert (error.code, error.job_id) == ("timeout", charge.job_id)
    assert error.partial_answer == "So far" or not job_ids
    assert done.xcom("after") == error.to_dict()


def test_accept_partial(dag, run, sim, deferrable):
    sim.plan(Plan(outcome="timeout", partial_answer="So far"))
    BrimeResearchOperator(
        task_id="ask", query="why?", depth="deep", accept_partial=True, deferrable=deferrable
    )
    result = run(dag).xcom("ask")
    assert (result["answer"], result["partial"]) == ("So far", True)


@pytest.mark.skipif(VERSION < (3, 3), reason="no retry policies")
def test_the_users_retry_policy_still_has_its_say(dag, run, sim):
    from airflow.sdk import ExceptionRetryPolicy, RetryAction, RetryRule

    sim.fault(Fault("research", "error", status=429, retry_after=400))
    policy = ExceptionRetryPolicy([RetryRule(RequestRefused, RetryAction.FAIL)])
    BrimeResearchOperator(task_id="ask", query="why?", wait_timeout=30, retries=1, retry_policy=policy)
    asked = run(dag).task("ask")
    assert (asked.state, asked.try_number) == ("failed", 1)


def test_execution_timeout_names_the_job(dag, run, sim, deferrable):
    sim.configure(duration=600)
    limit = timedelta(seconds=4)
    BrimeResearchOperator(
        task_id="ask", query="why?", depth="deep", execution_timeout=limit, deferrable=deferrable
    )
    error = run(dag).xcom("ask", "error")
    assert (error["code"], error["job_id"]) == ("execution_timeout", sim.charges[0].job_id)


def test_two_map_indexes_are_two_jobs(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids, dedupe_inline=True)
    questions = task(lambda: ["Is {{ x }} text?"] * 2, task_id="questions")()
    BrimeResearchOperator.partial(task_id="ask", depth="deep", deferrable=deferrable).expand(query=questions)
    done = run(dag)

    assert [charge.query for charge in sim.charges] == ["Is {{ x }} text?"] * 2
    assert len({done.xcom("ask", map_index=index)["request_id"] for index in (0, 1)}) == 2


def test_the_decorator_takes_a_question_or_a_request(dag, run, sim, deferrable):
    calls = []

    @task.brime_research(topic="news", deferrable=deferrable)
    def question(subject, ti=None):
        calls.append(ti.task_id)
        return f"What of {subject} {{{{ x }}}}?"

    @task.brime_research(topic="news", deferrable=deferrable)
    async def request() -> dict:
        await asyncio.sleep(0)
        return {"query": "why?", "depth": "deep", "topic": "finance", "wait_timeout": 60}

    @task.brime_research(deferrable=deferrable)
    def nothing():
        pass

    question("{{ 1 + 1 }}") >> request() >> nothing()
    done = run(dag)

    assert calls == ["question"]
    assert [sent.body for sent in sim.requests if sent.route == "research"] == [
        {"query": "What of 2 {{ x }}?", "topic": "news", "stream": True},
        {"query": "why?", "depth": "deep", "topic": "finance"},
    ]
    assert done.xcom("request")["answer"] == sim.charges[1].answer
    assert done.xcom("nothing", "error")["message"].startswith("query")


def test_search_then_extract(dag, run, sim, deferrable):
    search = BrimeSearchOperator(
        task_id="search", query="cells", published_from="2026-01-02", max_results="3", deferrable=deferrable
    )

    @task
    def urls(found):
        more = [f"https://example.com/{number}" for number in range(20)]
        return [found["results"][0]["url"], *more, "https://example.com/fail"]

    BrimeExtractOperator(task_id="extract", urls=urls(search.output), deferrable=deferrable)
    pages = run(dag).xcom("extract")

    assert sim.requests[0].body == {"query": "cells", "max_results": 3, "start_date": "2026-01-02"}
    assert [charge.credits for charge in sim.charges] == [0.5, 10, 10, 2]
    assert (len(pages["results"]), [page["url"] for page in pages["failed"]]) == (
        21,
        ["https://example.com/fail"],
    )


def test_default_deferrable_comes_from_airflows_setting(monkeypatch):
    assert BrimeResearchOperator(task_id="ask", query="why?").deferrable is False
    monkeypatch.setenv("AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE", "true")
    assert BrimeResearchOperator(task_id="ask", query="why?").deferrable is True
    assert BrimeResearchOperator(task_id="ask", query="why?", deferrable=False).deferrable is False


def test_the_decorator_leaves_default_args_their_say(dag):
    dag.default_args.update(topic="news", brime_conn_id="other")
    made = task.brime_research(lambda: "why?", task_id="ask")().operator
    assert (made.topic, made.brime_conn_id) == ("news", "other")


def test_not_waiting_returns_the_id_or_else_the_answer(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids)
    BrimeResearchOperator(task_id="ask", query="why?", wait_for_completion=False, deferrable=deferrable)
    BrainstormerBuildOperator(task_id="build", url=CHANNEL, wait_for_completion=False, deferrable=deferrable)
    done = run(dag)

    build, research = sorted(sim.charges, key=lambda charge: charge.kind != "build")
    assert done.xcom("build") == build.job_id
    assert done.xcom("ask") == research.job_id if job_ids else done.xcom("ask")["answer"] == research.answer


@pytest.mark.parametrize("options", [{}, {"depth": "deep"}, {"wait_for_completion": False}], ids=str)
def test_a_deferrable_task_sends_no_research_from_its_worker(run_task, sim, job_ids, options):
    sim.configure(job_ids=job_ids)
    sent_before_deferring = []

    class Watched(BrimeResearchOperator):
        def defer(self, **arguments):
            sent_before_deferring.append(len(sim.requests))
            super().defer(**arguments)

    assert run_task(Watched(task_id="ask", query="why?", deferrable=True, **options))
    assert (sent_before_deferring, len(sim.charges)) == ([0], 1)


def test_a_large_request_stays_out_of_the_triggers_arguments(dag, run, sim):
    sizes = []

    def measured(operator):
        class Measured(operator):
            def defer(self, **arguments):
                sizes.append(len(json.dumps(arguments["trigger"].serialize())))
                super().defer(**arguments)

        return Measured

    question = "".join(chr(0x4E00 + number) for number in range(8200))
    urls = [f"https://example.com/{number:070}" for number in range(550)]
    sim.plan(Plan(outcome="upstream_error"), match=question[:5])
    measured(BrimeResearchOperator)(task_id="ask", query=question, max_attempts=1, retries=1, deferrable=True)
    measured(BrimeExtractOperator)(task_id="read", urls=urls, deferrable=True)
    done = run(dag)

    assert (len(sizes), max(sizes) < 2000) == (3, True)
    assert (done.xcom("ask")["query"], len(done.xcom("read")["results"])) == (question, 550)


def test_airflows_dags_test_finds_a_stored_connection(run, sim):
    stored = Connection("stored", **json.loads(os.environ["AIRFLOW_CONN_BRIME_DEFAULT"]))
    with create_session() as session:
        session.add(stored)
    dag, seen = DAG("stored", schedule=None), []
    BrimeResearchOperator(
        dag=dag,
        task_id="ask",
        query="why?",
        brime_conn_id="stored",
        deferrable=True,
        post_execute=lambda context, result: seen.append(result["answer"]),
    )
    run(dag)  # stores the DAG, as the command does first
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        assert dag.test().state == "success"
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)
    assert seen == [charge.answer for charge in sim.charges]
    assert len(seen) == 2


def test_execute_without_a_context_names_the_fixture():
    with pytest.raises(TypeError, match="run_task"):
        BrimeResearchOperator(task_id="ask", query="why?").execute({})


class Company(BaseModel):
    ceo: str
    founded: date


def test_fields_come_back_typed_and_cited(dag, run, sim, deferrable):
    sim.configure(job_ids=False)
    common = {"fields": Company, "deferrable": deferrable}
    BrimeResearchOperator(task_id="ask", query="Who runs Acme?", **common)
    BrimeResearchOperator.partial(task_id="mapped", **common).expand(query=["Who runs Acme?"])
    done = run(dag)

    stated = truth("Who runs Acme?", 0, {"ceo": "text", "founded": "date"}).stated
    for result in (done.xcom("ask"), done.xcom("mapped", map_index=0)):
        assert result["fields"] == {"ceo": stated["ceo"], "founded": stated["founded"].isoformat()}
        assert result["field_sources"]["ceo"]


def test_a_failing_extractor_costs_no_second_answer(dag, run, sim, deferrable, job_ids):
    sim.configure(job_ids=job_ids)
    outcomes = [{"ceo": "Ada"}, ValueError("down"), ValueError("down")]

    def extractor(result):
        if isinstance(outcome := outcomes.pop(), Exception):
            raise outcome
        return outcome

    options = {"depth": "deep", "extractor": extractor, "retries": 1, "deferrable": deferrable}
    BrimeResearchOperator(task_id="ask", query="Who runs Acme?", fields={"ceo": "text"}, **options)
    BrimeResearchOperator(task_id="no_fields", query="why?", **options)
    done = run(dag)
    assert done.xcom("ask", "error")["code"] == "extractor_failed"
    assert done.xcom("no_fields", "error")["message"].startswith("extractor")

    assert done.clear("ask").xcom("ask")["fields"] == {"ceo": "Ada"}
    assert len(sim.charges) == 1
