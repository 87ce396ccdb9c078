import json
from datetime import date, datetime

import pytest

from brime_common import AnswerLost, InvalidInput, RequestRefused
from brime_common.services.brime.lookups import EXTRACT
from brime_common.testing import Fault

URLS = [f"https://example.com/page{number}" for number in range(25)]


def test_search(brime, simulator):
    result = brime.search("Why?", max_results=2, start_date=date(2026, 1, 2), domains=("example.com",))
    assert (len(result.results), result.credits_used, result.answer) == (2, 0.5, simulator.charges[0].answer)
    sent = {"query": "Why?", "max_results": 2, "start_date": "2026-01-02", "domains": ["example.com"]}
    assert simulator.requests[0].body == sent


def test_a_lost_search_counts_against_max_attempts(brime, simulator):
    simulator.fault(Fault("search", "lose_reply", times=None))
    with pytest.raises(AnswerLost):
        brime.search("Why?", max_attempts=2)
    assert len(simulator.charges) == 2


def test_bad_input_is_named_before_any_request(brime, simulator):
    for name, value in [("max_results", 21), ("start_date", "May"), ("domains", "a.test"), ("depth", "deep")]:
        with pytest.raises(InvalidInput, match=name):
            brime.search("Why?", **{name: value})
    for urls in ([*URLS, "example.com"], ["ftp://example.com"], ["http://["], [None], None, ""):
        with pytest.raises(InvalidInput, match="urls"):
            brime.extract(urls)
    assert simulator.requests == []


@pytest.mark.parametrize(("count", "calls"), [(0, []), (1, [1]), (10, [10]), (25, [10, 10, 5])])
def test_extract_takes_any_number_of_urls_and_buys_each_once(brime, simulator, count, calls):
    result = brime.extract(url for url in URLS[:count] * 2)
    assert ([page.url for page in result.results], result.credits_used) == (URLS[:count], count)
    assert [charge.credits for charge in simulator.charges] == calls


def test_extract_reports_the_urls_that_failed(brime):
    [page] = brime.extract("https://example.com/fail").failed
    assert (page.url, page.error.code) == ("https://example.com/fail", "fetch_failed")
    assert page.error.needs_browser is True
    assert brime.extract(URLS[0]).results[0].status == 200


def test_of_a_moment_the_date_is_sent(brime, simulator):
    brime.search("Why?", start_date="2026-01-02 06:00:00+00:00", end_date=datetime(2026, 1, 3, 23, 59))
    assert simulator.requests[0].body == {
        "query": "Why?",
        "start_date": "2026-01-02",
        "end_date": "2026-01-03",
    }


def test_a_later_try_of_an_extract_counts_only_the_calls_that_are_new(brime, simulator, store):
    simulator.fault(Fault("extract", "error", status=402, match="page20"))
    for pages in (20, 25, 25):
        job = brime.job(EXTRACT, {"urls": URLS}, {}, store=store)
        job.start()
        assert len(job.run().results) == store.record.spent == pages
    assert [charge.credits for charge in simulator.charges] == [10, 10, 5]


def test_extract_keys_are_stable(brime, simulator):
    simulator.fault(Fault("extract", "lose_reply", times=2, match="page10"))
    first = brime.extract(URLS, idempotency_key="k", max_attempts=1)
    assert brime.extract(URLS, idempotency_key="k").results == first.results
    assert len(simulator.charges) == 3
    assert brime.extract(URLS[1:2], idempotency_key="k").results[0].url == URLS[1]


@pytest.mark.parametrize(
    ("fault", "credits"), [({"kind": "error", "status": 402}, 10), ({"kind": "lose_reply"}, 20)]
)
def test_pages_that_were_paid_for_survive_a_later_failure(brime, simulator, fault, credits):
    simulator.fault(Fault("extract", times=None, match="page10", **fault))
    result = brime.extract(URLS)
    assert [page.url for page in result.results + result.failed] == URLS
    assert (len(result.results), result.credits_estimated) == (10, credits == 20)
    assert result.credits_used == credits == sum(charge.credits for charge in simulator.charges)


def test_a_first_call_that_fails_raises(brime, simulator):
    simulator.configure(credits=0)
    with pytest.raises(RequestRefused, match="insufficient_credits"):
        brime.extract(URLS)


@pytest.mark.parametrize("failed", [None, [{"url": URLS[1]}], [{"url": URLS[1], "error": "Blocked"}]])
def test_odd_details_do_not_cost_the_pages(brime, simulator, failed):
    body = {
        "results": [{"url": URLS[0], "markdown": "Text"}, 7],
        "failed": failed,
        "request_id": 7,
        "attempts": [],
    }
    simulator.fault(Fault("extract", "raw", body=json.dumps(body)))
    result = brime.extract(URLS[:2])
    assert (result.results[0].markdown, len(result.failed)) == ("Text", len(failed or []))
    assert (result.credits_used, result.credits_estimated) == (2, True)


def test_deeply_nested_metadata_can_be_saved(brime, simulator):
    nested = "[" * 300 + "]" * 300
    body = f'{{"results": [{{"url": "a", "metadata": {{"title": "A", "b": {nested}}}}}], "credits_used": -1}}'
    simulator.fault(Fault("extract", "raw", body=body))
    saved = brime.extract(URLS[0]).model_dump(mode="json")
    assert (saved["results"][0]["metadata"]["title"], saved["credits_used"]) == ("A", 1)
