import json

import pytest

from brime_common import BuildEvent, InvalidInput, JobFailed, RequestRefused
from brime_common.testing import Fault, Plan

CHANNEL = "https://youtube.com/@example"
READY = {"buildId": "bld_1", "status": "ready", "progress": 100, "agentSlug": "agent"}
CODES = {
    "unsupported_url": (False, "YouTube or Instagram"),
    "private_or_empty": (False, "public content"),
    "scrape_failed": (True, "Try again"),
    "analysis_failed": (True, "Try again"),
    "indexing_failed": (True, "Try again"),
    "turnstile_failed": (False, "fresh Turnstile token"),
    "rate_limited": (True, "Back off"),
    "plan_limit": (False, "larger plan"),
    "insufficient_credits": (False, "Top up"),
    "internal": (True, "contact Brainstormer"),
    "novel": (False, "Ask Brainstormer"),
}


def stream_of(*states):
    return Fault(
        "events", "raw", body="".join(f"event: progress\ndata: {json.dumps(each)}\n\n" for each in states)
    )


def test_a_build_with_a_warning_is_a_success(brainstormer, simulator, store):
    simulator.plan(Plan(warning="Thin content"))
    agent = brainstormer.build("youtube.com/@example", turnstile_token="t0ken", store=store)
    [charge] = simulator.charges
    assert (agent.agent_slug, agent.build_id, agent.warning) == (charge.answer, charge.job_id, "Thin content")
    assert (len(agent.starter_questions), agent.platform) == (2, "youtube")
    assert simulator.requests[0].body == {"url": CHANNEL, "turnstileToken": "t0ken"}
    assert "t0ken" not in "".join(store.saved)


@pytest.mark.parametrize("code", CODES)
def test_each_error_code(brainstormer, simulator, code):
    retryable, remedy = CODES[code]
    for flag, follow in [("auto", "auto"), (None, "poll"), (not retryable, "stream")]:
        simulator.reset()
        simulator.configure(default_plan=Plan(outcome=code, retryable=flag, duration=0))
        with pytest.raises(JobFailed, match=remedy) as caught:
            brainstormer.build(CHANNEL, follow=follow, max_attempts=2)
        expected = flag if isinstance(flag, bool) else retryable
        assert (caught.value.code, caught.value.retryable) == (code, expected)
        assert simulator.request_counts["build"] == 1 + expected


def test_a_turnstile_refusal(brainstormer, simulator):
    simulator.fault(Fault("build", "error", code="turnstile_failed"))
    with pytest.raises(RequestRefused, match="fresh Turnstile token"):
        brainstormer.build(CHANNEL)
    assert len(simulator.requests) == 1


def test_a_bad_url_is_named_before_any_request(brainstormer, simulator):
    for url in ("", "@example", "ftp://youtube.com/a", "https://", None):
        with pytest.raises(InvalidInput, match="url"):
            brainstormer.build(url)
    assert simulator.requests == []


@pytest.mark.parametrize("follow", ["auto", "poll", "stream"])
def test_a_server_that_has_only_the_stream(brainstormer, simulator, follow):
    simulator.configure(snapshot_endpoint=False, duration=3600)
    job = brainstormer.submit(CHANNEL)
    assert brainstormer.status(job.build_id).status == "queued"
    simulator.fault(Fault("events", "error", times=2))
    agent = brainstormer.wait(job, follow=follow, on_event=lambda _: simulator.finish())
    assert agent.agent_slug == brainstormer.status(job.build_id).agent_slug == simulator.charges[0].answer
    assert simulator.request_counts["snapshot"] <= 3  # once for each call


def test_all_statuses_and_an_unknown_one_are_passed_on(brainstormer, simulator):
    simulator.plan(Plan(extra_events=True))
    simulator.fault(Fault("events", "replay_all"))
    events = list(brainstormer.stream(brainstormer.submit(CHANNEL).build_id))
    statuses = "queued detecting scraping analyzing provisioning indexing polishing ready"
    assert " ".join(event.status for event in events) == statuses
    assert events[0].simulatedNovelty


def test_a_failure_is_a_streams_last_event(brainstormer):
    *_, last = brainstormer.stream(brainstormer.submit(f"{CHANNEL}_plan_limit").build_id)
    assert (last.status, last.error.code) == ("failed", "plan_limit")
    assert last.error.message in last.describe()


def test_progress_never_goes_backwards(brainstormer, simulator):
    states = [("analyzing", 35), ("scraping", 20), ("analyzing", 30), ("analyzing", 35), ("indexing", None)]
    simulator.fault(stream_of(*({"status": name, "progress": done} for name, done in states), READY))
    seen = [(event.status, event.progress) for event in brainstormer.stream("bld_1")]
    assert seen == [("analyzing", 35), ("indexing", 35), ("ready", 100)]


@pytest.mark.parametrize("progress", [-1, "nan", "inf", None])
def test_a_status_with_odd_progress(brainstormer, simulator, progress):
    simulator.fault(Fault("snapshot", "raw", body=json.dumps({"status": "queued", "progress": progress})))
    assert brainstormer.status("bld_1").progress == 0


def test_ready_without_an_agent_is_no_success(brainstormer, simulator):
    simulator.fault(Fault("snapshot", "raw", body='{"status": "ready"}'))
    with pytest.raises(JobFailed, match="empty_result"):
        brainstormer.build(CHANNEL, follow="poll")
    assert len(simulator.charges) == 1


@pytest.mark.parametrize("form", [dict, json.dumps, lambda body: json.dumps(body).encode("utf-8-sig")])
def test_a_webhook_body(form):
    event = BuildEvent.parse(form(READY | {"warning": "a\0\ud800"}))
    assert (event.is_terminal, event.agent_slug, event.warning) == (True, "agent", "a\ufffd\ufffd")


@pytest.mark.parametrize("body", [b"", b"\xff", "[]", "{}", '{"status": 7}'])
def test_a_body_that_is_no_webhook(body):
    with pytest.raises(InvalidInput):
        BuildEvent.parse(body)


def test_a_used_turnstile_token_is_not_sent_again(brainstormer, simulator):
    simulator.plan(Plan(outcome="scrape_failed"))
    with pytest.raises(JobFailed, match="fresh one") as caught:
        brainstormer.build(CHANNEL, turnstile_token="t0ken")
    assert (caught.value.code, caught.value.retryable, len(simulator.charges)) == ("scrape_failed", False, 1)


def test_result_and_error_name_their_channel(brainstormer):
    assert brainstormer.build(CHANNEL).url == CHANNEL
    with pytest.raises(JobFailed, match="@private_or_empty") as caught:
        brainstormer.build("https://youtube.com/@private_or_empty")
    assert caught.value.to_dict()["url"] == "https://youtube.com/@private_or_empty"


def test_another_organisations_build_is_forbidden(brainstormer, connect):
    job = connect("brainstormer", "brs_live_other").submit(CHANNEL)
    with pytest.raises(RequestRefused, match="own organisation") as caught:
        brainstormer.wait(job)
    assert (caught.value.code, caught.value.http_status) == ("forbidden", 403)
