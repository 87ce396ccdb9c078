"""Checks what the product assumes of the services. Each test states its cost at the list price.

`make test-live` runs these against the real services, with the keys in the environment: 21.5 credits
at Brime (26.5 if deep research turns out not to be deduplicated), and one new agent at Brainstormer,
built from the channel in BRAINSTORMER_TEST_CHANNEL. `make test` runs them against the simulator.

Three assumptions cannot be checked from outside: which HTTP status a failed inline call has and which of
Brime's codes pass, as no failure can be provoked, and that a 4xx is free, as no call gives the balance.
"""

import os
import time
import uuid

import pytest

from brime_common import BrainstormerClient, BrimeClient, BuildEvent, RequestRefused
from brime_common.engine.submit import ID_COMES_WITHIN
from brime_common.http.blocking import drive
from brime_common.services.brainstormer.service import SNAPSHOT_PATH
from brime_common.services.brime.service import EXTRACT_PRICE, RESEARCH_PRICE, SEARCH_PRICE

LIVE = os.environ.get("BRIME_PIPELINES_SPEND_CREDITS") == "1"
QUESTION = "What is the capital of Australia, and since when?"

pytestmark = pytest.mark.timeout(2400)


@pytest.fixture
def setting(request):
    if not LIVE:
        request.getfixturevalue("simulated_services")
        return lambda name: "https://www.youtube.com/@example"
    return lambda name: os.environ.get(name) or pytest.skip(f"{name} is not set")


@pytest.fixture
def brime(setting):
    setting("BRIME_API_KEY")
    with BrimeClient() as client:
        yield client


@pytest.fixture
def brainstormer(setting):
    setting("BRAINSTORMER_API_KEY")
    with BrainstormerClient() as client:
        yield client


def test_an_unknown_job_tells_a_good_key_from_a_bad_one(brime):
    """Free."""
    brime.check()
    with BrimeClient("sk-wrong", brime.base_url) as stranger, pytest.raises(RequestRefused) as refusal:
        stranger.check()
    assert refusal.value.code == "unauthorized"


def test_deep_research_is_deduplicated_and_costs_the_list_price(brime):
    """5 credits; 10 if the assumption is wrong."""
    options = {"idempotency_key": uuid.uuid4().hex, "max_attempts": 1}
    began = time.time()
    first = brime.submit(QUESTION, **options)
    held = time.time() - began
    second = brime.submit(QUESTION, **options)
    result = brime.wait(first)

    print(f"Deep research was answered {'with a job id' if first.job_id else 'inline'} after {held:.1f} s")
    assert second.job_id == first.job_id
    assert brime.wait(second).answer == result.answer
    assert result.credits_used == RESEARCH_PRICE
    if LIVE and first.job_id:
        assert held < ID_COMES_WITHIN


def test_inline_research_answers_as_a_stream_and_as_json(brime):
    """15 credits, or 10 if inline research is deduplicated, which is unknown: this prints a hint."""
    events = []
    streamed = brime.research(QUESTION, on_event=events.append, max_attempts=1)
    options = {"follow": "poll", "idempotency_key": uuid.uuid4().hex, "max_attempts": 1}
    first, second = brime.research(QUESTION, **options), brime.research(QUESTION, **options)

    print(
        "The same key gave", "the same" if first.request_id == second.request_id else "another", "request id"
    )
    assert {"final", "complete"} & {event.event for event in events}
    assert streamed.sources
    assert first.sources


def test_search_and_extract_end_in_time_and_cost_the_list_price(brime):
    """1.5 credits. With one attempt, a call that outlasts the assumed time raises."""
    found = brime.search(QUESTION, max_results=1, max_attempts=1)
    pages = brime.extract([found.results[0].url], max_attempts=1)

    assert found.credits_used == SEARCH_PRICE
    assert len(pages.results) + len(pages.failed) == 1
    assert pages.credits_used <= EXTRACT_PRICE


def test_the_assumed_submit_and_snapshot_paths(brainstormer, setting):
    """One new agent, at a price that the vendor does not publish."""
    job = brainstormer.submit(setting("BRAINSTORMER_TEST_CHANNEL"), max_attempts=1)
    agent = brainstormer.wait(job)

    # Directly, since `status` would fall back to the stream.
    snapshot = drive(brainstormer.calls.http.get_json(SNAPSHOT_PATH.format(job.build_id), time.time() + 30))
    assert job.build_id.startswith("bld_")
    assert BuildEvent.parse(snapshot).agent_slug == agent.agent_slug
