from datetime import timedelta

import pytest

from brime_common import BrainstormerClient, BrimeClient, InvalidInput
from brime_common.engine.options import WaitOptions, checked_keywords

BAD_OPTIONS = [
    ("follow", "push"),
    ("poll_interval", -1),
    ("poll_interval", 0),
    ("poll_interval", float("nan")),
    ("max_poll_interval", "soon"),
    ("wait_timeout", float("inf")),
    ("wait_timeout", True),
    ("max_attempts", 0),
    ("max_attempts", 1.5),
    ("max_attempts", True),
    ("accept_partial", "perhaps"),
    ("idempotency_key", "a\nb"),
    ("idempotency_key", "a\n"),
    ("idempotency_key", ""),
    ("on_event", "print"),
    ("pol_interval", 1),
]


def test_a_bad_option_is_named_before_any_request(service, simulator):
    for name, value in BAD_OPTIONS:
        with pytest.raises(InvalidInput, match=name):
            service.run(**{name: value})
        with pytest.raises(InvalidInput, match=name):
            service.client.wait("an_id", **{name: value})
    assert simulator.requests == []


def test_a_bad_id_is_named_before_any_request(service, simulator):
    for bad in ("", " ", "..", "None", None, 7, "a b", "a\0", "\ud800", "x" * 300):
        for call in (service.client.wait, service.client.status, service.client.stream):
            with pytest.raises(InvalidInput, match="build_id" if service.is_build else "job_id"):
                call(bad)
    with pytest.raises(InvalidInput, match="last_event_id"):
        service.client.stream("an_id", last_event_id="1\r\n2")
    assert simulator.requests == []


def test_templated_values_are_read():
    given = {
        "follow": " Poll",
        "max_attempts": "2",
        "wait_timeout": timedelta(minutes=1),
        "poll_interval": None,
    }
    assert checked_keywords(WaitOptions, given) == {
        "follow": "poll",
        "max_attempts": 2,
        "wait_timeout": 60,
        "poll_interval": 5,
        "accept_partial": False,
    }


@pytest.mark.parametrize(
    ("client_type", "variable"),
    [(BrimeClient, "BRIME_API_KEY"), (BrainstormerClient, "BRAINSTORMER_API_KEY")],
)
def test_the_environment(simulated_services, monkeypatch, client_type, variable):
    assert client_type().base_url == simulated_services.url
    monkeypatch.delenv(variable)
    with pytest.raises(InvalidInput, match=variable):
        client_type()
