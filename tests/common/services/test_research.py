import json

import pytest

from brime_common import InvalidInput, JobError, JobFailed, ResearchEvent
from brime_common.services.brime import events
from brime_common.testing import Fault, Plan

TEXT = "für 東京 🙂 \u2028 \x85 \r\n\ndata: x"
SOURCES = [{"title": f"Source {number}", "url": f"https://example.com/{number}"} for number in range(3)]
EVERY_WAY = pytest.mark.parametrize(
    ("reply", "follow"), [("json", "auto"), ("stream", "auto"), ("job", "auto"), ("job", "poll")]
)


@EVERY_WAY
@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_any_request_may_get_any_reply(brime, simulator, reply, follow, depth):
    simulator.plan(Plan(reply=reply, answer=TEXT + "\0\ud800", sources=SOURCES))
    result = brime.research("Why?", depth=depth, follow=follow)
    [charge] = simulator.charges
    assert (result.answer, result.query, result.job_id) == (TEXT + "\ufffd\ufffd", "Why?", charge.job_id)
    assert [source.url for source in result.sources] == [source["url"] for source in SOURCES]
    assert (result.sources_complete, result.partial, result.attempts) == (True, False, 1)
    assert (result.credits_used, result.credits_estimated) == (5, reply == "stream")
    assert result.request_id.startswith("req_")


@EVERY_WAY
def test_a_3_mb_answer(brime, simulator, reply, follow):
    simulator.plan(Plan(reply=reply, answer="🙂" * 750_000))
    assert brime.research("Why?", follow=follow).answer == "🙂" * 750_000


@EVERY_WAY
def test_an_empty_answer_is_an_error_and_is_not_bought_again(brime, simulator, reply, follow):
    simulator.plan(Plan(reply=reply, answer=" "))
    with pytest.raises(JobFailed, match="empty_answer"):
        brime.research("Why?", follow=follow)
    assert len(simulator.charges) == 1


@EVERY_WAY
@pytest.mark.parametrize(
    ("code", "charges"),
    [("rate_limited", 2), ("upstream_error", 2), ("internal_error", 2), ("timeout", 1), ("novel", 1)],
)
def test_which_failures_are_bought_again(brime, simulator, reply, follow, code, charges):
    simulator.plan(Plan(reply=reply, outcome=code))
    if charges == 2:
        assert brime.research("Why?", follow=follow).answer == simulator.charges[1].answer
    else:
        with pytest.raises(JobFailed) as caught:
            brime.research("Why?", follow=follow)
        assert (caught.value.code, caught.value.retryable) == (code, False)
    assert len(simulator.charges) == charges


@pytest.mark.parametrize(
    ("options", "body"),
    [
        ({}, {"stream": True}),
        (
            {"follow": "poll", "topic": "News", "fast": False, "scrape": None},
            {"topic": "news", "fast": False},
        ),
        ({"depth": "deep", "max_rounds": "8"}, {"depth": "deep", "max_rounds": 8}),
    ],
)
def test_only_what_was_set_is_sent(brime, simulator, options, body):
    brime.research(" Why? ", **options)
    assert simulator.requests[0].body == {"query": "Why?", **body}


def test_a_bad_request_is_named_before_it_is_sent(brime, simulator):
    for name, value in [
        *[("query", query) for query in ("", " \n", "?", None, 7, "a\0", "a\ud800", "a" * 20_001)],
        *[("max_rounds", rounds) for rounds in (0, 4, "x")],
        ("depth", "deepest"),
        ("topic", "sport"),
        ("stream", True),
    ]:
        with pytest.raises(InvalidInput, match=name):
            brime.research(**{"query": "Why?", name: value})
    with pytest.raises(InvalidInput, match="depth"):
        brime.submit("Why?", depth="basic")
    assert simulator.requests == []


@pytest.mark.parametrize("bare_status", [False, True])
def test_all_ten_events_are_typed(brime, simulator, bare_status):
    simulator.plan(
        Plan(bare_status=bare_status, extra_events=True), Plan(), Plan(outcome="timeout"), Plan(outcome="odd")
    )
    seen = []
    brime.research("Why?", on_event=seen.append)
    for _ in range(3):
        seen += brime.stream(brime.submit("Why?").job_id)
    first = {event.event: event for event in reversed(seen)}

    unknown = first.pop("reflection")
    assert (type(unknown), unknown.data["round"]) == (ResearchEvent, 1)
    assert len(first) == 10
    for name, event in first.items():
        assert type(event) is getattr(events, name.title().replace("_", "") + "Event")
        assert event.describe()
    assert first["status"].message == "Round 1: thinking… (simulated)"
    assert first["intent"].data["simulated_novelty"]
    assert (first["tool_call"].queries, first["error"].code) == (["Why?"], "odd")


@pytest.mark.parametrize("field", ["credits", "credits_used"])
def test_both_spellings_of_credits(brime, simulator, field):
    simulator.plan(Plan(terminal_data=json.dumps({"answer": "Yes", field: 7})))
    assert brime.research("Why?", depth="deep").credits_used == 7


@pytest.mark.parametrize("credits", ["1e999", "-5", '"nan"', "null", "[]"])
def test_odd_details_do_not_cost_the_answer(brime, simulator, credits):
    sources = '[7, {"title": "No URL"}, {"url": "https://example.com", "title": null, "score": "high"}]'
    body = f'{{"answer": "Yes", "sources": {sources}, "credits_used": {credits}, "request_id": 7}}'
    simulator.fault(Fault("research", "raw", body=body))
    result = brime.research("Why?", max_attempts=1)
    assert (len(result.sources), result.credits_used, result.credits_estimated) == (3, 5, True)
    assert [source.url for source in result.sources] == ["", "", "https://example.com"]  # so [3] is the third


@pytest.mark.parametrize(
    ("stream", "code"),
    [
        ("event: timeout\n\n", "timeout"),
        ("\ufeffevent: timeout\r\nid: 3\r\n\r\n", "timeout"),
        ('event: final\ndata: {"answer": null, "sources": []}\n\nevent: done\n\n', "empty_answer"),
    ],
)
def test_a_sparse_last_event_is_a_failure_that_is_paid_for_once(brime, simulator, stream, code):
    simulator.fault(Fault("research", "raw", times=None, body=stream, content_type="text/event-stream"))
    with pytest.raises(JobFailed) as caught:
        brime.research("Why?")
    assert (caught.value.code, len(simulator.requests)) == (code, 1)
    assert "accept_partial" not in caught.value.remedy  # there is nothing to accept


@pytest.mark.parametrize("as_event", [False, True])
def test_an_errors_details_are_kept(brime, simulator, as_event):
    error = {"code": "invalid_request", "message": "No.", "details": {"field": "topic"}}
    event = {"body": f"event: error\ndata: {json.dumps(error)}\n\n", "content_type": "text/event-stream"}
    reply = event if as_event else {"body": json.dumps({"error": error}), "status": 422}
    simulator.fault(Fault("research", "raw", **reply))
    with pytest.raises(JobError) as caught:
        brime.research("Why?")
    assert caught.value.details == {"field": "topic"}


@pytest.mark.parametrize("follow", ["auto", "poll", "stream"])
def test_a_partial_answer(brime, simulator, follow):
    simulator.plan(Plan(outcome="timeout", partial_answer="So far", sources=SOURCES), Plan(outcome="timeout"))
    job = brime.submit("Why?")
    with pytest.raises(JobFailed, match="accept_partial") as caught:
        brime.wait(job, follow=follow)
    assert (caught.value.code, caught.value.partial_answer) == ("timeout", "So far")
    result = brime.wait(job, follow=follow, accept_partial=True)
    assert (result.answer, result.partial, len(result.sources)) == ("So far", True, 3)
    with pytest.raises(JobFailed):
        brime.research("Why?", depth="deep", follow=follow, accept_partial=True)


def test_an_errored_status_is_never_accepted(brime, simulator):
    simulator.plan(Plan(outcome="odd", partial_answer="So far"))
    with pytest.raises(JobFailed) as caught:
        brime.research("Why?", depth="deep", follow="poll", accept_partial=True)
    assert caught.value.partial_answer == "So far"


@pytest.mark.parametrize("names_job", [False, True])
def test_a_submit_answered_with_a_timed_out_status(brime, simulator, names_job):
    simulator.plan(Plan(outcome="timeout", partial_answer="So far"))
    job_id = brime.submit("Why?").job_id
    body = {"job_id": job_id if names_job else None, "status": "timeout", "answer": "So far"}
    simulator.fault(Fault("research", "raw", body=json.dumps(body)))
    with pytest.raises(JobFailed) as caught:
        brime.research("Why?", depth="deep")
    assert (caught.value.code, caught.value.partial_answer) == ("timeout", "So far")


@pytest.mark.parametrize("kind", ["error", "silent"])
def test_a_result_says_when_its_sources_could_not_be_had(brime, simulator, clock, kind):
    simulator.fault(Fault("stream", kind, times=None))
    clock.run_out(lambda: simulator.request_counts["stream"])
    result = brime.research("Why?", depth="deep", follow="poll")
    assert (result.answer, result.sources, result.sources_complete) == (
        simulator.charges[0].answer,
        [],
        False,
    )
    assert simulator.request_counts["stream"] == 1


def test_submit_status_stream_and_wait(brime, simulator):
    simulator.configure(duration=3600)
    job = brime.submit("Why?")
    assert (job.job_id, job.credits_used, job.result) == (simulator.charges[0].job_id, 5, None)
    assert brime.status(job.job_id).status in ("queued", "running")
    simulator.finish()
    simulator.fault(Fault("status", "error", times=2))
    assert brime.status(f" {job.job_id}\n").status == "complete"
    assert [event.id for event in brime.stream(job.job_id, last_event_id="12")] == ["13", "14"]
    assert [event.event for event in brime.stream(job.job_id, last_event_id="14")] == ["complete"]
    assert brime.wait(job.job_id).answer == simulator.charges[0].answer


def test_a_submit_that_is_answered_inline(brime, simulator):
    simulator.plan(Plan(reply="json"))
    job = brime.submit("Why?")
    assert (job.job_id, brime.wait(job).answer) == (None, simulator.charges[0].answer)
    assert len(simulator.requests) == 1


def test_progress_does_not_fall_when_the_last_round_becomes_known(brime, simulator):
    simulator.fault(
        Fault("stream", "raw", times=2, body='event: tool_call\ndata: {"round": 2}\n\n'),
        Fault("status", "raw", body='{"status": "running", "current_round": 2, "max_rounds": 8}'),
    )
    percents = []
    brime.research("Why?", depth="deep", on_event=lambda event: percents.append(event.percent))
    assert percents == sorted(percents)
