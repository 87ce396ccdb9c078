import codecs
import json

import pytest
import requests

from brime_common.testing import Chaos, Fault, Plan


@pytest.fixture
def finished_stream(api):
    stream_url = api.deep().json()["stream_url"]
    api.send(stream_url)
    return stream_url


def test_faults_apply_in_order_and_before_any_charge(api, simulator):
    simulator.fault(
        Fault("research", "error", times=None, code="unauthorized", match="never asked"),
        Fault("research", "error", times=2, status=429, retry_after=1.0),
        Fault("research", "html"),
        Fault("research", "redirect", location="/elsewhere"),
    )
    replies = [api.deep(allow_redirects=False) for _ in range(4)]
    assert [reply.status_code for reply in replies] == [429, 429, 200, 307]
    assert (replies[0].json()["error"]["code"], replies[0].headers["retry-after"]) == ("rate_limited", "1")
    assert replies[2].headers["content-type"] == "text/html"
    assert replies[3].headers["location"] == "/elsewhere"
    assert simulator.charges == []
    assert api.deep().status_code == 202


def test_a_lost_reply_is_charged(api, simulator):
    simulator.fault(Fault("research", "lose_reply"), Fault("research", "lose_reply", status=504))
    with pytest.raises(requests.ConnectionError):
        api.deep()
    assert api.deep(idempotency_key="two").status_code == 504
    assert api.deep().json()["job_id"] == simulator.charges[0].job_id
    assert len(simulator.charges) == 2


@pytest.mark.parametrize("charged", [False, True])
def test_a_hang(api, simulator, charged):
    simulator.fault(Fault("research", "hang", charged=charged))
    with pytest.raises(requests.Timeout):
        api.deep(timeout=0.3)
    assert len(simulator.charges) == charged


def test_a_cut_is_an_error_and_a_close_is_not(api, simulator, finished_stream):
    simulator.fault(Fault("stream", "cut", after=2), Fault("stream", "close", after=2, mid_frame=True))
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        api.send(finished_stream)
    *whole, fragment = api.send(finished_stream).content.split(b"\n\n")
    assert len(whole) == 2
    assert fragment.startswith(b"event: tool_call")


@pytest.mark.parametrize(("kind", "start"), [("heartbeat", b": hea"), ("endless_line", b"data:")])
def test_streams_without_events(api, simulator, finished_stream, kind, start):
    simulator.fault(Fault("stream", kind))
    with api.send(finished_stream, stream=True) as response:
        assert response.raw.read(5) == start


def test_a_silent_stream(api, simulator, finished_stream):
    simulator.fault(Fault("stream", "silent"))
    with pytest.raises(requests.RequestException, match="timed out"):
        api.send(finished_stream, timeout=0.3)


def test_reframing_keeps_the_events(api, simulator, finished_stream):
    options = {"line_end": "\r", "bom": True, "comments": True, "multiline": True, "chunk_size": 50}
    simulator.fault(Fault("stream", "reframe", **options))
    body = api.send(finished_stream).content
    assert body.startswith(codecs.BOM_UTF8 + b":")
    assert b"\n" not in body
    blocks = [block.split("\r") for block in body.decode().split("\r\r") if "data: " in block]
    data = ["\n".join(line[6:] for line in block if line.startswith("data: ")) for block in blocks]
    assert "\n" in data[0]
    assert [json.loads(each) for each in data] == [frame.data for frame in api.frames(finished_stream)]


def test_a_raw_reply(api, simulator):
    simulator.fault(
        Fault("agents", "raw", body="süß", status=418, headers={"x-a": "b"}, gzip=True, chunk_size=3)
    )
    response = api.send("/v1/agents")
    assert (response.status_code, response.content.decode(), response.headers["x-a"]) == (418, "süß", "b")


def test_chaos_repeats_with_its_seed(api, simulator):
    def outcome(number):
        try:
            return api.send("/v1/research", {"query": f"Topic {number}?"}).status_code
        except requests.RequestException as error:
            return type(error).__name__

    def campaign(seed, order):
        simulator.configure(duration=0, chaos=Chaos(seed=seed, rate=0.5))
        return {number: outcome(number) for number in order}

    first = campaign(1, range(60))
    assert {200, 429, 502} <= set(first.values())
    assert first == campaign(1, reversed(range(60))) != campaign(2, range(60))


def test_mistakes_in_a_script_are_named(simulator):
    with pytest.raises(ValueError, match="route must be one of"):
        Fault("submit", "cut")
    with pytest.raises(ValueError, match="reply must be one of"):
        Plan(reply="inline")
    with pytest.raises(TypeError, match="durration"):
        simulator.configure(durration=1)
