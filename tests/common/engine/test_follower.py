import pytest

from brime_common import ConnectionFailed, JobFailed, RequestRefused, WaitTimeout
from brime_common.testing import Fault, Plan

MODES = ["auto", "poll", "stream"]


@pytest.fixture
def ends_at_pause(simulator, clock):
    """Jobs run until the client has paused so often."""

    def arrange(count):
        simulator.configure(duration=3600)
        clock.on_pause = lambda: len(clock.pauses) == count and simulator.finish()

    return arrange


@pytest.fixture
def answered(service, simulator):
    """Runs a job, checks its result and its one charge, and returns its events."""

    def run(**options):
        events = []
        result = service.run(on_event=events.append, **options)
        [charge] = simulator.charges
        assert service.product(result) == charge.answer is not None
        assert events[-1].percent == 100
        assert len({event.model_dump_json() for event in events}) == len(events)
        percents = [event.percent for event in events if event.percent is not None]
        assert percents == sorted(percents)
        return events

    return run


def test_a_job_takes_two_requests_and_no_pause(service, answered, simulator, clock):
    answered()
    assert simulator.request_counts == {service.submit_route: 1, service.stream_route: 1}
    assert clock.pauses == []


@pytest.mark.parametrize(
    ("options", "pauses"),
    [
        ({}, [5, 7.5, 11.25, 16.875, 25.3125, 30, 30]),
        ({"poll_interval": 2, "max_poll_interval": 4}, [2, 3, 4, 4]),
        ({"max_poll_interval": 1}, [1, 1]),
        ({"poll_interval": 60}, [60, 60]),
    ],
)
def test_the_poll_schedule(service, answered, simulator, clock, ends_at_pause, options, pauses):
    ends_at_pause(len(pauses))
    answered(follow="poll", **options)
    assert clock.pauses == pauses
    assert simulator.request_counts[service.status_route] == len(pauses) + 1


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_other_bytes_for_the_same_events(service, simulator, line_end):
    job_id = service.submit()
    service.client.wait(job_id)
    odd = {"line_end": line_end, "bom": True, "comments": True, "multiline": True, "chunk_size": 7}
    simulator.fault(
        Fault(service.stream_route, "replay_all"), Fault(service.stream_route, "replay_all", **odd)
    )
    plain = list(service.client.stream(job_id))
    assert list(service.client.stream(job_id)) == plain
    assert len(plain) > 5
    assert not simulator.request_counts[service.status_route]


@pytest.mark.parametrize("mid_frame", [False, True])
@pytest.mark.parametrize("kind", ["cut", "close"])
@pytest.mark.parametrize("follow", ["auto", "stream"])
def test_a_broken_stream_resumes_at_once_from_the_last_whole_id(
    brime, simulator, clock, kind, mid_frame, follow
):
    simulator.fault(Fault("stream", kind, times=2, after=3, mid_frame=mid_frame))
    events = []
    brime.research("Why?", depth="deep", follow=follow, on_event=events.append)
    assert [event.id for event in events] == [str(number) for number in range(1, 15)]
    assert [request.headers.get("last-event-id") for request in simulator.requests[1:]] == [None, "3", "6"]
    assert (len(simulator.charges), clock.pauses) == (1, [])


@pytest.mark.parametrize("kind", ["cut", "close"])
def test_a_replay_gives_no_event_twice(service, answered, simulator, kind):
    route = service.stream_route
    simulator.configure(duration=0.1)
    simulator.fault(Fault(route, kind, after=2, mid_frame=True), Fault(route, "replay_all"))
    answered()


@pytest.mark.parametrize("kind", ["silent", "heartbeat"])
def test_a_silent_stream_ends_through_the_status(service, simulator, clock, kind):
    job_id = service.submit()
    simulator.finish()
    simulator.fault(Fault(service.stream_route, kind))
    clock.run_out(lambda: simulator.request_counts[service.stream_route])
    assert service.product(service.client.wait(job_id)) == simulator.charges[0].answer
    assert (simulator.request_counts[service.status_route], clock.pauses) == (1, [])


@pytest.mark.parametrize(
    ("kind", "status"), [("error", 502), ("error", 404), ("error", 403), ("html", 200), ("close", None)]
)
def test_a_stream_that_never_works_ends_through_the_status(
    service, answered, simulator, clock, ends_at_pause, kind, status
):
    ends_at_pause(6)
    simulator.fault(Fault(service.stream_route, kind, times=None, status=status))
    answered()
    assert len(clock.pauses) == 6
    assert clock.pauses[0] >= 0.5
    assert clock.pauses[-1] >= 11.25


def test_a_streams_retry_after_does_not_hold_up_the_status(brime, simulator, clock, ends_at_pause):
    ends_at_pause(2)
    simulator.fault(Fault("stream", "error", status=503, retry_after=5000))
    assert brime.research("Why?", depth="deep").answer
    assert sum(clock.pauses) < 30
    assert [request.route for request in simulator.requests[1:5]] == ["stream", "status", "status", "status"]


@pytest.mark.parametrize("follow", ["poll", "stream"])
def test_retry_after_on_a_read(service, answered, simulator, clock, follow):
    route = service.status_route if follow == "poll" else service.stream_route
    simulator.fault(Fault(route, "error", status=429, retry_after=100))
    answered(follow=follow)
    assert 90 < clock.pauses[0] <= 100  # less the real time since the reply


def test_a_server_that_greets_and_hangs_up_is_not_hammered(brime, simulator, clock):
    simulator.fault(*(Fault("stream", "raw", body=f"event: ping\ndata: {n}\n\n") for n in range(1000)))
    assert brime.research("Why?", depth="deep").answer
    assert simulator.request_counts["stream"] < 200


@pytest.mark.parametrize("follow", ["auto", "stream"])
@pytest.mark.parametrize("data", ["{}", "{", '{"answer": "", "status": "ready"}'])
def test_an_unreadable_end_is_fetched_from_the_status(service, answered, simulator, data, follow):
    simulator.plan(Plan(terminal_data=data))
    answered(follow=follow)
    assert simulator.request_counts[service.status_route] == 1


def test_an_unreadable_failure_is_fetched_from_the_status(service, simulator):
    simulator.plan(Plan(outcome="insufficient_credits", terminal_data="{}"))
    with pytest.raises(JobFailed, match="insufficient_credits"):
        service.run()


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_the_result_is_the_same_with_and_without_a_listener(brime, simulator, depth):
    simulator.configure(default_plan=Plan(extra_events=True, done_marker=True, bare_status=True))
    heard, unheard = (brime.research("Why?", depth=depth, on_event=on_event) for on_event in (id, None))
    ids = {"job_id", "request_id"}
    assert heard.model_dump(exclude=ids) == unheard.model_dump(exclude=ids)
    assert heard.sources


@pytest.mark.parametrize(
    "body", ["event: done\ndata: {}\n\n", "data: [DONE]\n\n", "event: status\ndata: [DONE]\n\n"]
)
def test_a_false_end_does_not_end_the_wait(service, answered, simulator, ends_at_pause, body):
    ends_at_pause(1)
    simulator.fault(Fault(service.stream_route, "raw", body=body))
    answered(follow="stream")


@pytest.mark.parametrize("chunk_size", [None, 5])
def test_nothing_follows_the_terminal_event(brime, simulator, chunk_size):
    body = 'event: complete\ndata: {"answer": "Yes"}\n\nevent: error\ndata: {"code": "x"}\n\ndata: [DONE]\n\n'
    simulator.fault(Fault("stream", "raw", body=body, chunk_size=chunk_size))
    assert [event.event for event in brime.stream("rsh_1")] == ["complete"]


def test_a_terminal_event_is_not_dropped_for_a_repeated_id(brime, simulator):
    body = 'id: 1\nevent: status\ndata: a\n\nid: 1\nevent: complete\ndata: {"answer": "Yes"}\n\n'
    simulator.fault(Fault("stream", "raw", body=body))
    assert brime.wait("rsh_1").answer == "Yes"


@pytest.mark.parametrize("follow", MODES)
def test_unknown_events_fields_and_phases(answered, simulator, follow):
    simulator.plan(Plan(extra_events=True, done_marker=True))
    answered(follow=follow)


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "error", "status": 503},
        {"kind": "error", "status": 429},
        {"kind": "error", "status": 408},
        {"kind": "error", "status": 504, "code": "timeout"},
        {"kind": "html"},
        {"kind": "html", "status": 404},
        {"kind": "html", "status": 403},
        {"kind": "raw", "body": "[]"},
        {"kind": "cut"},
        {"kind": "lose_reply"},
    ],
    ids=str,
)
def test_trouble_while_polling(service, answered, simulator, fault):
    simulator.fault(Fault(service.status_route, times=3, **fault))
    answered(follow="poll")


@pytest.mark.parametrize("follow", MODES)
def test_an_unknown_id(service, clock, follow):
    with pytest.raises(RequestRefused) as caught:
        service.client.wait("nothing", follow=follow)
    assert (caught.value.code, caught.value.job_id, clock.pauses) == ("not_found", "nothing", [])


def test_a_revoked_key_ends_a_wait_in_one_request(service, connect, simulator):
    with pytest.raises(RequestRefused, match="unauthorized"):
        connect(service.name, "revoked").wait("any")
    assert len(simulator.requests) == 1


def test_a_gateways_404_is_not_an_unknown_job(brime, simulator, store):
    simulator.fault(Fault("status", "raw", status=404, body="{}"))
    with pytest.raises(ConnectionFailed):
        brime.research("Why?", depth="deep", follow="poll", store=store)
    assert brime.research("Why?", depth="deep", store=store).job_id == simulator.charges[0].job_id


@pytest.mark.parametrize("follow", MODES)
def test_the_deadline_names_the_job_and_the_trouble(service, simulator, clock, follow):
    for route in (service.status_route, service.stream_route):
        simulator.fault(Fault(route, "error", times=None, message="Overloaded"))
    with pytest.raises(WaitTimeout, match="Overloaded") as caught:
        service.run(follow=follow, wait_timeout=60)
    [charge] = simulator.charges
    assert (caught.value.job_id, caught.value.retryable) == (charge.job_id, True)
    assert sum(clock.pauses) <= 60
    assert len(simulator.requests) < 30


def test_a_retry_after_past_the_deadline(service, simulator, clock):
    simulator.fault(Fault(service.status_route, "error", status=429, retry_after=5000))
    with pytest.raises(WaitTimeout) as caught:
        service.run(follow="poll")
    assert caught.value.retry_after == 5000
    assert sum(clock.pauses) <= 900
    assert len(simulator.requests) == 2


def test_a_last_look_at_the_deadline(service, simulator, clock):
    job_id = service.submit()
    simulator.finish()
    simulator.fault(Fault(service.stream_route, "silent"))
    clock.run_out(lambda: simulator.request_counts[service.stream_route])
    result = service.client.wait(job_id, follow="stream", wait_timeout=20)
    assert service.product(result) == simulator.charges[0].answer


def test_an_event_is_passed_on_while_the_job_runs(service, simulator):
    simulator.configure(duration=3600)
    assert service.product(service.run(on_event=lambda _: simulator.finish())) == simulator.charges[0].answer
