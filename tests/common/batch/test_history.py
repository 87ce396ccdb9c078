import shutil
from datetime import timedelta

import pytest

from brime_common import BatchIncomplete, InvalidInput, read_results
from brime_common.testing import Plan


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


@pytest.fixture
def day(run_batch, simulator, clock):
    """Runs a day on which "Rate?" is so many percent. Returns that row's kind of change, and its baseline."""

    def run(name, rate, *, question="Rate?", raises=False, **options):
        clock.skip(86_400)
        if rate is not None:
            simulator.plan(Plan(answer=f"It is {rate}%."), match="Rate")
        if raises:
            simulator.plan(Plan(outcome="upstream_error"), match="Other?")
        try:
            manifest = run_batch([question, "Other?"], run=name, max_attempts=1, **options)
        except BatchIncomplete as error:
            manifest = error.manifest
            assert raises
        row = read_results(manifest)[0]
        return row.change and row.change.kind, row.compared_with

    return run


def test_a_change_on_a_day_that_raised_is_reported_on_the_next(day):
    day("monday", 3)
    assert day("tuesday", 4, raises=True) == ("facts", "monday")

    assert day("wednesday", 4) == ("facts", "monday")
    assert day("thursday", 4) == ("identical", "wednesday")


def test_a_run_whose_failures_were_allowed_is_a_baseline(day):
    day("monday", 3)
    day("tuesday", 4, raises=True, allow_failures=1)

    assert day("wednesday", 4) == ("identical", "tuesday")


def test_a_run_that_is_resumed_late_keeps_its_place(day):
    day("sunday", 3)
    day("monday", 4, raises=True)
    assert day("tuesday", 5) == ("facts", "sunday")

    assert day("monday", None) == ("facts", "sunday")
    assert day("tuesday", None) == ("facts", "sunday")
    assert day("wednesday", 5) == ("identical", "tuesday")


def test_a_cleared_run_has_the_baseline_of_its_first_try(day):
    task = {"owner": "dag.task"}
    day("sunday", 3, logical_run="sun", **task)
    day("monday", 4, logical_run="mon", **task)

    assert day("monday again", 4, logical_run="mon", **task) == ("facts", "sunday")
    assert day("tuesday", 4, logical_run="tue", **task) == ("identical", "monday again")
    assert day("monday once more", 4, logical_run="mon", **task) == ("facts", "sunday")


@pytest.mark.parametrize("id", ["ecb", 7])
def test_history_follows_a_given_id(day, id):
    day("monday", 3, question={"id": id, "question": "Rate on Monday, 31 May 2027?"})

    assert day("tuesday", 4, question={"id": id, "question": "Rate on Tuesday, 1 June 2027?"}) == (
        "facts",
        "monday",
    )


def test_each_task_that_asks_a_question_in_one_folder_hears_of_its_change(day):
    day("sales 1", 3, owner="sales")
    assert day("legal 1", 3, owner="legal") == ("identical", "sales 1")  # as after a task is renamed
    assert day("sales 2", 4, owner="sales") == ("facts", "sales 1")
    for number in range(3, 15):
        day(f"sales {number}", 4, owner="sales")

    assert day("legal 2", 4, owner="legal") == ("facts", "legal 1")


def test_lists_that_share_ids_do_not_share_a_history(day):
    ecb, fed = ({"id": 1, "question": f"Rate of the {bank}?"} for bank in ("ECB", "Fed"))
    day("ecb", 3, question=ecb)
    assert day("fed", 5, question=fed) == ("new", None)

    day("one task", 3, question={**ecb, "id": "rate"}, owner="one")
    assert day("another", 5, question={"id": "rate", "question": "Rate in Japan?"}, owner="another") == (
        "new",
        None,
    )
    assert day("by hand", 3, question={**ecb, "id": "rate"}) == ("identical", "one task")


def test_a_partial_answer_is_not_compared(day, simulator):
    day("monday", 3, depth="deep")
    simulator.plan(Plan(outcome="timeout", partial_answer="It is 9%"), match="Rate")

    assert day("tuesday", None, depth="deep", accept_partial=True) == (None, None)
    assert day("wednesday", 3, depth="deep", reuse_for=100_000) == ("identical", "monday")


def test_a_deleted_runs_name_can_be_used_again(day, tmp_path, simulator):
    day("a", 3)
    day("b", 4)
    shutil.rmtree(tmp_path / "a")

    assert day("a", 5) == ("facts", "b")
    charges = len(simulator.charges)
    assert day("c", None, reuse_for=100_000) == ("identical", "a")
    assert len(simulator.charges) == charges
    assert day("d", 4) == ("facts", "c")


def test_a_run_under_a_clock_a_year_ahead_is_ignored(day, clock, simulator):
    day("monday", 3)
    clock.skip(365 * 86_400)
    day("wrong", 9)
    clock.skip(-365 * 86_400)

    assert day("tuesday", 3, reuse_for=3600) == ("identical", "monday")
    assert len(simulator.charges) == 6


def test_a_clock_that_is_a_little_behind_still_finds_the_last_run(run_batch, clock):
    run_batch(["A?"], run="first")
    clock.skip(-60)

    assert read_results(run_batch(["A?"]))[0].compared_with == "first"


def test_a_run_that_only_reused_says_that_nothing_was_asked(run_batch):
    run_batch(["A?"])

    assert "nothing was asked" in run_batch(["A?"], reuse_for=60).digest.lower()


def test_a_change_that_a_failed_run_bought_is_reported_by_the_run_that_reuses_it(day):
    day("monday", 3)
    day("tuesday", 4, raises=True)

    assert day("wednesday", None, reuse_for=100_000) == ("facts", "monday")


@pytest.mark.parametrize(
    "pattern", ["_history/**/*.json", "monday/history.json", "monday/answers/*", "monday/*.json"]
)
@pytest.mark.parametrize("damage", ["cut off", "unreadable"])
def test_a_damaged_file_costs_no_answer_and_no_baseline(day, tmp_path, monkeypatch, pattern, damage):
    monkeypatch.setattr("brime_common.batch.history.OLD_FILES_RETRY_FOR", 0)
    day("monday", 3)
    for path in list(tmp_path.glob(pattern)):
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(data[: len(data) // 2]) if damage == "cut off" else path.mkdir()

    assert day("tuesday", 4) == ("facts", "monday")


def test_a_run_that_cannot_be_read_at_all_is_passed_over_with_a_warning(day, tmp_path, caplog):
    day("sunday", 3)
    day("monday", 4)
    for path in (tmp_path / "monday").rglob("*.*"):
        path.write_text("{")

    assert day("tuesday", 4) == ("facts", "sunday")
    assert "could not be read, and were passed over: monday" in caplog.text


def test_a_question_is_found_behind_many_other_lists_without_opening_them(run_batch, tmp_path, caplog):
    run_batch(["A?"], run="long ago")
    for number in range(12):
        run_batch([f"Other {number}?"], run=f"other {number}")
    for path in tmp_path.glob("other*/*.json*"):
        path.write_text("opening this would bring a warning")

    assert [row.compared_with for row in read_results(run_batch(["A?", "New?"]))] == ["long ago", None]
    assert not caplog.text
