import pytest

from brime_common import InvalidInput
from brime_common.http.endpoint import Endpoint, normalise_base_url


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
