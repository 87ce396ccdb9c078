"""The vendor's own client is the closest thing to the live service that can check the simulator."""

import brime
import pytest

from brime_common.testing import BRIME_KEY, Fault, Plan

QUESTION = "What changed für 東京?"
LAST_EVENTS = [("basic", ["final", "done"]), ("deep", ["sources", "complete"])]


@pytest.fixture
def sdk(simulator):
    with brime.Brime(BRIME_KEY, base_url=simulator.url, max_retries=0) as client:
        yield client


@pytest.fixture
async def async_sdk(simulator):
    async with brime.AsyncBrime(BRIME_KEY, base_url=simulator.url, max_retries=0) as client:
        yield client


def test_basic_research(sdk, simulator):
    result = sdk.research(QUESTION)
    assert result.answer.startswith("[Simulated]")
    assert QUESTION in result.answer
    assert all(".example." in source.url for source in result.sources)
    [charge] = simulator.charges
    assert (charge.kind, charge.credits, charge.job_id, charge.answer) == ("inline", 5, None, result.answer)


def test_deep_research_without_waiting(sdk, simulator):
    simulator.plan(Plan(duration=60))
    job = sdk.research(QUESTION, depth="deep")
    status = sdk.with_raw_response.research_status(job.job_id)
    assert status.status_code == 202
    assert status.parse().status in ("queued", "running")
    [charge] = simulator.charges
    assert (charge.kind, charge.job_id, charge.outcome, charge.ended_at) == ("deep", job.job_id, None, None)


@pytest.mark.parametrize(
    ("plan", "state", "answer"),
    [
        (Plan(answer="42"), "complete", "42"),
        (Plan(outcome="timeout", partial_answer="4"), "timeout", "4"),
        (Plan(outcome="upstream_error"), "errored", None),
    ],
)
def test_deep_research_with_waiting(sdk, simulator, plan, state, answer):
    simulator.plan(plan)
    status = sdk.research(QUESTION, depth="deep", wait=True, poll_interval=0.02)
    assert (status.status, status.answer) == (state, answer)
    assert [(charge.outcome, charge.credits) for charge in simulator.charges] == [(plan.outcome, 5)]


@pytest.mark.parametrize(("depth", "last_events"), LAST_EVENTS)
def test_streams(sdk, depth, last_events):
    events = list(sdk.research_stream(QUESTION, depth=depth))
    assert [event.event for event in events[:5]] == [
        "intent",
        "status",
        "tool_call",
        "tool_result",
        "sources",
    ]
    assert [event.event for event in events[-2:]] == last_events
    assert [event.id for event in events] == [str(number + 1) for number in range(len(events))]


async def test_async_research(async_sdk):
    basic = await async_sdk.research(QUESTION)
    job = await async_sdk.research(QUESTION, depth="deep")
    waited = await async_sdk.research(QUESTION, depth="deep", wait=True, poll_interval=0.02)
    assert job.job_id != waited.job_id
    assert basic.answer == waited.answer


@pytest.mark.parametrize(("depth", "last_events"), LAST_EVENTS)
async def test_async_streams(async_sdk, depth, last_events):
    names = [event.event async for event in await async_sdk.research_stream(QUESTION, depth=depth)]
    assert names[-2:] == last_events


def test_search(sdk):
    found = sdk.search(QUESTION, max_results=20, include_answer=False)
    assert len({result.url for result in found.results}) == 20
    assert (found.answer, found.credits_used) == (None, 0.5)


def test_extract_reports_failures_and_honours_its_key(sdk, simulator):
    urls = ["https://example.com/a", "https://example.com/fail"]
    pages = sdk.extract(urls, idempotency_key="one")
    assert [page.url for page in pages.results + pages.failed] == urls
    assert len(pages.failed) == 1
    assert sdk.extract(urls, idempotency_key="one") == pages
    assert [charge.credits for charge in simulator.charges] == [2]


def test_errors_have_the_vendors_shape(sdk, simulator):
    simulator.fault(Fault("search", "error", status=429, retry_after=7))
    with pytest.raises(brime.RateLimitError) as raised:
        sdk.search(QUESTION)
    assert raised.value.retry_after == 7
    assert raised.value.request_id
    with pytest.raises(brime.NotFoundError):
        sdk.research_status("rsh_unknown")
    with pytest.raises(brime.InvalidRequestError, match="max_rounds"):
        sdk.research(QUESTION, max_rounds=4)
    assert simulator.charges == []
