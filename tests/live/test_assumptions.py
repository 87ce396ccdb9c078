"""Checks what the product assumes of the services. Each test states its cost at the list price.

`make test-live` runs these against the real services, with the keys in the environment: up to 31.5 credits
at Brime, and one new agent at Brainstormer, built from the channel in BRAINSTORMER_TEST_CHANNEL.
`make test` runs them against the simulator, with job ids and without.

What is assumed of failures cannot be checked from outside, as none can be provoked. Nor can it be seen that
a refusal is free, as no call gives the balance.
"""

import os
import time
import uuid

import pytest

from brime_common import BrainstormerClient, BrimeClient, BuildEvent, RequestRefused
from brime_common.engine.submit import QUICK_REPLY
from brime_common.http.blocking import drive
from brime_common.services.brainstormer.service import SNAPSHOT_PATH
from brime_common.services.brime.service import EXTRACT_PRICE, RESEARCH_PRICE, SEARCH_PRICE

LIVE = os.environ.get("BRIME_PIPELINES_SPEND_CREDITS") == "1"
QUESTION = "What is the capital of Australia, and since when?"

pytestmark = pytest.mark.timeout(2400)


@pytest.fixture(params=["live"] if LIVE else ["inline", "job ids"])
def setting(request):
    if not LIVE:
        request.getfixturevalue("simulated_services").configure(job_ids=request.param == "job ids")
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


def test_deep_research_costs_the_list_price_and_a_job_id_is_quick_and_deduplicated(brime):
    """5 credits; 10 if a job id comes and the assumption is wrong."""
    options = {"idempotency_key": uuid.uuid4().hex, "max_attempts": 1}
    began = time.time()
    first = brime.submit(QUESTION, **options)
    held = time.time() - began
    print(f"Deep research was answered {'with a job id' if first.job_id else 'inline'} after {held:.1f} s")

    if first.job_id:
        assert brime.submit(QUESTION, **options).job_id == first.job_id
        assert held < QUICK_REPLY or not LIVE
    result = brime.wait(first)
    assert (result.credits_used, result.credits_estimated) == (RESEARCH_PRICE, False)


def test_the_service_follows_a_request_for_fields(brime):
    """5 credits."""
    fields = {"capital": "text", "population": "number", "named_on": "date", "is_on_the_coast": "boolean"}
    result = brime.research(QUESTION, fields=fields, max_attempts=1)

    print(result.fields, result.field_problems)
    assert len(result.field_problems) <= 1
    assert result.fields["capital"]
    assert result.field_sources["capital"]


def test_inline_research_answers_as_a_stream_and_as_json(brime):
    """15 credits, or 10 if inline research is deduplicated, which is unknown: this prints a hint."""
    events = []
    streamed = brime.research(QUESTION, on_event=events.append, max_attempts=1)
    options = {"follow": "poll", "idempotency_key": uuid.uuid4().hex, "max_attempts": 1}
    first, second = brime.research(QUESTION, **options), brime.research(QUESTION, **options)

    print("The same key gave", "the same" if first.answer == second.answer else "another", "answer")
    assert {"final", "complete"} & {event.event for event in events}
    assert streamed.sources
    assert first.sources


def test_search_and_extract_end_in_time_and_cost_the_list_price(brime):
    """1.5 credits. With one attempt, a call that outlasts the assumed time raises."""
    found = brime.search(QUESTION, max_results=1, max_attempts=1)
    pages = brime.extract([found.results[0].url], max_attempts=1)

    assert (found.credits_used, found.credits_estimated) == (SEARCH_PRICE, False)
    assert len(pages.results) + len(pages.failed) == 1
    assert pages.credits_used <= EXTRACT_PRICE
    assert not pages.credits_estimated


def test_the_assumed_submit_and_snapshot_paths(brainstormer, setting):
    """One new agent, at a price that the vendor does not publish."""
    job = brainstormer.submit(setting("BRAINSTORMER_TEST_CHANNEL"), max_attempts=1)
    agent = brainstormer.wait(job)

    # Directly, since `status` would fall back to the stream.
    snapshot = drive(brainstormer.calls.http.get_json(SNAPSHOT_PATH.format(job.build_id), time.time() + 30))
    assert job.build_id.startswith("bld_")
    assert BuildEvent.parse(snapshot).agent_slug == agent.agent_slug
