"""Fields on single research, through both clients."""

import asyncio

import pytest

from brime_common import ExtractorFailed, InvalidInput
from brime_common.testing import truth

FIELDS = {"ceo": "text", "funding_usd": "number", "announced": "date", "stage": ["seed", "growth"]}


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_values_are_typed_and_cited(brime, simulator, job_ids, depth):
    simulator.configure(job_ids=job_ids, essays=True)
    result = brime.research("Who runs Acme?", fields=FIELDS, depth=depth)
    assert (result.query, result.fields) == ("Who runs Acme?", truth("Who runs Acme?", 0, FIELDS).values)
    assert all(
        urls and set(urls) <= {each.url for each in result.sources} for urls in result.field_sources.values()
    )
    assert "fields" not in simulator.requests[0].body


def test_a_service_that_ignores_the_request_is_warned_of(brime, simulator, caplog):
    simulator.configure(ignore_fields=True)
    assert brime.research("Who runs Acme?", fields=FIELDS).fields == dict.fromkeys(FIELDS)
    assert "ignored the request for fields" in caplog.text


def test_an_extractor_may_run_a_loop_of_its_own(brime):
    async def model():
        return {"ceo": "A. Example"}

    result = brime.research(
        "Who runs Acme?", fields={"ceo": "text"}, extractor=lambda _: asyncio.run(model())
    )
    assert result.fields == {"ceo": "A. Example"}


def test_a_failing_extractor_does_not_lose_the_answer(brime, simulator):
    with pytest.raises(ExtractorFailed) as caught:
        brime.research("Who runs Acme?", fields=FIELDS, extractor=lambda _: 1 / 0)
    assert caught.value.result.answer == simulator.charges[0].answer


def test_bad_fields_are_named_before_any_request(brime, simulator):
    for options in ({"fields": {"ceo": "person"}}, {"extractor": dict}, {"fields": FIELDS, "extractor": 7}):
        with pytest.raises(InvalidInput, match=f"^{[*options][-1]}"):
            brime.research("Who runs Acme?", **options)
    with pytest.raises(InvalidInput, match=r"^fields"):
        brime.submit("Who runs Acme?", fields=FIELDS)
    assert simulator.requests == []
