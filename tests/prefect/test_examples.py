"""The example flows, and every Python block of the docs page."""

import re
import runpy
import sys
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from prefect import Task

import brime_prefect
from brime_common import JobError
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, Plan
from brime_prefect import BrainstormerCredentials, BrimeCredentials
from harness.processes import running

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "example_flows"


@pytest.fixture
def saved_blocks(sim):
    BrimeCredentials(api_key=BRIME_KEY, base_url=sim.url).save("default", overwrite=True)
    BrainstormerCredentials(api_key=BRAINSTORMER_KEY, base_url=sim.url).save("default", overwrite=True)


def example(file, name):
    return runpy.run_path(str(EXAMPLES / file))[name]


def test_ask(sim, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["ask.py", "Why is the sky blue?"])
    runpy.run_path(str(EXAMPLES / "ask.py"), run_name="__main__")
    [charge] = sim.charges
    assert charge.query == "Why is the sky blue?"
    assert charge.answer in capsys.readouterr().out


def test_scheduled(sim, api, saved_blocks, child_env, tmp_path):
    with running([sys.executable, str(EXAMPLES / "scheduled.py")], tmp_path / "serve.log", child_env):
        run_id = api.start("market-watch/weekdays", question="What moved cobalt?")
        api.wait_for_state(run_id, "COMPLETED")
    [schedule] = api.call("GET", "/deployments/name/market-watch/weekdays")["schedules"]
    assert schedule["schedule"]["cron"] == "0 7 * * 1-5"
    assert "What moved cobalt?" in [charge.query for charge in sim.charges]


def test_fan_out_stays_within_the_global_limit(sim, api):
    api.call("POST", "/v2/concurrency_limits/", {"name": "brime", "limit": 2})
    sim.configure(duration=0.3)

    profiles = example("fan_out.py", "company_profiles")(["Alpha", "Beta", "Gamma", "Delta"])

    charges = sim.charges
    assert all(company in answer for company, answer in profiles.items())
    assert len(profiles) == len(charges) == 4
    assert max(sum(other.at <= one.at < other.ended_at for other in charges) for one in charges) <= 2


def test_agent_build_branches_on_the_code(sim):
    first_usable_agent = example("agent_build.py", "first_usable_agent")
    sim.plan(Plan(outcome="private_or_empty"), match="private")
    sim.plan(Plan(outcome="plan_limit"), match="full")
    channels = {name: f"https://www.youtube.com/@{name}" for name in ("private", "public", "full")}

    assert "public" in first_usable_agent([channels["private"], channels["public"]])
    with pytest.raises(JobError, match="plan_limit"):
        first_usable_agent([channels["full"], channels["public"]])
    assert len(sim.charges) == 3


def test_briefing_alerts_only_when_something_changed(sim, tmp_path, caplog):
    briefing = example("briefing.py", "briefing")
    alerts = []
    for answer in ("It costs 10 euros.", "It costs 10 euros.", "It costs 12 euros."):
        sim.plan(Plan(answer=answer))
        caplog.clear()
        manifest = briefing(["What does it cost?"], str(tmp_path))
        alerts.append(f"answers changed: {manifest.report_html}" in caplog.text)
    assert alerts == [False, False, True]


PAGE = (ROOT / "docs" / "prefect.md").read_text()
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE + (ROOT / "README.md").read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "code", [code for code in BLOCKS if "brime_airflow" not in code], ids=lambda _: "block"
)
def test_a_block_of_the_docs_runs(sim, saved_blocks, tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(code)
    runpy.run_path("example.py", run_name="__main__")
    assert sim.requests


def test_the_docs_list_every_task_and_parameter():
    tasks = [task for task in vars(brime_prefect).values() if isinstance(task, Task) and not task.isasync]
    names = {task.name for task in tasks}
    for task in tasks:
        hints = get_type_hints(task.fn)
        [options] = get_args(hints.pop("options"))
        names |= hints.keys() - {"return"} | options.__annotations__.keys()
    assert len(tasks) == 8
    assert {name for name in names if not re.search(rf"`{name}[`(]", PAGE)} == set()
