"""Each case runs blocking and deferrable, and must come out the same."""

import time
from datetime import timedelta

import pytest
from airflow.sdk import ExceptionRetryPolicy, RetryAction, RetryRule, Variable, task
from airflow.sdk.observability import stats
from airflow.sdk.observability.metrics.stats_utils import get_stats_factory

from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeExtractOperator,
    BrimeResearchOperator,
    BrimeSearchOperator,
)
from brime_common import JobFailed, RequestRefused, SubmitUncertain
from brime_common.testing import Fault, Plan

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


def test_deep_research_that_is_answered_inline(dag, run, sim, deferrable):
    sim.plan(Plan(reply="json", answer="At once"))
    BrimeResearchOperator(task_id="ask", query="why?", depth="deep", deferrable=deferrable)
    assert run(dag).xcom("ask")["answer"] == "At once"
    assert len(sim.charges) == 1


def test_templates_are_rendered_and_converted(dag, run, sim):
    BrimeResearchOperator(
        task_id="ask",
        query="{{ params.question }}",
        max_rounds="{{ params.n }}",
        wait_timeout="{{ params.n * 100 }}",
        topic="{{ params.topic or '' }}",
        params={"question": "What is {{ x }}?", "n": 2, "topic": None},
        deferrable=True,
    )
    assert run(dag).state == "success"
    assert sim.requests[0].body == {"query": "What is {{ x }}?", "max_rounds": 2, "stream": True}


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


def test_a_permanent_error_skips_retries_and_reaches_callbacks_and_tasks(dag, run, sim, deferrable):
    sim.plan(Plan(outcome="timeout", partial_answer="So far"))
    seen = []
    research = BrimeResearchOperator(
        task_id="ask",
        query="why?",
        depth="deep",
        deferrable=deferrable,
        retries=3,
        on_failure_callback=lambda context: seen.append(context["exception"]),
    )
    research >> task(lambda ti: ti.xcom_pull("ask", key="error"), task_id="after", trigger_rule="all_done")()
    done = run(dag)

    [charge], [error] = sim.charges, seen
    assert (done.task("ask").state, done.task("ask").try_number) == ("failed", 1)
    assert isinstance(error, JobFailed)
    assert (error.code, error.job_id, error.partial_answer) == ("timeout", charge.job_id, "So far")
    assert done.xcom("after") == error.to_dict()


def test_accept_partial(dag, run, sim, deferrable):
    sim.plan(Plan(outcome="timeout", partial_answer="So far"))
    BrimeResearchOperator(
        task_id="ask", query="why?", depth="deep", accept_partial=True, deferrable=deferrable
    )
    result = run(dag).xcom("ask")
    assert (result["answer"], result["partial"]) == ("So far", True)


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_a_retry_after_a_retryable_failure_is_a_new_job(dag, run, sim, deferrable, depth):
    sim.plan(Plan(outcome="upstream_error"), Plan(answer="Second"))
    BrimeResearchOperator(
        task_id="ask", query="why?", depth=depth, max_attempts=1, retries=1, deferrable=deferrable
    )
    done = run(dag)

    assert (done.xcom("ask")["answer"], done.task("ask").try_number) == ("Second", 2)
    assert len({charge.idempotency_key for charge in sim.charges}) == len(sim.charges) == 2
    assert done.xcom("ask", "error") is None


def test_a_retry_after_wait_timeout_reattaches(dag, run, sim, deferrable):
    sim.configure(duration=600)
    BrainstormerBuildOperator(
        task_id="build",
        url=CHANNEL,
        wait_timeout=2,
        retries=1,
        on_retry_callback=lambda _: sim.finish(),
        deferrable=deferrable,
    )
    done = run(dag)

    [charge] = sim.charges
    assert (done.xcom("build")["build_id"], done.task("build").try_number) == (charge.job_id, 2)


def test_a_retry_after_the_result_was_in_hand_builds_nothing(dag, run, sim, deferrable):
    def fail_once(context, result):
        assert context["ti"].try_number > 1

    BrainstormerBuildOperator(
        task_id="build", url=CHANNEL, retries=1, post_execute=fail_once, deferrable=deferrable
    )
    done = run(dag)

    [charge] = sim.charges
    assert (done.xcom("build")["build_id"], done.task("build").try_number) == (charge.job_id, 2)


def test_a_retry_that_asks_something_else_gets_its_own_answer(dag, run, sim):
    sim.plan(Plan(duration=600))
    BrimeResearchOperator(
        task_id="ask", query="Try {{ ti.try_number }}?", depth="deep", wait_timeout=2, retries=1
    )
    result = run(dag).xcom("ask")
    assert (result["query"], result["job_id"]) == ("Try 2?", sim.charges[1].job_id)


def test_a_build_whose_submit_was_lost_is_not_repeated(dag, run, sim, deferrable):
    sim.fault(Fault("build", "lose_reply"))
    seen = []
    BrainstormerBuildOperator(
        task_id="build",
        url=CHANNEL,
        retries=3,
        deferrable=deferrable,
        on_failure_callback=lambda context: seen.append(context["exception"]),
    )
    run(dag)
    assert len(sim.charges) == 1
    assert isinstance(seen[0], SubmitUncertain)


def test_a_retry_comes_no_sooner_than_retry_after(dag, run, sim):
    sim.fault(Fault("research", "error", status=429, retry_after=4))
    starts = []
    BrimeResearchOperator(
        task_id="ask",
        query="why?",
        wait_timeout=3,  # too short to sit the pause out within the try
        retries=1,
        pre_execute=lambda _: starts.append(time.time()),
    )
    assert run(dag).state == "success"
    assert starts[1] - sim.requests[0].at >= 4
    assert len(sim.requests) == 2


def test_the_users_retry_policy_still_has_its_say(dag, run, sim):
    sim.fault(Fault("research", "error", status=429, retry_after=400))
    policy = ExceptionRetryPolicy([RetryRule(RequestRefused, RetryAction.FAIL)])
    BrimeResearchOperator(task_id="ask", query="why?", wait_timeout=30, retries=1, retry_policy=policy)
    asked = run(dag).task("ask")
    assert (asked.state, asked.try_number) == ("failed", 1)


def test_execution_timeout_names_the_job(dag, run, sim, deferrable):
    sim.configure(duration=600)
    limit = timedelta(seconds=3)
    BrimeResearchOperator(
        task_id="ask", query="why?", depth="deep", execution_timeout=limit, deferrable=deferrable
    )
    error = run(dag).xcom("ask", "error")
    assert (error["code"], error["job_id"]) == ("execution_timeout", sim.charges[0].job_id)


def test_not_waiting_returns_the_id(dag, run, sim, deferrable):
    sim.configure(duration=600)
    BrimeResearchOperator(task_id="deep", query="why?", wait_for_completion=False, deferrable=deferrable)
    BrainstormerBuildOperator(task_id="build", url=CHANNEL, wait_for_completion=False, deferrable=deferrable)
    done = run(dag)
    assert {charge.kind: charge.job_id for charge in sim.charges} == {
        name: done.xcom(name) for name in dag.task_ids
    }


def test_two_map_indexes_are_two_jobs(dag, run, sim, deferrable):
    questions = task(lambda: ["Is {{ x }} text?"] * 2, task_id="questions")()
    BrimeResearchOperator.partial(task_id="ask", depth="deep", deferrable=deferrable).expand(query=questions)
    done = run(dag)

    assert [charge.query for charge in sim.charges] == ["Is {{ x }} text?"] * 2
    assert {done.xcom("ask", map_index=index)["job_id"] for index in (0, 1)} == {
        c.job_id for c in sim.charges
    }


def test_the_decorator_takes_a_question_or_a_request(dag, run, sim, deferrable):
    calls = []

    @task.brime_research(topic="news", deferrable=deferrable)
    def question(subject, ti=None):
        calls.append(ti.task_id)
        return f"What of {subject} {{{{ x }}}}?"

    @task.brime_research(topic="news", deferrable=deferrable)
    def request() -> dict:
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


def test_a_retried_extract_pays_once(dag, run, sim, deferrable):
    def fail_once(context, result):
        assert context["ti"].try_number > 1

    urls = ["https://example.com/a"]
    BrimeExtractOperator(
        task_id="extract", urls=urls, retries=1, post_execute=fail_once, deferrable=deferrable
    )
    assert run(dag).state == "success"
    assert (len(sim.requests), len(sim.charges)) == (1, 1)


def test_no_variable_stays_behind_unless_there_is_a_job_to_reattach_to(dag, run, sim, deferrable):
    def ours():
        return {key for key in Variable.keys() if key.startswith("brime_job.")}  # noqa: SIM118

    sim.plan(Plan(outcome="timeout"), match="fails")
    sim.plan(Plan(duration=600), match="runs on")
    before = task(lambda: sorted(ours()), task_id="before")()
    new = task(lambda before: len(ours() - set(before)), task_id="new", trigger_rule="all_done")(before)
    for query in ("succeeds", "fails", "runs on"):
        options = {"depth": "deep", "wait_timeout": 2, "deferrable": deferrable}
        before >> BrimeResearchOperator(task_id=query[0], query=query, **options) >> new
    assert run(dag).xcom("new") == 1


def test_default_deferrable_comes_from_airflows_setting(monkeypatch):
    assert BrimeResearchOperator(task_id="ask", query="why?").deferrable is False
    monkeypatch.setenv("AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE", "true")
    assert BrimeResearchOperator(task_id="ask", query="why?").deferrable is True
    assert BrimeResearchOperator(task_id="ask", query="why?", deferrable=False).deferrable is False


class MetricsBackend:
    def __init__(self):
        self.sent = {}

    def __getattr__(self, method):
        return lambda stat, *values, **named: self.sent.setdefault(stat, []).append((values, named))


def test_metrics(dag, run, sim, deferrable):
    backend = MetricsBackend()
    sim.plan(Plan(outcome="timeout"), match="fails")

    def install(_):
        stats.initialize(factory=lambda: backend, export_legacy_names=False)

    def uninstall(_):
        stats.initialize(factory=get_stats_factory(), export_legacy_names=False)

    hooks = {"pre_execute": install, "on_success_callback": uninstall, "on_failure_callback": uninstall}
    for query in ("works", "fails"):
        BrimeResearchOperator(task_id=query, query=query, depth="deep", deferrable=deferrable, **hooks)
    run(dag)

    tags = {"dag_id": dag.dag_id, "task_id": "works", "kind": "research"}
    assert backend.sent["brime.credits"] == [((), {"count": 5, "tags": tags})]
    assert backend.sent["brime.attempts"] == [((), {"count": 1, "tags": tags})]
    assert backend.sent["brime.failures"] == [((), {"tags": tags | {"task_id": "fails", "code": "timeout"}})]
    [((duration,), _)] = backend.sent["brime.duration"]
    assert duration >= timedelta(seconds=0.05)
