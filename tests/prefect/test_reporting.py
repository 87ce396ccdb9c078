import re

import pytest
from markdown_it import MarkdownIt
from prefect import flow
from prefect.exceptions import PrefectHTTPStatusError
from prefect.runtime import flow_run

from brime_common.testing import BRIME_KEY, Plan
from brime_prefect import build_agent, research, research_batch, submit_research, wait_for_research
from harness.processes import wait_until

CHANNEL = "https://www.youtube.com/@example"


def run(body, **options):
    """The id of a flow run of `body`, and its state."""
    state = flow(body, name="reported", **options)(return_state=True)
    return state.state_details.flow_run_id, state


def full_bar_and_page(api, run_id):
    def written():
        bars, pages = api.artifacts(run_id, "progress"), api.artifacts(run_id, "markdown")
        return pages and [bar["data"] for bar in bars] == [100] and (bars, pages)

    [bar], [page] = wait_until(written, "one full bar and a page")
    return bar, page


def test_research_shows_its_progress_its_answer_and_an_event(sim, api):
    sim.plan(Plan(duration=1.5, rounds=3, answer="It is **so** [1]."))
    run_id, state = run(lambda: research("Is it so?", depth="deep"))
    result = state.result()

    log = api.log(run_id, until="Answer ready")
    assert f"Submitted research job {result.job_id}" in log
    assert [line[:7] for line in log if "searching for" in line] == ["Round 1", "Round 2", "Round 3"]

    [task_run] = api.task_runs(run_id, 1)
    bar, answer = full_bar_and_page(api, run_id)
    assert bar["task_run_id"] == answer["task_run_id"] == task_run["id"]
    assert answer["key"].startswith("brime-research-is-it-so-")
    page = MarkdownIt().render(answer["data"])
    assert "It is <strong>so</strong> [1]." in page
    links = "".join(f'<li><a href="{source.url}">{source.title}</a></li>\n' for source in result.sources)
    assert f"<ol>\n{links}</ol>" in page

    [event] = api.events(run_id, "brime.")
    assert event["event"] == "brime.research.completed"
    assert event["resource"]["prefect.resource.id"] == f"brime.research.{result.job_id}"
    assert event["payload"]["credits_used"] == sim.charges[0].credits
    assert BRIME_KEY not in f"{log} {answer} {event} {task_run}"


def test_polling_logs_changes_and_not_looks(sim, api):
    sim.plan(Plan(duration=1))
    run_id, _ = run(lambda: build_agent(CHANNEL, follow="poll", poll_interval=0.02, max_poll_interval=0.02))
    progress = [line for line in api.log(run_id, until="100%") if "%" in line]
    assert 1 < len(progress) == len(set(progress))
    assert "is ready" in api.artifacts(run_id, "markdown")[0]["data"]


def test_the_bar_moves_while_the_job_runs_but_not_for_every_event(sim, api, gateway):
    sim.plan(Plan(duration=3, rounds=8))

    def watch():
        future = research.submit("slow", depth="deep", max_rounds=8)
        bars = wait_until(lambda: api.artifacts(flow_run.id, "progress"), "the bar")
        future.wait()
        return bars[0]["data"]

    _, state = run(watch)
    assert state.result() < 100
    assert 1 <= sum(request.startswith("PATCH /api/artifacts") for request in gateway.seen) < 8


def test_an_automation_can_match_a_failure_by_its_code(sim, api):
    trigger = {"type": "event", "posture": "Reactive", "threshold": 1, "expect": ["brime.research.failed"]}
    trigger["match"] = {"brime.code": "timeout"}
    automation = api.call(
        "POST",
        "/automations/",
        {"name": "on timeout", "trigger": trigger, "actions": [{"type": "do-nothing"}]},
    )
    fired = {"event": {"name": ["prefect.automation.triggered"]}}
    sim.configure(default_plan=Plan(outcome="timeout"))

    run_id, _ = run(lambda: research("vast", depth="deep"))
    [event] = api.events(run_id, "brime.")
    facts = event["payload"]
    assert (facts["code"], facts["retryable"], facts["credits_used"]) == ("timeout", False, 5)
    assert facts["job_id"] == sim.charges[0].job_id
    [firing] = wait_until(
        lambda: api.call("POST", "/events/filter", {"filter": fired})["events"], "the automation"
    )
    assert firing["resource"]["prefect.resource.id"].endswith(automation["id"])


def test_a_retry_does_not_count_the_credits_of_a_job_twice(either, sim, api):
    def ask():
        research("inline")
        wait_for_research(submit_research("submitted"))
        research("deep", depth="deep")
        assert flow_run.run_count == 2

    run_id, _ = run(ask, retries=1)
    completed = api.events(run_id, "brime.research.completed")
    assert [event["payload"]["credits_used"] for event in completed] == [5, 5, 5]


def test_reporting_can_be_turned_off(sim, api):
    run_id, state = run(lambda: research("quietly", depth="deep", report=False))
    log = api.log(run_id, until="Finished in state")
    assert [line for line in log if "Round" in line or state.result().job_id in line] == [
        f"Submitted research job {state.result().job_id}"
    ]
    assert api.artifacts(run_id) == api.events(run_id, "brime.") == []


@pytest.mark.parametrize("outcome", ["complete", "timeout"])
def test_a_batch_has_one_bar_and_one_summary_even_if_it_fails(sim, api, tmp_path, outcome):
    sim.plan(Plan(outcome=outcome), match="third")
    run_id, state = run(lambda: research_batch(["first", "second", "third"], tmp_path, max_credits=20))

    answered = 3 if outcome == "complete" else 2
    _, summary = full_bar_and_page(api, run_id)
    [event] = api.events(run_id, "brime.")
    assert state.is_completed() == (event["event"] == "brime.batch.completed") == (answered == 3)
    assert f"{answered} of 3 questions answered, for 15 of 20 credits" in summary["data"]
    assert (event["payload"]["answered"], event["payload"]["credits_used"]) == (answered, 15)


HOSTILE = [
    "![](http://127.0.0.1:1/image)",
    "![ref][1]\n\n[1]: http://127.0.0.1:1/reference",
    "\\![x](http://127.0.0.1:1/escaped) \\<img src=x>",
    "<img src=http://127.0.0.1:1/tag> <script>alert(1)</script>",
    "[click](javascript:alert(1)) <javascript:alert(1)>",
    "```mermaid\ngraph TD; A-->B\n```",
    "~~~mermaid\ngraph TD; A-->B\n~~~",
    "> - ```mermaid\n>   graph TD; A-->B",
    "- item\n  ````\n```\n`````\n![](http://127.0.0.1:1/fenced)\n  ````",
    "```\ncode\r```\r![](http://127.0.0.1:1/return)",
    "```mermaid\nnever closed ![](http://127.0.0.1:1/open)",
]


def test_hostile_text_stays_text_in_every_part_of_an_artifact(sim, api):
    everything = " ".join(HOSTILE)
    sources = [
        {"title": everything, "url": "https://example.com/a) ![](http://127.0.0.1:1/url"},
        {"title": "script", "url": "javascript:alert(1)"},
    ]
    sim.plan(*(Plan(answer=answer, sources=sources) for answer in HOSTILE))
    run_id, _ = run(lambda: [research(everything) for _ in HOSTILE] and None)

    parser = MarkdownIt("commonmark").enable("table")
    parser.validateLink = lambda url: True
    artifacts = api.artifacts(run_id)
    assert sum(artifact["type"] == "markdown" for artifact in artifacts) == len(HOSTILE)
    for artifact in artifacts:
        for text, links in ((artifact["description"], 0), (artifact["data"], 1)):
            if isinstance(text, str):
                blocks = parser.parse(text)
                tokens = blocks + [child for block in blocks for child in block.children or []]
                assert not {"image", "html_block", "html_inline"} & {token.type for token in tokens}
                assert {token.info for token in tokens if token.type == "fence"} <= {""}
                targets = [token.attrs["href"] for token in tokens if token.type == "link_open"]
                assert sum(target.startswith("https://example.com/a") for target in targets) == links
                assert all(target.startswith(("http://", "https://")) for target in targets)
    shown = "".join(
        parser.render(artifact["data"]) for artifact in artifacts if artifact["type"] == "markdown"
    )
    assert "<p>![](http://127.0.0.1:1/image)</p>" in shown


def test_a_server_that_refuses_reports_and_records_does_not_lose_a_paid_answer(either, sim, gateway, caplog):
    gateway.refuses = lambda line: bool(sim.charges) and ("/artifacts" in line or "/input" in line)
    _, state = run(lambda: research("paid for", depth="deep"))
    assert [state.result().answer] == [charge.answer for charge in sim.charges]
    wait_until(lambda: "Could not create the artifact" in caplog.text, "the warning")


def test_nothing_is_bought_that_could_not_be_recorded_and_a_retry_may_still_buy_it(sim, gateway):
    @flow(retries=1)
    def build():
        if flow_run.run_count == 2:
            gateway.refuses = lambda line: False
            return build_agent(CHANNEL)
        with pytest.raises(PrefectHTTPStatusError):
            build_agent(CHANNEL)
        sent.extend(sim.requests)
        raise RuntimeError("no agent")

    gateway.refuses, sent = lambda line: line.endswith("/input"), []
    assert build().build_id == sim.charges[0].job_id
    assert sent == []


def test_an_artifact_has_the_values_and_every_source_keeps_its_number(sim, api):
    sources = [{"title": "First", "url": "https://example.com/1"}, {"title": "A book"}, {}]
    sources.append({"title": "Fourth", "url": "https://example.com/a|b"})
    sim.plan(Plan(answer="ceo: Ada | *King* [4]\nstaff: unknown", sources=sources))
    run_id, _ = run(lambda: research("Who runs it?", fields={"ceo": "text", "staff": "number"}))

    [page] = wait_until(lambda: api.artifacts(run_id, "markdown"), "the artifact")
    shown = MarkdownIt().enable("table").render(page["data"])
    cells = re.findall("<td>(.*?)</td>", shown)
    assert (cells[0], cells[1][:6], cells[3]) == ("ceo", "Ada | ", "staff")
    assert 'href="https://example.com/a%7Cb"' in cells[2]
    assert cells[4].startswith("<em>unknown")
    listed = [re.sub("<.*?>", "", item) for item in re.findall("<li>(.*?)</li>", shown)]
    assert listed == ["First", "A book", "No address", "Fourth"]
