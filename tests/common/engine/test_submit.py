import socket
from email.utils import formatdate

import pytest

from brime_common import AnswerLost, ConnectionFailed, JobFailed, RequestRefused, SubmitUncertain, WaitTimeout
from brime_common.testing import Fault, Plan

CHANNEL = "https://youtube.com/@example"
LOST_REPLIES = pytest.mark.parametrize(
    "fault",
    [
        {"kind": "lose_reply"},
        {"kind": "lose_reply", "status": 504},
        {"kind": "cut"},
        {"kind": "close"},
        {"kind": "html", "charged": True},
        {"kind": "raw", "body": "{}", "charged": True},
        {"kind": "error", "status": 503, "charged": True},
        {"kind": "redirect", "status": 303, "location": "/v1/elsewhere", "charged": True},
        {"kind": "redirect", "status": 302, "location": "/v1/agents/from-url", "charged": True},
    ],
    ids=str,
)


def keys(simulator):
    return [request.headers["idempotency-key"] for request in simulator.requests if request.method == "POST"]


@pytest.mark.parametrize("seconds", [2, 40])
@pytest.mark.parametrize("as_date", [False, True])
def test_a_429_is_resent_once_and_not_sooner(service, simulator, clock, seconds, as_date):
    due = int(clock.now()) + seconds
    retry_after = formatdate(due, usegmt=True) if as_date else seconds
    simulator.fault(Fault(service.submit_route, "error", status=429, retry_after=retry_after))
    assert service.run(max_attempts=1).attempts == 1
    assert clock.now() >= due
    assert sum(clock.pauses) <= seconds + 7
    first, second = keys(simulator)
    assert (first, len(simulator.charges)) == (second, 1)


@pytest.mark.parametrize(
    "retry_after", [None, "0", "-5", "nan", "inf", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"]
)
def test_endless_429s_are_no_hot_loop(brime, simulator, clock, retry_after):
    simulator.fault(Fault("research", "error", times=None, status=429, retry_after=retry_after))
    with pytest.raises(RequestRefused, match="rate_limited"):
        brime.research("Why?", wait_timeout=40)
    assert len(simulator.requests) < 20
    assert sum(clock.pauses) <= 40


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(("retry_after", "kept"), [("5000", 5000), ("1e300", 86_400)])
def test_a_very_long_retry_after_is_reported_and_not_slept(
    connect, simulator, clock, store, status, retry_after, kept
):
    simulator.fault(Fault("research", "error", status=status, retry_after=retry_after))
    with pytest.raises((RequestRefused, AnswerLost)) as caught:
        connect().research("Why?", store=store)
    assert caught.value.retry_after == kept
    with pytest.raises(RequestRefused, match="none was sent"):
        connect().research("Why?", store=store)
    assert (clock.pauses, len(simulator.requests)) == ([], 1)
    clock.skip(kept)
    assert connect().research("Why?", store=store).answer


def test_a_429_holds_back_the_clients_other_sends(brime, simulator, clock):
    simulator.fault(Fault("search", "error", status=429, retry_after=200))
    for _ in range(2):
        with pytest.raises(RequestRefused, match="rate_limited"):
            brime.search("Why?", wait_timeout=100)
    assert (len(simulator.requests), clock.pauses) == (1, [])
    brime.research("Why?")
    assert 150 < sum(clock.pauses) <= 200


def test_an_inline_call_is_not_bought_with_no_time_left_for_it(brime, simulator):
    simulator.fault(Fault("research", "error", status=429, retry_after=880))
    with pytest.raises(RequestRefused, match="rate_limited"):
        brime.research("Why?")
    assert simulator.charges == []


@LOST_REPLIES
def test_once_the_service_has_given_a_job_id_a_deep_resend_is_free(brime, simulator, fault):
    brime.submit("How?")
    simulator.fault(Fault("research", times=2, **fault))
    result = brime.research("Why?", depth="deep", max_attempts=1)
    _, charge = simulator.charges
    assert (result.answer, result.attempts) == (charge.answer, 1)
    assert keys(simulator)[1:] == [charge.idempotency_key] * 3


@LOST_REPLIES
def test_until_then_it_counts_and_only_a_job_id_takes_that_back(brime, simulator, store, fault, job_ids):
    simulator.configure(job_ids=job_ids)
    simulator.fault(Fault("research", times=2, **fault))
    result = brime.research("Why?", depth="deep", store=store)
    assert result.attempts == len(simulator.charges) == (1 if job_ids else 3)
    assert store.record.spent == sum(charge.credits for charge in simulator.charges)


@pytest.mark.parametrize("depth", ["basic", "deep"])
@pytest.mark.parametrize("attempts", [1, 3])
@pytest.mark.parametrize("fault", [{"kind": "error"}, {"kind": "html"}])
def test_quick_502s_use_up_max_attempts(brime, simulator, job_ids, depth, attempts, fault):
    simulator.configure(job_ids=job_ids)
    simulator.fault(Fault("research", times=None, status=502, charged=True, **fault))
    with pytest.raises((JobFailed, AnswerLost)):
        brime.research("Why?", depth=depth, max_attempts=attempts)
    assert len(simulator.requests) == attempts


def test_a_service_that_stops_giving_job_ids_is_no_longer_trusted_to(brime, simulator):
    brime.submit("How?")
    simulator.configure(job_ids=False)
    simulator.fault(Fault("research", "lose_reply"))
    assert brime.research("Why?", depth="deep").attempts == 2
    simulator.fault(Fault("research", "lose_reply", times=None))
    with pytest.raises(AnswerLost):
        brime.research("When?", depth="deep", max_attempts=1)
    assert len(simulator.charges) == 4


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_a_409_while_the_first_send_runs_is_waited_out_under_the_same_key(brime, simulator, job_ids, depth):
    simulator.configure(job_ids=job_ids, dedupe_inline=True)
    simulator.fault(Fault("research", "lose_reply"), Fault("research", "error", times=14, status=409))
    result = brime.research("Why?", depth=depth, max_attempts=2)
    assert [result.answer] == [charge.answer for charge in simulator.charges]
    assert (len(keys(simulator)), len(set(keys(simulator)))) == (16, 1)


def test_a_409_to_the_deadline_is_no_permanent_failure(brime, simulator):
    simulator.fault(Fault("research", "error", times=None, status=409))
    with pytest.raises(RequestRefused) as caught:
        brime.research("Why?", wait_timeout=60)
    assert (caught.value.code, caught.value.retryable) == ("still_running", True)


@pytest.mark.parametrize("follow", ["auto", "poll"])
def test_an_answer_that_arrived_during_a_pause_past_the_deadline_is_read(brime, simulator, clock, follow):
    def limit(seconds):  # the process is paused just before it reads
        if simulator.charges and clock.now() < began + 100:
            simulator.finish()
            clock.skip(5000)
        return seconds

    began, clock.limit = clock.now(), limit
    simulator.plan(Plan(answer_bytes=2_000_000))
    assert len(brime.research("Why?", follow=follow).answer) == 2_000_000


@LOST_REPLIES
def test_a_build_whose_reply_is_lost_is_never_sent_again(brainstormer, simulator, clock, store, fault):
    simulator.fault(Fault("build", **fault))
    for _ in range(2):
        with pytest.raises(SubmitUncertain, match="Look for the agent") as caught:
            brainstormer.build(CHANNEL, store=store)
        assert not caught.value.retryable
        clock.skip(10_000)
    assert len(simulator.requests) == len(simulator.charges) == 1


@LOST_REPLIES
@pytest.mark.parametrize("dedupes", [False, True])
def test_an_inline_answer_that_is_lost(brime, simulator, clock, fault, dedupes):
    simulator.configure(dedupe_inline=dedupes)
    simulator.fault(Fault("research", **fault))
    assert brime.research("Why?").attempts == 2
    assert (len(set(keys(simulator))), len(simulator.charges)) == (1, 1 if dedupes else 2)
    [pause] = clock.pauses
    assert pause <= 6.25


def test_a_cut_inline_stream_resumes_where_the_server_can(brime, simulator):
    simulator.configure(dedupe_inline=True)
    simulator.fault(Fault("research", "close", after=4, mid_frame=True))
    events = []
    brime.research("Why?", on_event=events.append)
    assert [event.id for event in events] == [str(number) for number in range(1, 12)]
    assert simulator.requests[1].headers["last-event-id"] == "4"


@pytest.mark.parametrize("data", ["{", "{}"])
def test_an_unreadable_inline_answer_is_not_bought_again(brime, simulator, data):
    simulator.configure(default_plan=Plan(terminal_data=data))
    with pytest.raises(AnswerLost) as caught:
        brime.research("Why?")
    assert (caught.value.code, caught.value.retryable, len(simulator.charges)) == (
        "unreadable_answer",
        False,
        1,
    )
    assert brime.research("Why?", follow="poll").answer


def test_an_inline_stream_with_no_answer_is_never_a_success(brime, simulator):
    simulator.configure(default_plan=Plan(omit_final=True))
    with pytest.raises(AnswerLost, match="may be charged again"):
        brime.research("Why?", max_attempts=2)
    assert len(simulator.charges) == 2
    assert simulator.requests[1].headers["last-event-id"] == "9"  # the last before the end


@pytest.mark.parametrize("reply", ["json", "stream"])
def test_inline_research_that_takes_33_seconds(brime, simulator, clock, reply):
    clock.speed_up(60)
    simulator.plan(Plan(duration=33 / 60, reply=reply, rounds=0))
    assert brime.research("Why?").answer
    assert len(simulator.requests) == 1


def test_a_silent_inline_call_is_kept_until_the_server_must_have_given_up(brime, simulator, clock):
    simulator.fault(Fault("research", "silent"))
    clock.run_out(lambda: simulator.requests)
    began = clock.now()
    assert brime.research("Why?").attempts == 2
    assert clock.now() - began > 600


def test_a_silent_inline_call_is_not_bought_again_at_the_deadline(brime, simulator, clock):
    simulator.fault(Fault("research", "silent"))
    clock.run_out(lambda: simulator.requests)
    with pytest.raises(WaitTimeout, match="no job id"):
        brime.research("Why?", wait_timeout=100)
    assert len(simulator.requests) == 1


def test_a_server_that_never_sends_headers(brainstormer, simulator, clock):
    simulator.fault(Fault("build", "hang"))
    clock.run_out(lambda: True)
    with pytest.raises(SubmitUncertain):
        brainstormer.build(CHANNEL)


def test_a_deep_call_that_was_held_long_counts_as_charged(brime, simulator, clock):
    brime.submit("How?")
    simulator.fault(Fault("research", "silent"))
    clock.run_out(lambda: len(simulator.requests) > 1)
    with pytest.raises(AnswerLost):
        brime.research("Why?", depth="deep", max_attempts=1)


def test_a_429_that_comes_after_a_minute_of_work_counts_as_charged(brime, simulator, clock):
    def limit(seconds):
        clock.skip(60)
        return seconds

    clock.limit = limit
    simulator.fault(Fault("research", "error", times=None, status=429, charged=True))
    with pytest.raises(AnswerLost, match="rate_limited"):
        brime.research("Why?", max_attempts=2)
    assert len(simulator.charges) == 2


@pytest.mark.parametrize(
    ("status", "code", "sends", "key_count"),
    [
        (500, "internal_error", 3, 3),
        (502, "upstream_error", 3, 3),
        (503, "upstream_error", 3, 1),
        (504, "timeout", 1, 1),
        (500, "novel_code", 1, 1),
    ],
)
def test_an_inline_5xx(brime, simulator, status, code, sends, key_count):
    simulator.fault(Fault("research", "error", times=None, status=status, code=code))
    with pytest.raises(AnswerLost if status == 503 else JobFailed) as caught:
        brime.research("Why?")
    assert (caught.value.code, len(keys(simulator)), len(set(keys(simulator)))) == (code, sends, key_count)


@pytest.mark.parametrize(
    ("status", "remedy"), [(400, "Correct"), (401, "key"), (402, "Top up"), (403, "key")]
)
@pytest.mark.parametrize("kind", ["error", "raw"])
def test_a_refusal_takes_one_request(service, simulator, store, status, remedy, kind):
    body = '{"error": "Not Allowed"}' if status == 400 else ""
    simulator.fault(
        Fault(service.submit_route, kind, status=status, code="forbidden" * (status == 403), body=body)
    )
    with pytest.raises(RequestRefused, match=f"HTTP {status}") as caught:
        service.run(store=store)
    assert remedy in caught.value.remedy
    assert (caught.value.retryable, caught.value.request_id[:4]) == (False, "req_")
    assert (len(simulator.requests), store.record.sends, store.record.in_doubt) == (1, 0, False)


def test_an_unreachable_service_fails_in_about_a_minute(service, connect, clock, store):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        service.client = connect(service.name, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ConnectionFailed, match="127.0.0.1") as caught:  # noqa: RUF043
            service.run(store=store)
    assert (caught.value.code, caught.value.retryable) == ("unreachable", True)
    assert 25 < sum(clock.pauses) <= 60
    assert all(0.5 * 1.5**n <= pause <= 0.625 * 1.5**n for n, pause in enumerate(clock.pauses))
    service.client = connect(service.name)
    assert service.run(store=store).attempts == 1
