import json
from pathlib import Path

import fsspec
import pytest

from brime_airflow.compat import get_current_context
from brime_airflow.operators import BrimeResearchBatchOperator
from brime_airflow.storage import read_results
from brime_common.adapter import Batch
from brime_common.testing import Plan
from harness.airflow_names import VERSION, ObjectStoragePath, task

if VERSION >= (3, 0):
    from airflow.sdk.io import attach
else:
    from airflow.io.store import attach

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


def test_a_retry_resumes_and_the_next_run_starts_afresh(dag, run, sim, deferrable, job_ids, tmp_path):
    sim.configure(job_ids=job_ids)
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
        "report_url": {"report_url": "javascript:alert(1)"},
        "cannot carry endpoint_url, key": {
            "result_path": ObjectStoragePath(
                "memory://bucket", endpoint_url="http://127.0.0.1:1", key="secret"
            )
        },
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
    batch = BrimeResearchBatchOperator(
        task_id="batch",
        questions=root / "questions.csv",
        result_path=root / "out" if deferrable else f"memory://{dag.dag_id}@bucket/out",
        run="monday",
        deferrable=deferrable,
    )
    task(lambda manifest: len(read_results(manifest)), task_id="rows")(batch.output)
    done = run(dag)
    assert done.xcom("batch")["results"].startswith(f"memory://{dag.dag_id}@")
    assert done.xcom("rows") == 2
    assert len((root / "out/monday/results.jsonl").read_text().splitlines()) == 2


def test_an_empty_list_skips_the_task(dag, run, sim, tmp_path):
    BrimeResearchBatchOperator(
        task_id="batch", questions=task(lambda: QUESTIONS[:0], task_id="none")(), result_path=tmp_path
    )
    assert run(dag).task("batch").state == "skipped"


def test_two_tasks_never_share_a_run(dag, run, sim, tmp_path):
    """The second task starts while the first is deferred, before any trigger has run."""
    common = {"result_path": tmp_path, "run": "{{ ds }}", "deferrable": True}

    class Overlapped(BrimeResearchBatchOperator):
        def defer(self, **arguments):
            Batch(["b?"], tmp_path, run=self.run, owner="another task").save()
            super().defer(**arguments)

    Overlapped(task_id="a", questions=["a?"], **common) >> BrimeResearchBatchOperator(
        task_id="b", questions=["b?"], **common
    )
    done = run(dag)
    assert [row["question"] for row in rows(done.xcom("a"))] == ["a?"]
    assert (done.xcom("b", "error")["code"], len(sim.charges)) == ("invalid_input", 1)


def test_the_cap_holds_across_retries_and_a_clear(dag, run, sim, deferrable, job_ids, tmp_path):
    sim.configure(job_ids=job_ids, default_plan=Plan(outcome="upstream_error"))
    options = {"depth": "deep", "max_credits": 20, "max_attempts": 1, "retries": 2, "deferrable": deferrable}
    BrimeResearchBatchOperator(task_id="batch", questions=["a?", "b?"], result_path=tmp_path, **options)
    assert run(dag).clear().state == "failed"
    assert sum(charge.credits for charge in sim.charges) == 20


def test_retry_failed_asks_only_the_failed_questions_again(dag, run, sim, deferrable, tmp_path):
    sim.plan(Plan(outcome="timeout"), match="second")
    BrimeResearchBatchOperator(
        task_id="batch",
        questions=QUESTIONS,
        result_path=tmp_path,
        retry_failed="{{ ti.try_number > 1 }}",
        deferrable=deferrable,
    )
    done = run(dag)
    assert done.state == "failed"
    assert done.clear().xcom("batch")["answered"] == 2
    assert sorted(charge.query for charge in sim.charges) == ["first?", "second?", "second?"]


@pytest.mark.parametrize(("allowed", "state"), [("1", "failed"), ("2", "success")])
def test_allow_failures_takes_a_number(dag, run, sim, tmp_path, allowed, state):
    sim.plan(Plan(outcome="timeout"), Plan(outcome="timeout"), match="fails")
    questions = ["works?", "fails?", "fails too?"]
    BrimeResearchBatchOperator(
        task_id="batch", questions=questions, result_path=tmp_path, allow_failures=allowed
    )
    assert run(dag).state == state


def test_a_cleared_run_keeps_its_first_trys_baseline(dag, run, sim, deferrable, tmp_path):
    (tmp_path / "list.csv").write_text("prompt,notes\nWhat is the price?,none\n")
    sim.plan(*(Plan(answer=f"price: {price} [1]") for price in (100, 102, 200, 200)))
    BrimeResearchBatchOperator(
        task_id="batch",
        questions=str(tmp_path / "list.csv"),
        column="prompt",
        fields={"price": "number"},
        tolerance={"price": "5%"},
        result_path=tmp_path,
        deferrable=deferrable,
    )
    assert [run(dag).xcom("batch")["changed"] for _ in range(2)] == [0, 0]
    done = run(dag)
    first, second = done.xcom("batch"), done.clear().xcom("batch")
    assert (first["changed"], second["changed"], first["path"] != second["path"]) == (1, 1, True)


def test_the_extractor_runs_on_the_worker(run_task, sim, deferrable, tmp_path):
    batch = BrimeResearchBatchOperator(
        task_id="batch",
        questions=[{"company": "Acme"}],
        template="Who runs {company}?",
        fields={"ceo": "text"},
        extractor=lambda result: {"ceo": get_current_context()["ti"].task_id},
        result_path=tmp_path,
        deferrable=deferrable,
    )
    [row] = read_results(run_task(batch))
    assert (row.question, row.data, row.fields) == ("Who runs Acme?", {"company": "Acme"}, {"ceo": "batch"})


def test_the_report_link(dag, run, sim, deferrable, tmp_path):
    sim.plan(Plan(outcome="timeout"), match="fails")
    common = {"result_path": tmp_path, "deferrable": deferrable}
    for name in ("works", "fails"):
        url = "https://files.example/research/?sig=1"
        BrimeResearchBatchOperator(task_id=name, questions=[name], run=f"{name} 1", report_url=url, **common)
    assert not BrimeResearchBatchOperator(task_id="without", questions=[], **common).operator_extra_links
    done = run(dag)

    for name in ("works", "fails"):
        [link] = dag.get_task(name).operator_extra_links
        if VERSION >= (3, 0):  # as each one's web server does
            shown = done.xcom(name, link.xcom_key)
        else:
            shown = link.get_link(dag.get_task(name), ti_key=done.task(name).key)
        assert (link.name, shown) == (
            "Report",
            f"https://files.example/research/{name}%201/report.html?sig=1",
        )
        assert (tmp_path / f"{name} 1" / "report.html").exists()
