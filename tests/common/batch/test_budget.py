import json

import pytest

from brime_common import InvalidInput
from brime_common.testing import Fault, Plan

QUESTIONS = ["A?", "B?", "C?"]


def spent(simulator):
    return sum(charge.credits for charge in simulator.charges)


def test_nothing_is_sent_if_the_first_attempts_would_pass_the_cap(run_batch, simulator):
    with pytest.raises(InvalidInput, match=r"max_credits: 3 questions need 15 credits"):
        run_batch(QUESTIONS, max_credits=14.9)
    assert not simulator.requests


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_retries_use_only_what_first_attempts_leave(run_batch, rows_of, simulator, depth):
    simulator.plan(*[Plan(outcome="upstream_error")] * 3, match="A?")

    manifest = run_batch(QUESTIONS, max_credits=20, concurrency=1, depth=depth, allow_failures=True)

    rows = rows_of(manifest)
    assert [(row["status"], row["credits"]) for row in rows] == [
        ("failed", 10),
        ("answered", 5),
        ("answered", 5),
    ]
    assert rows[0]["error"]["code"] == "over_budget"
    assert manifest.credits_used == spent(simulator) == 20


def test_a_resumed_run_remembers_what_it_spent(run_batch, simulator):
    simulator.plan(Plan(outcome="upstream_error"), match="A?")
    options = {"run": "r", "allow_failures": True}
    run_batch(QUESTIONS, max_credits=15, **options)

    assert run_batch(QUESTIONS, max_credits=15, **options).answered == 2
    with pytest.raises(InvalidInput, match="on top of 15 already spent"):
        run_batch([*QUESTIONS[1:], "D?"], max_credits=15, **options)
    assert run_batch(QUESTIONS, max_credits=20, **options).answered == 3
    assert spent(simulator) == 20


def test_an_inline_send_whose_reply_was_lost_counts(run_batch, simulator):
    simulator.fault(Fault("research", "lose_reply", match="A?"))

    manifest = run_batch(QUESTIONS, max_credits=15, allow_failures=True)

    assert (manifest.answered, manifest.credits_used, spent(simulator)) == (2, 15, 15)


@pytest.mark.parametrize(
    ("depth", "fault"),
    [("deep", Fault("research", "lose_reply")), ("basic", Fault("research", "error", status=429, times=4))],
)
def test_free_resends_do_not_count(run_batch, simulator, depth, fault):
    simulator.fault(fault)

    manifest = run_batch(QUESTIONS, max_credits=15, depth=depth)

    assert manifest.credits_used == spent(simulator) == 15


def test_a_higher_price_than_listed_is_applied_to_later_sends(run_batch, simulator):
    reply = json.dumps({"answer": "Dear", "sources": [], "credits_used": 8})
    simulator.fault(Fault("research", "raw", body=reply, content_type="application/json", times=None))

    manifest = run_batch(QUESTIONS, max_credits=17, concurrency=1, allow_failures=True)

    assert (manifest.answered, manifest.not_sent, manifest.credits_used) == (2, 1, 16)
