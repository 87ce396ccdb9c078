import asyncio
import gc
import json
import pickle
import threading
import tracemalloc
from itertools import accumulate, count
from pathlib import Path

import pytest

from brime_common import AsyncBrimeClient, BatchIncomplete, InvalidInput, JobError
from brime_common.batch.batch import Batch
from brime_common.testing import BRIME_KEY, Fault, Plan

QUESTIONS = [f"Question {letter}?" for letter in "ABCDEF"]


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_rows_keep_the_input_order_and_carry_their_own_answers(run_batch, rows_of, simulator, depth):
    simulator.plan(Plan(duration=0.3), match=QUESTIONS[0])

    manifest = run_batch(QUESTIONS, depth=depth, run="monday")

    answers = {charge.query: charge.answer for charge in simulator.charges}
    assert [(row["question"], row["answer"]) for row in rows_of(manifest)] == [
        (q, answers[q]) for q in QUESTIONS
    ]
    assert all(row["sources"] and row["credits"] == 5 and row["format"] == 2 for row in rows_of(manifest))
    assert (manifest.answered, manifest.credits_used, manifest.changes.new) == (6, 30, 6)
    folder = Path(manifest.path)
    assert folder.name == "monday"
    assert json.loads((folder / "manifest.json").read_text()) == manifest.model_dump(mode="json")
    assert all(QUESTIONS[0] in (folder / name).read_text() for name in ("report.md", "report.html"))


def test_a_question_can_have_its_own_id_and_options(run_batch, rows_of, simulator):
    manifest = run_batch(
        [{"id": 7, "question": "A?", "depth": "deep", "max_rounds": "5"}, "B?"], topic="news"
    )

    bodies = {request.body["query"]: request.body for request in simulator.requests if request.body}
    assert bodies["A?"] == {"query": "A?", "depth": "deep", "max_rounds": 5, "topic": "news"}
    assert bodies["B?"] == {"query": "B?", "topic": "news", "stream": True}
    assert rows_of(manifest)[0]["id"] == "7"


def test_the_same_request_twice_is_bought_once(run_batch, rows_of, simulator):
    manifest = run_batch(["A?", {"id": "again", "question": " A? ", "depth": "basic"}], max_credits=5)

    first, second = rows_of(manifest)
    assert len(simulator.charges) == 1
    assert (second["id"], second["answer"], second["duplicate"]) == ("again", first["answer"], True)
    assert (first["credits"], second["credits"]) == (5, 0)


@pytest.mark.parametrize(
    ("questions", "options", "message"),
    [
        (["A?", " "], {}, "question 2: question: is empty"),
        (["A?", {"question": "B?", "dept": "deep"}], {}, "question 2: dept: unknown option"),
        ([{"question": "A?", "max_rounds": 5}], {}, "question 1: max_rounds"),
        ([{"id": "x", "question": "A?"}, {"id": "x", "question": "B?"}], {}, "question 2: id"),
        (["A?", 3], {}, "question 2: must be a string"),
        ("A?", {}, "questions: must be a list"),
        ([], {}, "questions"),
        ((f"{number}?" for number in count()), {}, "100,000"),
        (["A?"], {"concurrency": 0}, "concurrency"),
        (["A?"], {"max_credits": float("nan")}, "max_credits"),
        (["A?"], {"run": "../elsewhere"}, "run"),
        (["A?"], {"run": "_history"}, "run"),
        (["A?"], {"run": "index.html"}, "run"),
        (["A?"], {"idempotency_key": "k"}, "idempotency_key"),
        (["A?"], {"budget": 5}, "budget: unknown option"),
        (["A?"], {"result_path": "nowhere://x"}, "result_path"),
        (["A?"], {"result_path": ""}, "result_path"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(run_batch, simulator, questions, options, message):
    with pytest.raises(InvalidInput, match=message):
        run_batch(questions, **options)
    assert not simulator.requests


def test_an_unwritable_path_is_refused_before_spending(run_batch, simulator, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InvalidInput, match="result_path: cannot write"):
        run_batch(QUESTIONS, result_path=tmp_path / "file")
    assert not simulator.requests


def test_concurrency_caps_the_jobs_in_flight(run_batch, simulator):
    simulator.configure(duration=0.3)
    run_batch(QUESTIONS, concurrency=2, depth="deep")

    steps = sorted(step for c in simulator.charges for step in ((c.at, 1), (c.ended_at, -1)))
    assert max(accumulate(change for _, change in steps)) == 2


def test_a_429_holds_back_the_other_questions_too(run_batch, simulator):
    simulator.configure(duration=0.4)
    simulator.fault(Fault("research", "error", status=429, retry_after=2, match=QUESTIONS[0]))

    run_batch(QUESTIONS[:4], concurrency=2, clock=None)

    refused = next(request.at for request in simulator.requests if request.body["query"] == QUESTIONS[0])
    assert all(charge.at >= refused + 2 for charge in simulator.charges if charge.query != QUESTIONS[1])


def test_one_bad_question_fails_the_batch_after_the_rest_is_saved(run_batch, rows_of, simulator):
    simulator.plan(Plan(outcome="timeout", partial_answer="So far"), match=QUESTIONS[1])

    with pytest.raises(BatchIncomplete) as caught:
        run_batch(QUESTIONS, depth="deep", concurrency=1)

    error = JobError.from_dict(pickle.loads(pickle.dumps(caught.value)).to_dict())
    rows = rows_of(error.manifest)
    assert (error.code, error.retryable, error.manifest["errors"]) == (
        "batch_incomplete",
        False,
        {"timeout": 1},
    )
    assert [row["status"] for row in rows] == ["answered", "failed", *["answered"] * 4]
    assert (rows[1]["answer"], rows[1]["error"]["partial_answer"], rows[1]["credits"]) == (None, "So far", 5)


@pytest.mark.parametrize(("status", "code"), [(401, "unauthorized"), (402, "insufficient_credits")])
def test_an_account_error_stops_sends_and_lets_running_jobs_finish(
    run_batch, rows_of, simulator, status, code
):
    simulator.plan(Plan(duration=1), match=QUESTIONS[0])
    simulator.fault(Fault("research", "error", status=status, match=QUESTIONS[2]))

    with pytest.raises(BatchIncomplete) as caught:
        run_batch(QUESTIONS, concurrency=2, run="r")

    statuses = [row["status"] for row in rows_of(caught.value.manifest)]
    assert statuses == ["answered", "answered", "failed", "not_sent", "not_sent", "not_sent"]
    assert (caught.value.code, caught.value.retryable, simulator.request_counts["research"]) == (
        code,
        False,
        3,
    )
    assert run_batch(QUESTIONS, run="r").answered == len(simulator.charges) == 6


def test_resuming_retries_only_the_retryable_failures(run_batch, simulator):
    simulator.plan(Plan(outcome="upstream_error"), match=QUESTIONS[0])
    simulator.plan(Plan(outcome="unheard_of"), match=QUESTIONS[1])
    options = {"run": "r", "depth": "deep", "max_attempts": 1, "allow_failures": True}

    assert run_batch(QUESTIONS, **options).errors == {"upstream_error": 1, "unheard_of": 1}
    again = run_batch(QUESTIONS, **options)

    assert again.errors == {"unheard_of": 1}
    assert [charge.query for charge in simulator.charges[6:]] == [QUESTIONS[0]]
    assert again.credits_used == 35


def test_an_edited_question_is_bought_again(run_batch, rows_of, simulator):
    run_batch([{"id": "x", "question": "Rates in 2026?"}], run="r")
    manifest = run_batch([{"id": "x", "question": "Rates in 2027?"}], run="r")

    (row,) = rows_of(manifest)
    assert (row["answer"], row["change"]["kind"]) == (simulator.charges[1].answer, "new")


def test_odd_text_is_stored_whole_and_the_key_is_not(run_batch, rows_of, simulator, tmp_path):
    simulator.plan(Plan(answer="für 東京 🙂\u2028a\x85b\0\ud800"))

    (row,) = rows_of(run_batch(["A?"]))

    assert row["answer"] == "für 東京 🙂\u2028a\x85b\ufffd\ufffd"
    assert not any(
        BRIME_KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()
    )


def test_progress_reaches_the_callers_thread_and_cannot_fail_the_batch(run_batch):
    seen = []

    def listener(progress):
        seen.append((threading.current_thread(), progress.done, progress.total))
        raise RuntimeError("a bug in the listener")

    assert run_batch(QUESTIONS, on_progress=listener).answered == 6
    assert seen == [(threading.current_thread(), done, 6) for done in range(1, 7)]


async def test_two_copies_of_one_run_buy_each_answer_once(simulator, tmp_path):
    simulator.configure(duration=0.5)
    async with AsyncBrimeClient(BRIME_KEY, simulator.url) as brime:
        first = asyncio.create_task(brime.research_batch(QUESTIONS, tmp_path, run="r", concurrency=3))
        while not simulator.charges:
            await asyncio.sleep(0.01)
        second = await brime.research_batch(QUESTIONS, tmp_path, run="r")

        assert (await first).answered == second.answered == len(simulator.charges) == 6


@pytest.mark.usefixtures("impatient_storage")
def test_storage_that_breaks_stops_the_spending(run_batch, simulator, tmp_path):
    (tmp_path / "r").mkdir()
    (tmp_path / "r" / "answers").touch()

    with pytest.raises(BatchIncomplete, match="storage_failed"):
        run_batch(QUESTIONS, run="r", depth="deep", concurrency=1)
    assert len(simulator.charges) == 1

    (tmp_path / "r" / "answers").unlink()
    assert run_batch(QUESTIONS, run="r", depth="deep").answered == len(simulator.charges) == 6


@pytest.mark.parametrize("depth", ["basic", "deep"])
async def test_fetched_answers_do_not_stay_in_memory(simulator, tmp_path, depth):
    simulator.configure(duration=0.001, default_plan=Plan(answer="[Simulated] " + "word " * 100_000))
    sizes = []
    async with AsyncBrimeClient(BRIME_KEY, simulator.url) as brime:
        await Batch(["Warm up"], tmp_path).fetch(brime)
        batch = Batch([f"{number}?" for number in range(12)], tmp_path, depth=depth, concurrency=1)
        gc.disable()  # in a large process, such as a triggerer, a full collection is rare
        tracemalloc.start()
        try:
            await batch.fetch(brime, on_progress=lambda _: sizes.append(_held_by_the_client()))
        finally:
            tracemalloc.stop()
            gc.enable()
    assert max(sizes) < 3_000_000  # of 6 MB


def _held_by_the_client():
    simulators = tracemalloc.Filter(False, "*/testing/*")
    encoders = tracemalloc.Filter(False, "*/json/encoder.py")
    return sum(
        trace.size for trace in tracemalloc.take_snapshot().filter_traces([simulators, encoders]).traces
    )
