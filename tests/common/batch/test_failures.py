"""Outages, failed questions and their remedies, and how many jobs are in flight."""

from itertools import accumulate

import pytest

from brime_common import InvalidInput, JobError
from brime_common.batch.throttle import Throttle
from brime_common.testing import Fault, Plan

QUESTIONS = [f"Question {number}?" for number in range(100)]
FEW = QUESTIONS[:3]


@pytest.mark.parametrize(
    "fault",
    [
        Fault("research", "error", status=503, times=None),
        Fault("research", "html", status=504, charged=True, times=None),
    ],
    ids=["503", "504 after the work"],
)
@pytest.mark.parametrize("max_attempts", [None, 1])
def test_an_outage_stops_the_sending_and_a_resume_finishes(
    run_batch, fail_batch, simulator, deep, fault, max_attempts
):
    simulator.fault(fault)
    options = {"run": "r", "max_credits": 650, "allow_failures": True, "max_attempts": max_attempts, **deep}

    error = fail_batch(QUESTIONS, **options)

    assert (error.code, error.retryable) == ("outage", True)
    assert simulator.request_counts["research"] <= 30
    assert error.manifest["not_sent"] >= 70
    simulator.reset()
    simulator.configure(duration=0.001)
    assert run_batch(QUESTIONS, **options).answered == 100


@pytest.mark.parametrize("retry_after", [20, 7200])
def test_a_service_that_only_refuses_is_not_waited_for_once_for_each_question(
    fail_batch, simulator, clock, retry_after
):
    simulator.fault(Fault("research", "error", status=429, retry_after=retry_after, times=None))
    began = clock.now()

    error = fail_batch(QUESTIONS)

    assert (error.code, error.retryable, error.retry_after > 0) == ("rate_limited", True, True)
    assert clock.now() - began < 3 * 900


def test_one_fault_that_cuts_every_call_is_no_outage():
    throttle, cut = Throttle(64, 1000), JobError("cut", retryable=True)
    for slug in QUESTIONS[:64]:
        throttle.sent(slug)
    for slug in QUESTIONS[:64]:
        throttle.failed(slug, cut)
    assert not throttle.outage


def test_quick_failures_among_slow_jobs_are_no_outage():
    throttle = Throttle(100, 1000)
    for number, slug in enumerate(QUESTIONS):
        throttle.sent(slug)
        if number % 3 == 0:
            throttle.failed(slug, JobError("503", retryable=True))
    assert not throttle.outage


def test_bad_questions_cannot_keep_the_rest_from_being_asked(run_batch, fail_batch, simulator):
    simulator.fault(Fault("research", "error", status=503, match="Bad", times=None))
    questions = [*(f"Bad {number}?" for number in range(5)), *FEW]
    options = {"run": "r", "concurrency": 1, "allow_failures": True}
    assert fail_batch(questions, **options).manifest["answered"] == 0

    assert fail_batch(questions, **options).manifest["answered"] == 3


@pytest.mark.parametrize(
    ("remedy", "charges"),
    [
        ({"accept_partial": True}, 3),
        ({"retry_failed": True}, 4),
        ({"allow_failures": 1}, 3),
        ({"max_rounds": 2}, 6),
    ],
)
def test_each_remedy_for_a_timeout_works(run_batch, fail_batch, rows_of, simulator, remedy, charges):
    simulator.plan(Plan(outcome="timeout", partial_answer="So far"), match=FEW[0])
    for _ in range(2):
        error = fail_batch(FEW, run="r", depth="deep")
    assert "retry_failed" in error.remedy

    manifest = run_batch(FEW, run="r", depth="deep", **remedy)

    assert len(simulator.charges) == charges
    assert manifest.answered == (2 if "allow_failures" in remedy else 3)
    assert rows_of(manifest)[0]["partial"] == ("accept_partial" in remedy)


def test_retry_failed_asks_only_the_failed_and_within_the_cap(
    run_batch, fail_batch, simulator, deep, charged
):
    simulator.plan(*[Plan(outcome="unheard_of")] * 2, match=FEW[1])
    options = {"run": "r", "retry_failed": True, **deep}
    fail_batch(FEW, **options)
    fail_batch(FEW, max_credits=20, **options)
    assert fail_batch(FEW, max_credits=20, **options).manifest["errors"] == {"over_budget": 1}

    assert run_batch(FEW, max_credits=25, **options).credits_used == charged() == 25
    assert [charge.query for charge in simulator.charges[3:]] == [FEW[1]] * 2


def test_a_number_allows_so_many_failures(run_batch, fail_batch, simulator):
    simulator.plan(*[Plan(outcome="timeout")] * 2)

    for too_few in (0, 1, "1", "False"):
        fail_batch(FEW, run="r", allow_failures=too_few)
    for enough in (2, "2", True, "True"):
        assert run_batch(FEW, run="r", allow_failures=enough).failed == 2
    for neither in (-1, 0.5, "some"):
        with pytest.raises(InvalidInput, match="allow_failures: must be True, False, or the most"):
            run_batch(FEW, allow_failures=neither)


def test_an_empty_account_fails_whatever_failures_are_allowed(fail_batch, simulator, deep):
    simulator.configure(credits=5)

    assert fail_batch(FEW, allow_failures=True, **deep).code == "insufficient_credits"


def most_at_once(simulator):
    steps = sorted(step for c in simulator.charges for step in ((c.at, 1), (c.ended_at, -1)))
    return max(accumulate(change for _, change in steps))


def test_without_a_concurrency_a_run_widens(run_batch, simulator):
    simulator.configure(duration=0.3)

    run_batch(QUESTIONS[:56])

    assert 8 < most_at_once(simulator) <= 64


def test_a_run_fits_itself_to_a_service_that_refuses_more(run_batch, simulator, deep, charged):
    simulator.configure(duration=0.05, max_running=3)

    manifest = run_batch(QUESTIONS[:30], max_credits=150, clock=None, **deep)

    assert manifest.credits_used == charged() == 150
    assert simulator.request_counts["research"] < 50


def answer_a_round(throttle):
    for slug in QUESTIONS[: throttle.limit]:
        throttle.sent(slug)
        throttle.answered(slug)
    return throttle.limit


def test_the_limit_doubles_falls_to_what_the_service_took_and_recovers():
    throttle = Throttle(None, 1000)
    assert [throttle.limit, answer_a_round(throttle), answer_a_round(throttle)] == [8, 16, 32]
    for slug in QUESTIONS[:32]:
        throttle.sent(slug)
    for slug in QUESTIONS[20:32]:
        throttle.failed(slug, JobError("slow down", retryable=True, http_status=429))

    assert [answer_a_round(throttle) for _ in range(9)] == [20, 20, 21, 23, 27, 35, 51, 64, 64]
    throttle.sent("one more")
    throttle.failed("one more", JobError("502", retryable=True))
    assert throttle.limit < 64


def test_a_given_concurrency_never_moves():
    throttle = Throttle(5, 1000)
    throttle.sent("a")
    throttle.failed("a", JobError("slow down", http_status=429))
    assert {answer_a_round(throttle) for _ in range(9)} == {5}
