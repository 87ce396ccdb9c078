import json
import re

import pytest

from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, Fault, Plan
from brime_common.testing.server import content

INLINE_STREAM = {"query": "why?", "stream": True}


def test_a_key_buys_deep_research_once_for_each_account(api, simulator):
    first, again, other = api.deep(), api.deep(), api.deep(key="sk-brime-other")
    assert first.json()["job_id"] == again.json()["job_id"] != other.json()["job_id"]
    assert len({charge.account for charge in simulator.charges}) == len(simulator.charges) == 2
    assert BRIME_KEY not in repr(simulator.charges)
    assert api.send(other.json()["status_url"]).status_code == 404


@pytest.mark.parametrize(("dedupe", "first_id", "charges"), [(False, "1", 2), (True, "4", 1)])
def test_an_inline_resend(api, simulator, dedupe, first_id, charges):
    simulator.configure(dedupe_inline=dedupe)
    simulator.fault(Fault("research", "close", after=3))
    assert len(api.frames("/v1/research", INLINE_STREAM, idempotency_key="one")) == 3
    frames = api.frames("/v1/research", INLINE_STREAM, idempotency_key="one", after="3")
    assert (frames[0].id, frames[-1].event, len(simulator.charges)) == (first_id, "done", charges)
    assert simulator.charges[0].outcome == "complete"


def test_only_the_last_200_events_are_replayed(api, simulator):
    simulator.plan(Plan(rounds=100))
    assert len(api.frames("/v1/research", INLINE_STREAM)) == 403
    simulator.plan(Plan(rounds=100))
    stream_url = api.deep().json()["stream_url"]
    api.frames(stream_url)
    assert [int(frame.id) for frame in api.frames(stream_url, after="5")] == list(range(203, 403))
    assert [frame.id for frame in api.frames(stream_url, after="400")] == ["401", "402"]


@pytest.mark.parametrize(
    ("reply", "status", "content_type", "kind"),
    [
        ("job", 202, "application/json", "deep"),
        ("json", 200, "application/json", "inline"),
        ("stream", 200, "text/event-stream", "inline"),
    ],
)
@pytest.mark.parametrize("depth", ["basic", "deep"])
def test_any_request_can_get_any_reply(api, simulator, depth, reply, status, content_type, kind):
    simulator.plan(Plan(reply=reply))
    response = api.send("/v1/research", {"query": "why?", "depth": depth}, idempotency_key="one")
    assert (response.status_code, response.headers["content-type"]) == (status, content_type)
    assert simulator.charges[0].kind == kind


def test_plans_go_in_order_to_the_jobs_that_match(api, simulator):
    simulator.configure(default_plan=Plan(answer="default"))
    simulator.plan(Plan(answer="first"), Plan(answer="second"), match="cats")
    queries = ["dogs", "cats", "more cats", "cats"]
    answers = [api.send("/v1/research", {"query": query}).json()["answer"] for query in queries]
    assert answers == ["default", "first", "second", "default"]


def test_awkward_text_is_escaped_only_where_it_must_be(api, simulator):
    answer = "für 東京 🙂\u2028\x85 \x00 \ud800"
    simulator.plan(Plan(answer=answer))
    body = api.send("/v1/research", {"query": "why?"}).content
    assert "für 東京 🙂\u2028\x85 \\u0000 \\ud800".encode() in body
    assert json.loads(body)["answer"] == answer


def test_a_large_answer_has_its_size_and_stays_out_of_the_ledger(api, simulator):
    simulator.plan(Plan(answer_bytes=3_000_000))
    assert len(api.send("/v1/research", {"query": "東京?"}).json()["answer"].encode()) == 3_000_000
    assert simulator.charges[0].answer is None


def test_the_vendors_oddities(api, simulator):
    sample = '{\n  "answer": "..."\n}'
    simulator.plan(Plan(terminal_data=sample, done_marker=True, bare_status=True, extra_events=True))
    job = api.deep().json()
    text = api.send(job["stream_url"]).content.decode()
    assert "data: Round 1" in text
    assert "event: reflection" in text
    assert text.endswith(f"data: {sample}\n\ndata: [DONE]\n\n")
    assert api.send(job["status_url"]).json()["answer"].startswith("[Simulated]")

    simulator.plan(Plan(omit_final=True), Plan(credits_field="credits"))
    assert [frame.event for frame in api.frames("/v1/research", INLINE_STREAM)[-2:]] == ["sources", "done"]
    assert api.frames(api.deep(idempotency_key="two").json()["stream_url"])[-1].data["credits"] == 5


@pytest.mark.parametrize(
    ("path", "body", "key", "status"),
    [
        ("/v1/research", {"query": "why?"}, BRAINSTORMER_KEY, 401),
        ("/v1/agents", None, BRIME_KEY, 401),
        ("/v1/research", {"query": " "}, None, 400),
        ("/v1/research", {"query": "why?", "depth": "deep"}, None, 400),
        ("/v1/research", {"query": "why?", "max_rounds": "2"}, None, 400),
        ("/v1/research", {"query": "why?", "colour": "red"}, None, 400),
        ("/v1/research", ["why?"], None, 400),
        ("/v1/search", {"query": "why?", "max_results": 21}, None, 400),
        ("/v1/extract", {"urls": ["https://example.com"]}, None, 400),
        ("/v1/agents/from-url", {}, None, 400),
        ("/v1/v1/research", {"query": "why?"}, None, 404),
    ],
)
def test_bad_requests_are_refused_free_of_charge(api, simulator, path, body, key, status):
    response = api.send(path, body, key=key)
    assert response.status_code == status
    assert isinstance(response.json()["error"], str if "agents" in path else dict)
    assert simulator.charges == []
    assert [(request.path, request.body) for request in simulator.requests] == [(path, body)]


@pytest.mark.parametrize("stream", [False, True])
def test_without_job_ids_deep_research_is_inline_and_a_resend_is_charged(api, simulator, stream):
    simulator.configure(job_ids=False)
    body = {"query": "why?", "depth": "deep", "stream": stream}
    replies = [api.send("/v1/research", body, idempotency_key="one") for _ in range(2)]
    assert [(reply.status_code, "[Simulated]" in reply.text) for reply in replies] == [(200, True)] * 2
    assert [(charge.kind, charge.job_id) for charge in simulator.charges] == [("inline", None)] * 2


def test_jobs_above_max_running_are_refused_free_of_charge(api, simulator):
    simulator.configure(max_running=2, duration=600)
    assert [api.deep(key, key).status_code for key in "abca"] == [202, 202, 429, 202]
    assert api.send("/v1/research", {"query": "inline"}).json()["error"]["code"] == "rate_limited"
    assert len(simulator.charges) == 2
    assert api.deep(key="sk-brime-other").status_code == 202
    simulator.finish("a")
    assert api.deep("c", "c").status_code == 202


def test_a_charged_job_never_ends_in_429(api, simulator):
    simulator.plan(Plan(outcome="rate_limited"))
    reply = api.send("/v1/research", {"query": "why?"})
    assert (reply.status_code, reply.json()["error"]["code"]) == (502, "rate_limited")


def test_credits_run_out(api, simulator):
    simulator.configure(credits=10)
    assert [api.deep(idempotency_key=key).status_code for key in "abca"] == [202, 202, 402, 202]
    assert api.frames(api.build()["streamUrl"])[-1].event == "done"  # another account
    simulator.configure(credits=0)
    assert api.frames(api.build()["streamUrl"])[-1].data["error"]["code"] == "insufficient_credits"


def test_a_build_replays_its_current_state(api, simulator):
    simulator.plan(Plan(warning="thin", rounds=3, extra_events=True))
    build = api.build()
    done = api.frames(build["streamUrl"])[-1]
    assert (done.event, done.data["status"], done.data["warning"]) == ("done", "ready", "thin")
    assert api.frames(build["streamUrl"], after=done.id) == [done]
    assert api.send(f"/v1/agents/builds/{build['buildId']}").json() == done.data
    assert [agent["slug"] for agent in api.send("/v1/agents").json()["bots"]] == [done.data["agentSlug"]]

    simulator.fault(Fault("events", "replay_all"))
    history = api.frames(build["streamUrl"])
    assert [frame.data["progress"] for frame in history] == [0, 5, 20, 35, 65, 80, 81, 87, 93, 99, 100]
    assert len({frame.id for frame in history}) == len(history)

    simulator.configure(snapshot_endpoint=False)
    assert api.send(f"/v1/agents/builds/{build['buildId']}").status_code == 404


@pytest.mark.parametrize(
    ("url", "plan", "code", "retryable"),
    [
        ("https://youtube.com/@private_or_empty", Plan(), "private_or_empty", False),
        ("https://example.com/@example", Plan(), "unsupported_url", False),
        ("https://instagram.com/example", Plan(outcome="scrape_failed"), "scrape_failed", True),
        ("https://instagram.com/example", Plan(outcome="novel", retryable=True), "novel", True),
        ("https://instagram.com/example", Plan(outcome="internal", retryable=None), "internal", "absent"),
    ],
)
def test_failed_builds(api, simulator, url, plan, code, retryable):
    simulator.plan(plan)
    error = api.frames(api.build(url)["streamUrl"])[-1].data["error"]
    assert (error["code"], error.get("retryable", "absent")) == (code, retryable)
    assert [(charge.kind, charge.outcome) for charge in simulator.charges] == [("build", code)]


def test_each_question_changes_in_one_way_overnight(api, simulator):
    def ask(question, day):
        simulator.configure(day=day)
        found = api.send("/v1/search", {"query": question}).json()
        urls = [result["url"] for result in found["results"]]
        return {
            "wording": re.sub(r"\d", "", found["answer"]),
            "figures": re.findall(r"\d+", found["answer"]),
            "sources": [url.partition("?")[0] for url in urls],
            "tracking": [url.partition("?")[2] for url in urls],
        }

    questions = {content.daily_change(question): question for question in map("Topic {}?".format, range(50))}
    assert set(questions) == set(content.CHANGES)
    for change, question in questions.items():
        before, after = ask(question, 0), ask(question, 1)
        assert ([part for part in before if before[part] != after[part]] or ["nothing"]) == [change]
