import json
from collections import namedtuple

import pytest
import requests

from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY

Frame = namedtuple("Frame", "event id data")


class Api:
    """Bare HTTP, so that these tests depend on no client of ours."""

    def __init__(self, simulator):
        self.url = simulator.url

    def send(self, path, body=None, *, key=None, idempotency_key=None, after=None, timeout=30, **options):
        key = key or (BRAINSTORMER_KEY if path.startswith("/v1/agents") else BRIME_KEY)
        headers = {
            "Authorization": f"Bearer {key}",
            "Idempotency-Key": idempotency_key,
            "Last-Event-ID": after,
        }
        method = "GET" if body is None else "POST"
        return requests.request(
            method, self.url + path, json=body, headers=headers, timeout=timeout, **options
        )

    def deep(self, query="why?", idempotency_key="one", **options):
        body = {"query": query, "depth": "deep"}
        return self.send("/v1/research", body, idempotency_key=idempotency_key, **options)

    def build(self, url="https://youtube.com/@example"):
        return self.send("/v1/agents/from-url", {"url": url}).json()

    def frames(self, path, body=None, **options):
        blocks = self.send(path, body, **options).content.decode().split("\n\n")[:-1]
        fields = [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]
        return [Frame(each["event"], each.get("id"), json.loads(each["data"])) for each in fields]


@pytest.fixture
def api_of():
    return Api


@pytest.fixture
def api(simulator):
    return Api(simulator)
