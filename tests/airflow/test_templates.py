"""What a template renders must never change what is bought."""

from datetime import UTC, datetime

import pytest

from brime_airflow.operators import BrimeResearchBatchOperator, BrimeResearchOperator, BrimeSearchOperator
from harness.airflow_names import Param, task

QUOTED = '"solid-state" "Toyota"'


@pytest.fixture(params=[False, True], ids=["text", "native"])
def dag(dag, request):
    dag.render_template_as_native_obj = request.param
    dag.params.update(
        null=Param(None, type=["null", "string"]), quoted=QUOTED, n=2, question="What is {{ x }}?"
    )
    return dag


def bodies(sim):
    return [sent.body for sent in sim.requests if sent.route in ("research", "search")]


def test_options_are_converted_and_one_that_is_none_is_not_set(dag, run, sim):
    BrimeResearchOperator(
        task_id="ask",
        query="{{ params.question }}",
        max_rounds="{{ params.n }}",
        wait_timeout="{{ params.n * 100 }}",
        topic="{{ params.null or '' }}",
        depth="{{ params.null }}",
        max_attempts="{{ params.null }}",
        fields="{{ params.null }}",
        deferrable=True,
    )
    assert run(dag).state == "success"
    assert bodies(sim) == [{"query": "What is {{ x }}?", "max_rounds": 2, "stream": True}]


def test_a_question_that_is_none_or_holds_it_is_refused(dag, run, sim, tmp_path):
    missing = "{{ ti.xcom_pull('nothing') }}"
    for number, query in enumerate(["{{ params.null }}", missing, "Who runs {{ params.null }}?"]):
        BrimeResearchOperator(task_id=f"query{number}", query=query)
    BrimeResearchOperator.partial(task_id="mapped", query=f"Who runs {missing}?").expand(topic=["news"])
    for number, questions in enumerate([["a?", missing], [{"question": f"Who runs {missing}?"}], missing]):
        BrimeResearchBatchOperator(task_id=f"questions{number}", questions=questions, result_path=tmp_path)
    done = run(dag)

    assert sim.requests == []
    for ti in done.task_instances():
        error = done.xcom(ti.task_id, "error", ti.map_index)
        assert (error["code"], error["message"][:3]) == ("invalid_input", "que")


def test_a_question_that_says_none_itself_is_asked(dag, run, sim):
    BrimeResearchOperator(task_id="ask", query="Is None {{ params.null or 'falsy' }} in Python?")
    assert run(dag).xcom("ask")["query"] == "Is None falsy in Python?"


def test_a_cap_that_is_none_is_refused(dag, run, sim, tmp_path):
    common = {"questions": ["a?"], "result_path": tmp_path}
    BrimeResearchBatchOperator(task_id="param", max_credits="{{ params.null }}", **common)
    BrimeResearchBatchOperator(task_id="xcom", max_credits=task(lambda: None, task_id="none")(), **common)
    done = run(dag)
    assert [done.xcom(name, "error")["message"][:11] for name in ("param", "xcom")] == ["max_credits"] * 2
    assert sim.requests == []


@pytest.mark.parametrize("key", ["{{ params.null }}", "shared"])
def test_a_key_never_joins_two_questions(dag, run, sim, job_ids, key):
    sim.configure(job_ids=job_ids, dedupe_inline=True)
    for name in "ab":
        BrimeResearchOperator(task_id=name, query=f"{name}?", depth="deep", idempotency_key=key)
    done = run(dag)
    assert {f"{name}?": done.xcom(name)["answer"] for name in "ab"} == {
        c.query: c.answer for c in sim.charges
    }
    assert not any(charge.idempotency_key.startswith("None") for charge in sim.charges)


def test_text_is_sent_as_written(dag, run, sim, tmp_path):
    BrimeResearchOperator(task_id="plain", query=QUOTED)
    BrimeResearchOperator(task_id="templated", query="{{ params.quoted }}", idempotency_key="{{ ds_nodash }}")
    BrimeResearchBatchOperator(
        task_id="batch", questions=[QUOTED], result_path=tmp_path, run="{{ ds_nodash }}"
    )
    done = run(dag, logical_date=datetime(2026, 3, 1, tzinfo=UTC))

    assert [body["query"] for body in bodies(sim)] == [QUOTED] * 3
    assert done.xcom("batch")["path"] == str(tmp_path / "20260301")


def test_a_search_takes_the_date_of_a_time(dag, run, sim):
    BrimeSearchOperator(task_id="good", query="cells", published_from="{{ data_interval_start }}")
    BrimeSearchOperator(task_id="bad", query="cells", published_until="soon")
    done = run(dag, logical_date=datetime(2026, 3, 1, 6, tzinfo=UTC))

    assert bodies(sim) == [{"query": "cells", "start_date": "2026-03-01"}]
    assert done.xcom("bad", "error")["message"].startswith("published_until")
