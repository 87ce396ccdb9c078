import json
import logging
import pickle
import traceback

import pytest

from brime_common import ConnectionFailed, JobError, JobFailed
from brime_common.testing import Fault, Plan, Simulator


@pytest.fixture
def elsewhere():
    with Simulator() as other:
        yield other.url
        assert other.requests == []


def test_a_stream_url_on_another_origin_is_ignored(service, simulator, elsewhere):
    simulator.plan(Plan(stream_url=f"{elsewhere}/v1/research/x/stream"))
    assert service.product(service.run()) == simulator.charges[0].answer


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_to_another_origin_is_not_followed(service, simulator, elsewhere, status):
    for route in (service.submit_route, service.stream_route, service.status_route):
        simulator.fault(Fault(route, "redirect", status=status, location=f"{elsewhere}/v1/agents"))
    with pytest.raises(ConnectionFailed, match="redirected"):
        service.run()
    assert service.product(service.run()) == simulator.charges[0].answer


def test_a_redirect_within_the_origin_is_followed(brime, simulator):
    simulator.fault(Fault("search", "redirect", location="/v1/search?moved"))
    assert brime.search("Why?").attempts == len(simulator.charges) == 1


@pytest.mark.parametrize(("headers", "sends"), [({}, 1), ({"Location": "/v1/search"}, 3)])
def test_a_redirect_that_leads_nowhere(brime, simulator, headers, sends):
    simulator.fault(Fault("search", "raw", times=None, status=307, headers=headers))
    with pytest.raises(ConnectionFailed, match="redirected"):
        brime.search("Why?")
    assert len(simulator.requests) == sends


def test_an_id_is_quoted_into_its_path(service, simulator):
    with pytest.raises(JobError):
        service.client.status("../a?b#ü%")
    assert simulator.requests[0].path.endswith("/..%2Fa%3Fb%23%C3%BC%25")


def test_an_echoed_key_shows_nowhere(service, simulator, store, caplog):
    caplog.set_level(logging.DEBUG)
    key, events = service.key, []
    simulator.configure(default_plan=Plan(outcome=service.retryable_code, message=f"Bad {key}"))
    simulator.fault(
        Fault(service.submit_route, "error", status=429, message=key, retry_after=9),
        Fault(service.submit_route, "error", status=400, message=key, headers={"x-request-id": key}),
        Fault(service.stream_route, "raw", body=f"event: status\ndata: {key}\n\n"),
    )
    shown = [repr(service.client)]
    for _ in range(2):
        with pytest.raises(JobError, match=r"\*\*\*") as caught:
            service.run(store=store, on_event=events.append, max_attempts=2)
        shown += [*traceback.format_exception(caught.value), str(pickle.dumps(caught.value))]
    shown += [caplog.text, *store.saved, *(event.model_dump_json() for event in events)]
    assert key not in "".join(shown)


@pytest.mark.parametrize("follow", ["auto", "poll"])
def test_an_error_can_be_stored_in_postgres(service, simulator, follow):
    simulator.plan(Plan(outcome="odd", message="a\0b\ud800c"))
    with pytest.raises(JobFailed, match="a\ufffdb\ufffdc") as caught:
        service.run(follow=follow)
    assert b"\\u0000" not in json.dumps(caught.value.to_dict(), ensure_ascii=False).encode()


def test_check_costs_nothing(service, connect, simulator):
    service.client.check()
    with pytest.raises(JobError, match="unauthorized"):
        connect(service.name, "wrong").check()
    simulator.fault(Fault("agents" if service.is_build else "status", "html"))
    with pytest.raises(ConnectionFailed):
        service.client.check()
    assert simulator.charges == []
