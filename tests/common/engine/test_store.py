"""What the engine tells a store, and what it does with what the store has."""

import pytest

from brime_common import AnswerLost, JobError, JobFailed, JobRecord
from brime_common.adapter import BUILD, RESEARCH, Store, job_kind
from brime_common.testing import Fault, Plan

DEEP = {"query": "Why?", "depth": "deep"}


class Killed(BaseException):
    pass


class FullStore(Store):
    def __init__(self):
        self.record = self.outcome = None
        self.told = []

    async def load(self):
        return self.record and JobRecord.model_validate_json(self.record.model_dump_json())

    async def load_outcome(self):
        return self.outcome

    async def save(self, record, what="save"):
        self.record = record
        self.told.append((what, record.spent))

    async def before_send(self, record):
        await self.save(record, "before_send")

    async def after_failure(self, record, error):
        await self.save(record, error.code)

    async def save_outcome(self, record, outcome):
        self.outcome = outcome
        await self.save(record, "outcome")


@pytest.fixture
def store(simulator, job_ids):
    simulator.configure(job_ids=job_ids)
    return FullStore()


def run(client, store, kind=RESEARCH, request=DEEP, **options):
    job = client.job(kind, request, options, store=store)
    job.start()
    return job.run()


def test_the_store_hears_of_each_send_and_its_cost(brime, simulator, store, job_ids):
    simulator.fault(Fault("research", "error", status=429))
    simulator.plan(Plan(outcome="upstream_error"))
    run(brime, store)
    assert [told for told in store.told if job_ids <= (told[0] != "save")] == [
        *[("before_send", 5), ("rate_limited", 0)],
        *[("before_send", 5), ("upstream_error", 5)],
        *[("before_send", 10), ("outcome", 10)],
    ]


def test_a_named_price_corrects_the_record_and_is_expected_of_that_depth(brime, simulator, store):
    simulator.fault(Fault("research", "raw", body='{"answer": "So.", "credits_used": 20}'))
    run(brime, store)
    assert store.told == [("before_send", 5), ("outcome", 20)]
    for request, price in ((DEEP, 20), ({"query": "Why?"}, 5)):
        run(brime, later := FullStore(), request=request)
        assert later.told[0] == ("before_send", price)


def test_a_stored_result_is_replayed(brime, simulator, store):
    first, requests = run(brime, store), len(simulator.requests)
    assert run(brime, store) == first
    assert len(simulator.requests) == requests


@pytest.mark.parametrize(
    ("code", "sends"), [("timeout", 1), ("upstream_error", 2), ("insufficient_credits", 2)]
)
def test_only_a_permanent_failure_is_replayed(brime, simulator, store, code, sends):
    simulator.configure(default_plan=Plan(outcome=code))
    for _ in range(2):
        with pytest.raises(JobError, match=code):
            run(brime, store, max_attempts=1)
    assert len(simulator.charges) == sends


@pytest.mark.parametrize("job_ids", [True])
def test_accept_partial_on_a_later_try_takes_the_stored_partial_answer(brime, simulator, store):
    simulator.plan(Plan(outcome="timeout", partial_answer="So far"))
    with pytest.raises(JobFailed, match="accept_partial"):
        run(brime, store)
    result = run(brime, store, accept_partial=True)
    assert (result.answer, result.partial, len(simulator.charges)) == ("So far", True, 1)


@pytest.mark.parametrize("job_ids", [True])
def test_a_fresh_token_is_sent_and_a_used_one_is_not(brainstormer, simulator, store):
    simulator.plan(Plan(outcome="scrape_failed"))
    for _ in range(2):
        with pytest.raises(JobFailed, match="scrape_failed"):
            run(brainstormer, store, BUILD, {"url": "youtube.com/@a", "turnstile_token": "used"})
    assert (
        run(brainstormer, store, BUILD, {"url": "youtube.com/@a", "turnstile_token": "fresh"}).attempts == 2
    )
    assert "fresh" not in store.record.model_dump_json()


def test_restarts_of_one_try_stay_within_max_attempts(connect, simulator, store):
    async def killed(*_):
        raise Killed

    store.after_failure = killed
    simulator.fault(Fault("research", "lose_reply", times=None))
    for ending in (Killed, Killed, AnswerLost):
        if ending is AnswerLost:
            del store.after_failure
        job = connect().job(RESEARCH, DEEP, {"max_attempts": 2}, store=store)
        job.resume()
        with pytest.raises(ending):
            job.run()
    assert len(simulator.requests) == store.record.sends == 2


def test_an_unknown_kind_is_an_error():
    with pytest.raises(ValueError, match="Unknown kind"):
        job_kind("translate")
