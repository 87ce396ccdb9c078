"""What is booked, released and refused. The simulator's charges are the judge."""

import logging
from datetime import UTC, date, datetime

import pytest

from brime_common import AnswerLost, NotSent, RequestRefused
from brime_common.testing import Fault, Plan

URLS = [f"https://example.com/{number}" for number in range(25)]


def spent(ledger, clock):
    return ledger.periods(clock.now())[0].spent


def charged(simulator):
    return sum(charge.credits for charge in simulator.charges)


def test_research_search_and_extract_are_booked_and_builds_are_not(
    ledger, connect, simulator, clock, job_ids
):
    simulator.configure(job_ids=job_ids)
    brime = connect()
    brime.research("Why?")
    brime.research("Why?", depth="deep")
    brime.search("Why?")
    brime.extract(URLS)
    connect("brainstormer").build("youtube.com/@example")
    rows = ledger.spend(datetime.fromtimestamp(clock.now(), UTC), ["tariff"])
    assert {row["tariff"]: (row["sends"], row["credits"]) for row in rows} == {
        "research basic": (1, 5),
        "research deep": (1, 5),
        "search basic": (1, 0.5),
        "extract 10": (2, 20),
        "extract 5": (1, 5),
    }
    assert spent(ledger, clock) == charged(simulator)


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_refused_sends_are_released_and_lost_ones_are_not(ledger, connect, simulator, clock, job_ids, depth):
    simulator.configure(job_ids=job_ids)
    brime = connect()
    simulator.fault(Fault("research", "error", status=402), Fault("research", "error", times=2, status=429))
    simulator.fault(Fault("research", "lose_reply"))
    simulator.plan(Plan(), Plan(outcome="upstream_error"))
    with pytest.raises(RequestRefused):
        brime.research("Why?", depth=depth)
    assert spent(ledger, clock) == 0
    brime.research("Why?", depth=depth)
    assert spent(ledger, clock) == charged(simulator) > 0


def test_a_send_that_the_store_refuses_is_released(ledger, connect, clock, store):
    async def refuse(record):
        raise OSError("disk full")

    store.save = refuse
    with pytest.raises(OSError, match="disk full"):
        connect().research("Why?", store=store)
    assert spent(ledger, clock) == 0


def test_a_named_price_corrects_the_booking_and_every_process_then_books_it(
    ledger, connect, simulator, clock
):
    ledger.set_limits(monthly=45)
    simulator.fault(Fault("research", "raw", times=None, body='{"answer": "So.", "credits_used": 20}'))
    for total in (20, 40):
        connect().research("Why?", depth="deep")
        assert spent(ledger, clock) == total
    with pytest.raises(NotSent, match="20 more credits"):
        connect().research("Why?", depth="deep")
    assert len(simulator.requests) == 2


@pytest.mark.parametrize(("period", "resets"), [("daily", "2031-01-31"), ("monthly", "2031-02-01")])
def test_a_limit_holds_until_it_resets(ledger, connect, simulator, clock, job_ids, period, resets):
    simulator.configure(job_ids=job_ids)
    clock.skip(datetime(2031, 1, 30, 12, tzinfo=UTC).timestamp() - clock.now())
    ledger.set_limits(**{period: 12})
    brime = connect()
    for _ in range(2):
        brime.research("Why?", depth="deep")
    with pytest.raises(
        NotSent, match=f"{period} limit of 12, of which 10 are spent. It resets on {resets}"
    ) as no:
        brime.research("Why?", depth="deep")
    assert (no.value.code, no.value.retryable, charged(simulator)) == ("over_budget", False, 10)
    assert brime.search("Why?").credits_used == 0.5

    clock.skip(datetime.fromisoformat(f"{resets}T00:00:01Z").timestamp() - clock.now())
    assert brime.research("Why?", depth="deep").answer
    assert [row["credits"] for row in ledger.spend(date(2031, 1, 1), ["day"])][0] == 10.5  # noqa: RUF015


def test_a_retry_cannot_pass_the_limit_and_a_raised_limit_lets_it_through(ledger, connect, simulator, store):
    ledger.set_limits(monthly=5)
    simulator.fault(Fault("research", "lose_reply"))
    with pytest.raises(NotSent, match="over_budget"):
        connect().research("Why?", store=store)
    ledger.set_limits(monthly=None)
    assert connect().research("Why?", store=store).attempts == len(simulator.charges) == 2


def test_a_lost_search_stays_booked(ledger, connect, simulator, clock):
    simulator.fault(Fault("search", "lose_reply", times=None))
    with pytest.raises(AnswerLost):
        connect().search("Why?")
    assert spent(ledger, clock) == charged(simulator) == 1.5


def test_one_warning_from_80_percent(ledger, connect, caplog):
    ledger.set_limits(monthly=25)
    brime, counts = connect(), []
    for _ in range(5):
        brime.research("Why?")
        counts.append(sum(record.levelno == logging.WARNING for record in caplog.records))
    assert counts == [0, 0, 0, 1, 1]
    assert "20 of the monthly limit of 25 credits are spent (80%)" in caplog.text
