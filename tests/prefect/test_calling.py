"""Every task, in every way that Prefect lets one be called."""

import asyncio
import inspect
import re
import subprocess
import sys
from typing import get_type_hints

import cloudpickle
import pytest
from prefect import Task, flow
from prefect.context import FlowRunContext

import brime_prefect
from brime_common import BuildResult, InvalidInput, ResearchResult
from brime_common.adapter import BatchOptions, ExtractOptions, ResearchOptions, SearchOptions, WaitOptions
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, Plan, truth
from brime_prefect import (
    BrainstormerCredentials,
    BrimeCredentials,
    abuild_agent,
    aextract,
    aresearch,
    aresearch_batch,
    asearch,
    asubmit_research,
    await_for_build,
    await_for_research,
    build_agent,
    extract,
    research,
    research_batch,
    search,
    submit_research,
    wait_for_build,
    wait_for_research,
)

CHANNEL = "https://www.youtube.com/@example"
NAMES = [
    *("research", "submit_research", "wait_for_research", "search", "extract", "research_batch"),
    *("build_agent", "wait_for_build"),
]


def assert_answered(sim, results, questions):
    answers = {charge.query: charge.answer for charge in sim.charges}
    assert [type(result) for result in results] == [ResearchResult] * len(questions)
    assert [result.answer for result in results] == [answers[question] for question in questions]
    assert len(sim.charges) == len(questions)


@pytest.mark.parametrize("name", NAMES)
def test_twins_are_tasks_with_the_same_signature(name):
    sync, twin = getattr(brime_prefect, name), getattr(brime_prefect, f"a{name}")
    assert isinstance(sync, Task)
    assert (sync.name, sync.isasync, twin.name, twin.isasync) == (name, False, f"a{name}", True)
    assert inspect.signature(sync.fn) == inspect.signature(twin.fn)
    assert {"credentials", "report"} < set(inspect.signature(sync.fn).parameters)
    assert cloudpickle.loads(cloudpickle.dumps(twin)).description == sync.description != ""


@pytest.mark.parametrize(
    ("task", "own", "schemas"),
    [
        (research, {"query", "reuse_for", "fields", "extractor"}, [ResearchOptions]),
        (submit_research, {"query"}, [ResearchOptions]),
        (wait_for_research, {"job_id"}, []),
        (search, {"query"}, [SearchOptions]),
        (extract, {"urls"}, [ExtractOptions]),
        (research_batch, {"questions", "result_path"}, [ResearchOptions, BatchOptions]),
        (build_agent, {"url", "turnstile_token"}, []),
        (wait_for_build, {"build_id"}, []),
    ],
    ids=NAMES,
)
def test_a_task_lists_types_and_explains_exactly_the_options_of_the_cores_schemas(task, own, schemas):
    options = {name for schema in (*schemas, WaitOptions) for name in schema.__annotations__}
    options -= {"idempotency_key"} if task is research_batch else set()
    parameters = inspect.signature(task).parameters
    assert parameters.keys() == own | options | {"credentials", "report", "unknown"}
    assert {parameters[name].default for name in options} == {None}
    assert parameters.keys() <= get_type_hints(task.fn).keys()
    explained = task.description.partition("Args:")[2]
    assert [name for name in parameters if not re.search(rf"\b{name}[,:]", explained)] == ["unknown"]


@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_from_a_sync_flow(sim, depth):
    @flow
    def ask():
        return [
            research("direct", depth=depth),
            research.submit("submitted", depth=depth).result(),
            *research.map(["first", "second"], depth=depth).result(),
            research.with_options(retries=1, name="mine")("configured", depth=depth),
            aresearch.submit("async submitted", depth=depth).result(),
        ]

    assert_answered(sim, ask(), ["direct", "submitted", "first", "second", "configured", "async submitted"])


async def test_from_an_async_flow(sim):
    @flow
    async def ask():
        return [
            *await asyncio.gather(aresearch("one"), aresearch.with_options(retries=1)("two", depth="deep")),
            aresearch.submit("submitted").result(),
            *aresearch.map(["first", "second"]).result(),
            research("sync"),
        ]

    assert_answered(sim, await ask(), ["one", "two", "submitted", "first", "second", "sync"])


def test_outside_any_flow(sim):
    assert_answered(
        sim, [research("as a task"), research.fn("as a function")], ["as a task", "as a function"]
    )


def test_the_other_sync_tasks(sim, tmp_path):
    @flow
    def pipeline():
        found = search("batteries", max_results=2)
        pages = extract([source.url for source in found.results])
        job = submit_research.submit("later")
        agent = build_agent(CHANNEL)
        return found, pages, wait_for_research(job), agent, wait_for_build(agent.build_id)

    found, pages, answer, agent, again = pipeline()
    assert [page.url for page in pages.results] == [source.url for source in found.results] != []
    assert answer.answer == next(charge.answer for charge in sim.charges if charge.query == "later")
    assert isinstance(agent, BuildResult)
    assert again.agent_slug == agent.agent_slug
    assert sorted(charge.kind for charge in sim.charges) == ["build", "deep", "extract", "search"]


async def test_the_other_async_tasks(sim, tmp_path):
    @flow
    async def pipeline():
        assert (await asearch("batteries")).results
        assert len((await aextract([f"https://example.com/{n}" for n in range(11)])).results) == 11
        job = await asubmit_research("later")
        assert (await await_for_research(job.job_id)).job_id == job.job_id
        agent = await abuild_agent(CHANNEL)
        assert (await await_for_build(agent.build_id)).agent_slug == agent.agent_slug
        assert (await aresearch_batch(["listed"], tmp_path)).answered == 1

    await pipeline()
    assert [charge.kind for charge in sim.charges] == [
        "search",
        "extract",
        "extract",
        "deep",
        "build",
        "inline",
    ]


def test_a_submit_that_is_answered_at_once_can_still_be_waited_for(sim):
    sim.plan(Plan(reply="json"))
    assert_answered(sim, [flow(lambda: wait_for_research(submit_research("quick")))()], ["quick"])


def test_map_takes_a_block_and_fields_as_one_value_each(sim):
    credentials = BrimeCredentials(api_key="sk-brime-mapped-account", base_url=sim.url)
    configured = research.with_options(retries=1)
    whole = {"credentials": credentials, "fields": {"ceo": "text", "founded": "date"}}
    results = flow(lambda: configured.map(["one", "two"], **whole).result())()
    for question, result in zip(["one", "two"], results, strict=True):
        assert result.fields == truth(question, 0, whole["fields"]).stated
    assert {request.headers["authorization"] for request in sim.requests} == {
        "Bearer sk-brime-mapped-account"
    }


def test_runs_are_named_after_their_subject_as_plain_text(sim, api):
    @flow
    def ask():
        research("Is {x} <b>50%</b> of\nA/B & C?")
        research("long " * 100)
        build_agent(CHANNEL)
        research_batch([""], "sftp://me:secret@127.0.0.1:1/answers", return_state=True)

    run_id = ask(return_state=True).state_details.flow_run_id
    names = {run["name"] for run in api.task_runs(run_id, 4)}
    assert names == {
        "Is {x} <b>50%</b> of A/B & C?",
        "long " * 15 + "long…",
        CHANNEL,
        "Batch into sftp://127.0.0.1:1/answers",
    }


def test_bad_input_is_named_before_anything_is_sent_and_is_not_retried(sim, api, tmp_path):
    other_service = BrainstormerCredentials(api_key=BRAINSTORMER_KEY, base_url=sim.url)
    cases = [
        ("query", research, [" "], {}),
        ("query", research, [None], {}),
        ("dept", research, ["q"], {"dept": "deep"}),
        ("poll_interval", research, ["q"], {"poll_interval": -1}),
        ("reuse_for", research, ["q"], {"reuse_for": "a while"}),
        ("report", research, ["q"], {"report": "perhaps"}),
        ("credentials", research, ["q"], {"credentials": BRIME_KEY}),
        ("credentials", research, ["q"], {"credentials": other_service}),
        ("fields", research, ["q"], {"fields": {"ceo": "person"}}),
        ("extractor", research, ["q"], {"extractor": print}),
        ("dept", wait_for_build, ["bld_1"], {"dept": "deep"}),
        ("owner", research_batch, [["q"], tmp_path], {"owner": "me"}),
        ("depth", submit_research, ["q"], {"depth": "basic"}),
        ("job_id", wait_for_research, [None], {}),
        ("urls", extract, [["ftp://example.com"]], {}),
        ("url", build_agent, ["not a channel"], {}),
        ("questions", research_batch, ["one string", tmp_path], {}),
        ("max_credits", research_batch, [["one", "two"], tmp_path], {"max_credits": 6}),
    ]

    @flow
    def ask():
        for field, task, arguments, keywords in cases:
            with pytest.raises(InvalidInput, match=f"^{field}") as refusal:
                task.with_options(retries=2)(*arguments, **keywords)
            assert BRIME_KEY not in str(refusal.value)

    state = ask(return_state=True)
    state.result()
    assert sim.requests == []
    assert {run["run_count"] for run in api.task_runs(state.state_details.flow_run_id, len(cases))} == {1}


@pytest.mark.parametrize("name", ["_token", "_cancel_events"])
def test_a_prefect_that_lacks_a_private_name_which_we_read_gets_a_loud_warning(sim, caplog, name):
    @flow
    def ask():
        context = FlowRunContext.get()
        private = context.__pydantic_private__ if name == "_token" else vars(context.task_runner)
        research.fn("with it")
        assert "MAY PAY" not in caplog.text
        value = private.pop(name)
        try:
            return research.fn("without it")
        finally:
            private[name] = value

    assert ask().answer
    assert "MAY PAY" in caplog.text


def test_importing_without_prefect_says_what_to_install():
    script = "import sys; sys.modules['prefect'] = None; import brime_prefect"
    failure = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install "brime-pipelines[prefect]"' in failure.stderr
