import json

import pytest

from brime_airflow.hooks import BrainstormerHook, BrimeHook
from brime_common import InvalidInput

KEY = "sk-brime-abc"


def fields(**given):
    return json.dumps({"conn_type": "brime", "password": KEY, **given})


@pytest.mark.parametrize(
    ("connection", "expected"),
    [
        (f"brime://:{KEY}@", "https://api.brime.dev"),
        (f"brime://:{KEY}@brime.example", "https://brime.example"),
        (f"brime://:{KEY}@brime.example:8443/eu/v1", "https://brime.example:8443/eu"),
        (f"brime://http://:{KEY}@127.0.0.1:8080", "http://127.0.0.1:8080"),
        (f"brime://:{KEY}@http%3A%2F%2F127.0.0.1%3A8080%2Feu", "http://127.0.0.1:8080/eu"),
        (f"brime://:{KEY}@127.0.0.1:8080/http", "http://127.0.0.1:8080"),
        (f"brime://:{KEY}@[::1]:8443", "https://[::1]:8443"),
        (f"https://:{KEY}@brime.example/eu", "https://brime.example/eu"),
        (fields(), "https://api.brime.dev"),
        (fields(host=" brime.example/ ", password=f"{KEY}\n"), "https://brime.example"),
        (fields(host="brime.example:8443"), "https://brime.example:8443"),
        (fields(host="brime.example/eu", port=8443), "https://brime.example:8443/eu"),
        (fields(host="https://brime.example:8443/v1/", port=8443), "https://brime.example:8443"),
        (fields(host="127.0.0.1", port=8080, schema="http"), "http://127.0.0.1:8080"),
        (fields(host="https://brime.example", schema="http"), "https://brime.example"),
    ],
)
async def test_worker_and_triggerer_agree_on_the_base_url(monkeypatch, connection, expected):
    monkeypatch.setenv("BRIME_BASE_URL", "https://elsewhere.example")
    monkeypatch.setenv("AIRFLOW_CONN_BRIME_DEFAULT", connection)
    with BrimeHook().get_conn() as blocking:  # making a client sends nothing
        async with await BrimeHook().aget_conn() as asynchronous:
            assert blocking.base_url == asynchronous.base_url == expected
            assert blocking.account == asynchronous.account


@pytest.mark.parametrize(
    ("connection", "cause"),
    [
        (fields(password=None), "password field"),
        (fields(port=8443), "no host"),
        (fields(host="ftp://brime.example"), "base_url"),
        (fields(host=f"brime.example:{KEY}", port=1), "base_url"),
    ],
)
def test_a_bad_connection_is_named(monkeypatch, connection, cause):
    monkeypatch.setenv("BRIME_API_KEY", KEY)
    monkeypatch.setenv("AIRFLOW_CONN_MINE", connection)
    with pytest.raises(InvalidInput, match=f"Connection mine: .*{cause}") as raised:
        BrimeHook("mine").get_conn()
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("hook", [BrimeHook, BrainstormerHook])
def test_testing_a_connection_costs_nothing(sim, monkeypatch, hook):
    found = hook.get_hook(hook.default_conn_name)
    assert type(found) is hook
    assert found.test_connection() == (True, f"{hook.hook_name} accepts the key.")

    monkeypatch.setenv("AIRFLOW_CONN_WRONG", fields(host=sim.url, password="wrong"))
    works, message = hook("wrong").test_connection()
    assert (works, "Check the API key" in message) == (False, True)
    assert sim.charges == []
