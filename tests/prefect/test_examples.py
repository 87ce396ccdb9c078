"""The example flows, and every Python block of the docs page."""

import inspect
import re
import runpy
import sys
from pathlib import Path

import pytest
from prefect import Task

import brime_prefect
from brime_common import JobError
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, Plan, truth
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
        alerts.append(manifest.digest in caplog.text)
    assert alerts == [False, False, True]


def test_watch_companies_alerts_once_for_each_change_over_five_days_of_which_one_fails(sim, tmp_path, caplog):
    module = runpy.run_path(str(EXAMPLES / "watch_companies.py"))
    watch = module["watch_companies"].with_options(retry_delay_seconds=0)
    database = module["connect"](url := f"sqlite:///{tmp_path}/companies.db")
    names = ["Acme", "Borealis", "Cobalt Works", "Dynamo", "Everglow", "Fathom"]
    module["tables"].create_all(database)
    with database.begin() as connection:
        connection.execute(module["companies"].insert(), [{"id": name[0], "company": name} for name in names])
    question = "Who runs {}, how much has it raised, and when was its last round?".format
    sim.configure(essays=True, job_ids=False)

    known, expected, alerted = {}, [], []
    for day in range(5):
        sim.configure(day=day)
        caplog.clear()
        if day == 2:
            sim.plan(Plan(outcome="timeout"), match="Acme")
        state = watch(url, str(tmp_path / "results"), return_state=True)
        assert state.is_completed() == (day != 2)
        alerts = [line.message for line in caplog.records if getattr(line, "task_name", "") == "alert"]
        alerted += [(day, name) for text in alerts for name in names if question(name) in text]
        for name in names if day != 2 else []:
            stated = truth(question(name), day, module["FIELDS"]).stated
            now = known.get(name, {}) | {field: value for field, value in stated.items() if value is not None}
            expected += [(day, name)] * (day > 0 and now != known[name])
            known[name] = now

    assert alerted == expected
    assert len(expected) >= 3
    assert any(truth(question(name), 2, module["FIELDS"]).changed for name in names)
    assert len(sim.charges) == 5 * len(names)
    with database.begin() as connection:
        loaded = [dict(row) for row in connection.execute(module["facts"].select()).mappings()]
    assert loaded == [{"id": name[0], **known[name]} for name in names]


PAGE = (ROOT / "docs" / "prefect.md").read_text()
README = (ROOT / "README.md").read_text()
RELEASED_PAGE = (Path(__file__).with_name("samples") / "examples.md").read_text()
BLOCKS = re.findall(r"```python\n(.*?)```", "".join([PAGE, README, RELEASED_PAGE]), re.DOTALL)


@pytest.mark.parametrize(
    "code",
    [code for code in dict.fromkeys(BLOCKS) if "brime_prefect" in code and "pytest_plugins" not in code],
    ids=lambda _: "block",
)
def test_a_block_of_the_docs_runs(sim, saved_blocks, tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(code)
    runpy.run_path("example.py", run_name="__main__")
    assert sim.requests


def test_the_docs_name_every_task_and_parameter():
    tasks = [task for task in vars(brime_prefect).values() if isinstance(task, Task) and not task.isasync]
    names = {name for task in tasks for name in (task.name, *inspect.signature(task).parameters)}
    pages = PAGE + "".join((ROOT / "docs" / name).read_text() for name in ("clients.md", "batch.md"))
    assert len(tasks) == 8
    assert {name for name in names if not re.search(rf"`{name}[`(=]", pages)} == {"unknown"}
