"""What release 0.1.0 stored and documented. The samples are its own output and its docs' examples."""

import json
from pathlib import Path

import pytest

from brime_common import JobRecord, SubmitUncertain
from brime_common.testing import Fault

SAMPLES = Path(__file__).parent / "samples" / "0.1.0"
RECORDS = json.loads((SAMPLES / "records.json").read_text())
CHANNEL = "youtube.com/@example"


def holding(store, name):
    store.saved.append(json.dumps(RECORDS[name]))
    return store


def stream_of(event, data):
    return f"event: {event}\ndata: {json.dumps(data)}\n\n"


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_opens_whole(name):
    assert JobRecord.model_validate(RECORDS[name]).model_dump().items() >= RECORDS[name].items()


def test_submitted_research_is_reattached(brime, simulator, store):
    simulator.fault(Fault("stream", "raw", body=stream_of("complete", {"answer": "So.", "sources": []})))
    result = brime.research("Why?", depth="deep", store=holding(store, "deep, submitted"))
    assert (result.answer, result.job_id) == ("So.", RECORDS["deep, submitted"]["job_id"])
    assert (simulator.charges, store.record.spent) == ([], 5)


def test_a_submitted_build_is_reattached(brainstormer, simulator, store):
    simulator.fault(Fault("events", "raw", body=stream_of("done", {"status": "ready", "agentSlug": "a"})))
    agent = brainstormer.build(CHANNEL, store=holding(store, "build, submitted"))
    assert (agent.build_id, simulator.charges) == (RECORDS["build, submitted"]["job_id"], [])


def test_a_build_in_doubt_is_not_sent_again(brainstormer, simulator, store):
    with pytest.raises(SubmitUncertain):
        brainstormer.build(CHANNEL, store=holding(store, "build, in doubt"))
    assert simulator.requests == []


@pytest.mark.parametrize("name", ["deep, in doubt", "inline, in doubt", "deep, failed once"])
def test_research_goes_on_under_its_key_and_its_sends_still_count(brime, simulator, store, job_ids, name):
    simulator.configure(job_ids=job_ids)
    result = brime.research("Why?", depth="deep" if "deep" in name else None, store=holding(store, name))
    sends = 1 if job_ids and name == "deep, in doubt" else 2
    assert simulator.charges[0].idempotency_key == JobRecord.model_validate(RECORDS[name]).idempotency_key
    assert (result.attempts, store.record.spent) == (sends, 5 * sends)


def test_extract_sends_the_same_keys(brime, simulator):
    brime.extract([f"https://example.com/{number}" for number in range(11)], idempotency_key="k")
    assert [charge.idempotency_key for charge in simulator.charges] == [
        "20aac16338ca70599187cb8f959a1bd4",
        "601b8dd364f03dd0197472a77d0bd2f8",
    ]


@pytest.mark.parametrize("page", sorted(SAMPLES.glob("*.md")), ids=lambda page: page.stem)
def test_the_examples_still_run(run_examples, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)
