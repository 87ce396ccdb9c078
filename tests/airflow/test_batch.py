import json
from pathlib import Path

import fsspec
from airflow.sdk import ObjectStoragePath, task
from airflow.sdk.io import attach

from brime_airflow.operators import BrimeResearchBatchOperator
from brime_common.testing import Plan

QUESTIONS = ["first?", {"id": "two", "question": "second?", "depth": "deep"}]


def rows(manifest):
    return [json.loads(line) for line in Path(manifest["results"]).read_text().splitlines()]


def test_only_the_manifest_goes_to_xcom(dag, run, sim, deferrable, tmp_path):
    BrimeResearchBatchOperator(
        task_id="batch", questions=QUESTIONS, result_path=tmp_path, topic="news", deferrable=deferrable
    )
    manifest = run(dag).xcom("batch")

    assert manifest == json.loads(Path(manifest["path"], "manifest.json").read_text())
    assert (manifest["answered"], manifest["credits_used"]) == (2, 10)
    assert {row["question"]: row["answer"] for row in rows(manifest)} == {
        c.query: c.answer for c in sim.charges
    }
    assert {sent.body["topic"] for sent in sim.requests if sent.route == "research"} == {"news"}


def test_a_retry_resumes_and_the_next_run_starts_afresh(dag, run, sim, deferrable, tmp_path):
    sim.plan(Plan(outcome="upstream_error"), match="second")
    BrimeResearchBatchOperator(
        task_id="batch",
        questions=QUESTIONS,
        result_path=tmp_path,
        max_attempts=1,
        retries=1,
        deferrable=deferrable,
    )
    today = run(dag).xcom("batch")
    assert sorted(charge.query for charge in sim.charges) == ["first?", "second?", "second?"]

    tomorrow = run(dag).xcom("batch")
    assert (tomorrow["changes"]["identical"], len(sim.charges)) == (2, 5)
    assert tomorrow["path"] != today["path"]


def test_an_unanswered_question_fails_the_task_and_tells_where_the_rest_is(
    dag, run, sim, deferrable, tmp_path
):
    sim.plan(Plan(outcome="timeout"), match="second")
    BrimeResearchBatchOperator(
        task_id="batch", questions=QUESTIONS, result_path=tmp_path, retries=2, deferrable=deferrable
    )
    done = run(dag)

    assert (done.task("batch").state, done.task("batch").try_number) == ("failed", 1)
    assert [row["status"] for row in rows(done.xcom("batch", "error")["manifest"])] == ["answered", "failed"]


def test_bad_input_sends_nothing(dag, run, sim, deferrable, tmp_path):
    (tmp_path / "file").touch()
    cases = {
        "question 2": {"questions": ["fine?", " "]},
        "questions": {"questions": []},
        "no such file": {"questions": "missing.txt"},
        "max_credits": {"max_credits": "9"},
        "concurrency": {"concurrency": "many"},
        "cannot write": {"result_path": tmp_path / "file"},
        "no password": {"result_path": "s3://user:secret@bucket/path"},
    }
    for number, arguments in enumerate(cases.values()):
        arguments = {"questions": QUESTIONS, "result_path": tmp_path} | arguments
        BrimeResearchBatchOperator(task_id=f"case{number}", retries=2, deferrable=deferrable, **arguments)
    done = run(dag)

    assert sim.requests == []
    for number, cause in enumerate(cases):
        assert cause in done.xcom(f"case{number}", "error")["message"]
        assert done.task(f"case{number}").try_number == 1


def test_questions_from_a_mapped_task_stay_text(dag, run, sim, tmp_path):
    questions = task(lambda name: "Is {{ " + name + " }} text?", task_id="make").expand(name=["x", "y"])
    BrimeResearchBatchOperator(task_id="batch", questions=questions, result_path=tmp_path, deferrable=True)
    assert [row["question"] for row in rows(run(dag).xcom("batch"))] == [
        "Is {{ x }} text?",
        "Is {{ y }} text?",
    ]


def test_an_object_store_through_a_connection(dag, run, sim, deferrable):
    store = fsspec.filesystem("dir", path=f"/{dag.dag_id}", fs=fsspec.filesystem("memory"))
    attach("memory", conn_id=dag.dag_id, fs=store)  # what a cloud provider does for its connections
    root = ObjectStoragePath("memory://bucket", conn_id=dag.dag_id)
    (root / "questions.csv").write_text("question\nfirst?\nsecond?\n")
    BrimeResearchBatchOperator(
        task_id="batch",
        questions=root / "questions.csv",
        result_path=f"memory://{dag.dag_id}@bucket/out",
        run="monday",
        deferrable=deferrable,
    )
    assert run(dag).xcom("batch")["answered"] == 2
    assert len((root / "out/monday/results.jsonl").read_text().splitlines()) == 2
