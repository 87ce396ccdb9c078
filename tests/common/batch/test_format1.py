"""Folders that the first release wrote. Never regenerate the samples: they stand for what users have."""

import json
import shutil
from pathlib import Path

import pytest

from brime_common import BatchIncomplete, BrimeClient, InvalidInput, read_results
from brime_common.batch.batch import Batch
from brime_common.testing import BRIME_KEY

SAMPLES = Path(__file__).parent / "samples"
KILLED_LIST = ["Answered?", "Running?", "Never sent?"]


@pytest.fixture
def questions(tmp_path, clock):
    """Copies two finished runs into the folder: on Tuesday, the third question timed out."""
    shutil.copytree(SAMPLES / "format-1", tmp_path, dirs_exist_ok=True)
    rows = read_results(tmp_path / "tuesday")
    clock.skip(rows[0].answered_at.timestamp() + 3600 - clock.now())
    return [{"id": row.id, "question": row.question, **row.options} for row in rows]


@pytest.fixture
def killed(tmp_path, short_silence):
    """Copies two runs that were killed during their second question."""
    shutil.copytree(SAMPLES / "format-1-killed", tmp_path, dirs_exist_ok=True)


def assert_whole(rows, rows_of):
    for before, after in zip(
        rows_of({"results": SAMPLES / "format-1/tuesday/results.jsonl"}), rows, strict=True
    ):
        assert (before.pop("change") or {}).items() <= (after["change"] or {}).items()
        assert (before.pop("error") or {}).items() <= (after["error"] or {}).items()
        assert {**before, "format": 2}.items() <= after.items()


def test_a_finished_run_resumes_whole_and_is_then_a_baseline(run_batch, rows_of, simulator, questions):
    resumed = run_batch(questions, run="tuesday", allow_failures=True)

    assert not simulator.requests
    assert_whole(rows_of(resumed), rows_of)
    assert resumed.credits_used == 15
    assert [row["compared_with"] for row in rows_of(run_batch(questions))] == ["tuesday", "tuesday", None]


def test_a_finished_run_is_read_again_whole(rows_of, tmp_path, questions):
    with pytest.raises(BatchIncomplete, match="1 timeout") as caught:
        Batch.open(tmp_path, run="tuesday").read()

    assert_whole(rows_of(caught.value.manifest), rows_of)


def test_a_run_that_may_have_raised_is_the_baseline_only_if_there_is_no_other(run_batch, tmp_path, questions):
    first = run_batch(questions, run="wednesday")
    assert [row.compared_with for row in read_results(first)] == ["monday", "monday", None]
    assert "tuesday" in (tmp_path / "index.html").read_text()
    for run in ("monday", "wednesday"):
        shutil.rmtree(tmp_path / run)

    assert [row.compared_with for row in read_results(run_batch(questions))] == ["tuesday", "tuesday", None]


def test_its_answers_are_reused(run_batch, simulator, tmp_path, questions):
    for path in (tmp_path / "_history/questions").iterdir():  # an account's digest covers the address
        history = json.loads(path.read_text())
        for pointer in history["latest"]:
            pointer["account"] = BrimeClient(BRIME_KEY, simulator.url).account
        path.write_text(json.dumps(history))

    rows = read_results(run_batch(questions, reuse_for=7200))

    assert [row.reused_from for row in rows] == ["tuesday", "tuesday", None]


def test_its_name_is_not_free_for_another_list(run_batch, questions):
    with pytest.raises(InvalidInput, match="another list"):
        run_batch(["Something else?"], run="monday")


@pytest.mark.parametrize(("cap", "bought"), [(15, ["Never sent?"]), (20, ["Never sent?", "Running?"])])
def test_a_killed_inline_run_resumes_within_its_cap(run_batch, simulator, killed, cap, bought):
    manifest = run_batch(KILLED_LIST, run="inline", max_credits=cap, allow_failures=True)

    assert sorted(charge.query for charge in simulator.charges) == bought
    assert (manifest.answered, manifest.credits_used) == (1 + len(bought), cap)


def test_a_killed_deep_run_reattaches(run_batch, simulator, tmp_path, killed):
    with BrimeClient(BRIME_KEY, simulator.url) as brime:
        job_id = brime.submit("Running?").job_id  # this simulator's stand-in for the sample's job
    answered = {path.name for path in (tmp_path / "deep/answers").iterdir()}
    (path,) = (path for path in (tmp_path / "deep/jobs").iterdir() if path.name not in answered)
    path.write_text(path.read_text().replace(json.loads(path.read_text())["record"]["job_id"], job_id))

    manifest = run_batch(KILLED_LIST, run="deep", depth="deep", max_credits=15)

    assert [charge.query for charge in simulator.charges] == ["Running?", "Never sent?"]
    assert (read_results(manifest)[1].job_id, manifest.credits_used) == (job_id, 15)


def test_a_deferred_tasks_saved_questions_open(tmp_path, killed):
    (tmp_path / "deep/questions.json").write_text(json.dumps({"format": 1, "questions": KILLED_LIST}))

    plan = Batch.open(tmp_path, run="deep", concurrency=8, allow_failures=False, depth="deep").plan("", 0)

    assert (plan.questions, plan.finished, plan.to_send, plan.credits_spent) == (3, 1, 1, 10)
