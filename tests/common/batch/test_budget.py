"""What a run may spend. Each test runs against a service with job ids, and one without."""

import json

import pytest

from brime_common import InvalidInput, Ledger, NotSent
from brime_common.testing import Fault, Plan

QUESTIONS = ["A?", "B?", "C?"]


def priced(credits, match=""):
    reply = json.dumps({"answer": "Dear", "sources": [], "credits_used": credits})
    return Fault("research", "raw", body=reply, content_type="application/json", times=None, match=match)


def test_nothing_is_sent_if_the_first_attempts_would_pass_the_cap(run_batch, simulator, deep):
    with pytest.raises(InvalidInput, match=r"max_credits: 3 questions need 15 credits"):
        run_batch(QUESTIONS, max_credits=14.9, **deep)
    assert not simulator.requests


def test_retries_use_only_what_first_attempts_leave(run_batch, rows_of, simulator, deep, charged):
    simulator.plan(*[Plan(outcome="upstream_error")] * 3, match="A?")

    manifest = run_batch(QUESTIONS, max_credits=20, concurrency=1, allow_failures=True, **deep)

    rows = rows_of(manifest)
    assert [(row["status"], row["credits"]) for row in rows] == [("failed", 10), *[("answered", 5)] * 2]
    assert rows[0]["error"]["code"] == "over_budget"
    assert manifest.credits_used == charged() == 20


def test_a_resumed_run_remembers_what_it_spent(run_batch, simulator, deep, charged):
    simulator.plan(Plan(outcome="upstream_error"), match="A?")
    options = {"run": "r", "allow_failures": True, **deep}
    run_batch(QUESTIONS, max_credits=15, **options)

    assert run_batch(QUESTIONS, max_credits=15, **options).answered == 2
    with pytest.raises(InvalidInput, match="on top of 15 already spent"):
        run_batch([*QUESTIONS[1:], "D?"], max_credits=15, **options)
    assert run_batch(QUESTIONS, max_credits=20, **options).answered == 3
    assert charged() == 20


def test_a_lost_reply_counts_unless_the_service_has_shown_job_ids(
    run_batch, simulator, deep, job_ids, charged
):
    simulator.fault(Fault("research", "lose_reply", match="B?"))

    manifest = run_batch(QUESTIONS, max_credits=15, concurrency=1, allow_failures=True, **deep)

    assert (manifest.answered, manifest.credits_used, charged()) == (3 if job_ids else 2, 15, 15)


def test_refused_sends_do_not_count(run_batch, simulator, deep, charged):
    simulator.fault(Fault("research", "error", status=429, times=4))

    assert run_batch(QUESTIONS, max_credits=15, **deep).credits_used == charged() == 15


def test_a_higher_price_than_listed_is_applied_to_later_sends_and_tries(run_batch, simulator):
    simulator.fault(priced(8))

    for _ in range(2):
        manifest = run_batch(QUESTIONS, run="r", max_credits=21, concurrency=1, allow_failures=True)
        assert (manifest.answered, manifest.not_sent, manifest.credits_used) == (2, 1, 16)


def test_each_depth_has_its_own_price(run_batch, simulator):
    simulator.fault(priced(20, match="Deep"))
    questions = [{"question": "Deep?", "depth": "deep"}, *(f"Basic {number}?" for number in range(40))]

    manifest = run_batch(questions, max_credits=220)

    assert (manifest.answered, manifest.credits_used) == (41, 220)


def test_the_cap_holds_when_a_power_cut_has_emptied_the_files(run_batch, simulator, tmp_path, deep, charged):
    simulator.plan(*[Plan(outcome="upstream_error")] * 2, match="A?")
    options = {"run": "r", "max_credits": 20, "allow_failures": True, **deep}
    run_batch(QUESTIONS, **options)
    for path in (tmp_path / "r").rglob("*.json*"):
        if path.parent.name != "answers":
            path.write_bytes(b"")

    manifest = run_batch(QUESTIONS, **options)

    assert (manifest.answered, manifest.credits_used, charged()) == (2, 20, 20)


def test_another_accounts_key_does_not_cost_the_job_ids(run_batch, fail_batch, simulator, clock, charged):
    simulator.configure(duration=600)
    options = {"run": "r", "depth": "deep", "follow": "poll"}
    assert fail_batch(QUESTIONS, wait_timeout=60, **options).manifest["errors"] == {"wait_timeout": 3}
    assert fail_batch(QUESTIONS, key="sk-brime-another", **options).manifest["errors"] == {"not_found": 3}
    simulator.finish()

    assert (run_batch(QUESTIONS, **options).answered, charged()) == (3, 15)


def test_a_list_that_does_not_fit_the_ledger_is_refused_before_its_first_send(
    run_batch, simulator, tmp_path, deep
):
    ledger = Ledger(tmp_path / "ledger.db")
    ledger.set_limits(monthly=14)

    with pytest.raises(NotSent) as caught:
        run_batch(QUESTIONS, ledger=ledger, **deep)

    assert (caught.value.code, simulator.requests) == ("over_budget", [])
    assert run_batch(QUESTIONS[:2], ledger=ledger, run="r", **deep).answered == 2
    assert run_batch(QUESTIONS[:2], ledger=ledger, run="r", **deep).answered == 2  # it needs no more


def test_a_ledgers_limit_fails_the_run_whatever_failures_are_allowed(
    fail_batch, simulator, tmp_path, deep, charged
):
    ledger = Ledger(tmp_path / "ledger.db")
    ledger.set_limits(monthly=15)
    simulator.plan(Plan(outcome="upstream_error"), match="A?")

    error = fail_batch(QUESTIONS, ledger=ledger, concurrency=1, allow_failures=True, **deep)

    assert (error.code, error.manifest["answered"], charged()) == ("over_budget", 2, 15)
