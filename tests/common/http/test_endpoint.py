import ssl
from traceback import TracebackException

import pytest
import trustme

from brime_common import BrimeClient, InvalidInput, JobError
from brime_common.http.endpoint import Endpoint, normalise_base_url
from brime_common.testing import Fault, Simulator

KEY = "sk-brime-secret/0123456789"


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("example.test", "https://example.test"),
        (" Example.test:8443/v1/\n", "https://example.test:8443"),
        ("http://[::1]:80/gate way/v1", "http://[::1]:80/gate%20way"),
        ("bücher.test", "https://xn--bcher-kva.test"),
    ],
)
def test_base_urls(given, meant):
    assert normalise_base_url(given) == meant


@pytest.mark.parametrize(
    "url",
    [
        "ftp://a.test",
        "https://",
        "a.test:port",
        "a b.test",
        "https://u:secret@a.test",
        "a.test?secret",
        "[x",
        "a..test",
        "a.test/\ud800",
    ],
)
def test_a_bad_base_url_is_named_and_not_repeated(url):
    with pytest.raises(InvalidInput, match="base_url") as caught:
        normalise_base_url(url)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("key", ["", " \n", "sk-brime-a b", "sk-brime-a\r\nX: y", "sk-brime-…", 7])
def test_a_bad_key_is_named_and_not_repeated(connect, key):
    with pytest.raises(InvalidInput, match="api_key") as caught:
        connect(api_key=key)
    assert "sk-brime" not in str(caught.value)


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/"])
def test_a_pasted_key_and_base_url_work(service, connect, simulator, ending):
    service.client = connect(service.name, service.key + "\n", simulator.url + ending)
    assert service.product(service.run()) == simulator.charges[0].answer


def test_accounts_differ_by_key_and_by_address():
    pairs = [("one", "a.test"), ("two", "a.test"), ("one", "b.test"), ("one\n", "https://a.test/")]
    assert len({Endpoint(*pair).account for pair in pairs}) == 3


@pytest.mark.parametrize("quoted", ['"{}"', "'{}'", " “{}”\n"])
def test_a_key_pasted_in_quotes_works(connect, simulator, quoted):
    connect(api_key=quoted.format(KEY)).check()
    assert simulator.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("fault", [{"kind": "lose_reply"}, {"kind": "error", "status": 401}, {"kind": "cut"}])
def test_a_traceback_with_locals_does_not_show_the_key(connect, simulator, fault):
    simulator.fault(Fault("research", **fault))
    with pytest.raises(JobError) as failed:
        connect(api_key=KEY).research("Why?", max_attempts=1)
    with pytest.raises(InvalidInput) as refused:
        BrimeClient(KEY, "ftp://a.test")
    for error in (failed.value, refused.value):
        shown = "".join(TracebackException.from_exception(error, capture_locals=True).format())
        assert "self = " in shown
        assert KEY not in shown


@pytest.mark.parametrize(
    "echo", [KEY.replace("/", "\\/"), KEY.replace("-", "\\u002D").replace("s", "\\u0073")]
)
def test_a_key_that_is_echoed_with_json_escapes_is_masked(connect, simulator, echo):
    simulator.fault(Fault("research", "raw", body=f'{{"answer": "Your key is {echo}."}}'))
    assert connect(api_key=KEY).research("Why?").answer == "Your key is ***."


def test_ssl_cert_file_is_honoured(connect, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with Simulator(ssl_context=context, duration=0) as secure:
        assert connect(base_url=secure.url).research("Why?").answer
