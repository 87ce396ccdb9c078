"""Signatures show every option, and the schemas alone have the defaults and the checks."""

import inspect
import re

import pytest

from brime_common import AsyncBrainstormerClient, AsyncBrimeClient, BrainstormerClient, BrimeClient
from brime_common.batch.options import BatchOptions
from brime_common.engine.options import WaitOptions
from brime_common.services.brainstormer.build import BuildRequest
from brime_common.services.brime.requests import ExtractRequest, ResearchRequest, SearchRequest

RESEARCH, BUILD = set(ResearchRequest.__annotations__), set(BuildRequest.__annotations__)
BATCH = set(BatchOptions.__annotations__) | {"questions", "result_path", "on_progress", "on_notice"}
METHODS = {
    BrimeClient.research_batch: RESEARCH - {"query"} | BATCH,
    BrimeClient.research: RESEARCH | {"extractor", "on_event", "store"},
    BrimeClient.submit: RESEARCH - {"fields"} | {"store"},
    BrimeClient.wait: {"job_id", "on_event"},
    BrimeClient.stream: {"job_id", "last_event_id"},
    BrimeClient.search: set(SearchRequest.__annotations__),
    BrimeClient.extract: set(ExtractRequest.__annotations__),
    BrainstormerClient.build: BUILD | {"on_event", "store"},
    BrainstormerClient.submit: BUILD | {"store"},
    BrainstormerClient.wait: {"build_id", "on_event"},
    BrainstormerClient.stream: {"build_id", "last_event_id"},
}


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__qualname__)
def test_a_signature_agrees_with_its_schemas(method):
    _, *parameters, unknown = inspect.signature(method).parameters.values()
    waiting = set(WaitOptions.__annotations__)
    if method is BrimeClient.research_batch:
        waiting.remove("idempotency_key")  # each question has its own
    assert {each.name for each in parameters} == METHODS[method] | waiting
    assert unknown.kind is unknown.VAR_KEYWORD
    for each in parameters:
        assert each.annotation is not each.empty
        assert each.default is (None if each.kind is each.KEYWORD_ONLY else each.empty)
        assert re.search(rf"\b{each.name}[:,]", method.__doc__), each.name


@pytest.mark.parametrize(
    ("blocking", "asynchronous"),
    [(BrimeClient, AsyncBrimeClient), (BrainstormerClient, AsyncBrainstormerClient)],
)
def test_both_clients_have_the_same_documented_calls(blocking, asynchronous):
    calls = {name: value for name, value in vars(asynchronous).items() if inspect.isfunction(value)}
    assert len(calls) > 5
    for name, method in calls.items():
        assert inspect.signature(getattr(blocking, name)) == inspect.signature(method)
        assert method.__doc__
