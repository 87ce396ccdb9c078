import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from brime_common import InvalidInput
from brime_common.testing import Plan

SAMPLE = Path(__file__).parent / "samples" / "format-1"


def sources(*urls):
    return [{"title": "Page", "url": url} for url in urls]


def test_each_run_buys_its_own_answers(run_batch, simulator):
    first, second = run_batch(["A?"]), run_batch(["A?"])

    assert first.path != second.path
    assert len({charge.idempotency_key for charge in simulator.charges}) == 2


def test_answers_are_classed_against_the_last_run(run_batch, rows_of, simulator):
    page = sources("https://example.com/a")
    today = {
        "identical": Plan(answer="It is 3%.", sources=sources("https://example.com/a?utm_source=x")),
        "reworded": Plan(answer="It remains 3%.", sources=page),
        "figure": Plan(answer="It is 4%.", sources=page),
        "source": Plan(answer="It is 3%.", sources=sources("https://example.com/b")),
    }
    for question, plan in today.items():
        simulator.plan(Plan(answer="It is 3%.", sources=page), plan, match=question)
    run_batch(list(today), run="monday")

    manifest = run_batch([*today, "another"], run="tuesday")

    rows = rows_of(manifest)
    assert [row["change"]["kind"] for row in rows] == ["identical", "text", "facts", "identical", "new"]
    assert [row["compared_with"] for row in rows] == [*["monday"] * 4, None]
    assert manifest.changes.model_dump() == {"new": 1, "identical": 2, "text": 1, "facts": 1, "unsure": 0}
    assert manifest.changed == 1
    assert run_batch([*today, "another"], run="tuesday").changes == manifest.changes


def test_failed_partial_and_deleted_runs_are_passed_over(run_batch, rows_of, simulator, tmp_path):
    simulator.plan(
        Plan(), Plan(), Plan(outcome="unheard_of"), Plan(outcome="timeout", partial_answer="So far")
    )
    for run in ("kept", "deleted", "failed", "partial"):
        run_batch(["A?"], run=run, depth="deep", allow_failures=True, accept_partial=True)
    shutil.rmtree(tmp_path / "deleted")

    (row,) = rows_of(run_batch(["A?"], depth="deep"))

    assert (row["compared_with"], row["change"]["kind"]) == ("kept", "identical")


def test_a_recent_answer_is_reused_at_no_cost_and_does_not_get_younger(run_batch, rows_of, simulator, clock):
    (bought,) = rows_of(run_batch(["A?"], run="first"))
    clock.skip(2400)

    manifest = run_batch(["A?", "B?"], reuse_for=timedelta(hours=1), max_credits=5)

    reused, _ = rows_of(manifest)
    assert (reused["status"], reused["credits"], reused["reused_from"]) == ("reused", 0, "first")
    assert (reused["answer"], reused["answered_at"]) == (bought["answer"], bought["answered_at"])
    assert (manifest.answered, manifest.reused, len(simulator.charges)) == (2, 1, 2)
    clock.skip(2400)
    assert [row["status"] for row in rows_of(run_batch(["A?", "B?"], reuse_for=3600))] == [
        "answered",
        "reused",
    ]


def test_accounts_do_not_reuse_each_others_answers(run_batch):
    run_batch(["A?"])
    assert run_batch(["A?"], key="sk-brime-another-account", reuse_for=3600).reused == 0


def test_old_runs_are_not_opened(run_batch, rows_of, tmp_path):
    run_batch(["A?"], run="old")
    run_batch(["A?"], run="last")
    for path in (tmp_path / "old").rglob("*.json"):
        path.write_text("reading this would raise")

    assert rows_of(run_batch(["A?"]))[0]["compared_with"] == "last"


def test_a_file_of_a_later_release_is_named_and_nothing_is_bought_again(run_batch, simulator, tmp_path):
    run_batch(["A?"], run="r")
    (record,) = (tmp_path / "r" / "answers").iterdir()
    record.write_text('{"format": 3}')

    with pytest.raises(InvalidInput, match=f"{record.name} is from a later release"):
        run_batch(["A?"], run="r")
    assert len(simulator.charges) == 1


def test_a_folder_of_format_1_opens_whole(run_batch, rows_of, simulator, tmp_path):
    """Never regenerate the sample: it stands for what users have stored."""
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    stored = rows_of({"results": SAMPLE / "tuesday" / "results.jsonl"})
    questions = [{"id": row["id"], "question": row["question"], **row["options"]} for row in stored]

    resumed = run_batch(questions, run="tuesday", allow_failures=True)

    assert not simulator.requests
    for before, after in zip(stored, rows_of(resumed), strict=True):
        assert (before.pop("change") or {}).items() <= (after["change"] or {}).items()
        assert (before.pop("error") or {}).items() <= (after["error"] or {}).items()
        assert {**before, "format": 2}.items() <= after.items()
    assert [row["compared_with"] for row in rows_of(run_batch(questions))] == ["tuesday", "tuesday", None]
