"""The example DAGs, against the inline service."""

import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from brime_common.testing import Plan, truth

EXAMPLES = Path(__file__).parents[2] / "example_dags"


@pytest.fixture
def example(sim):
    sim.configure(job_ids=False, essays=True)
    return lambda file, name: runpy.run_path(EXAMPLES / file)[name]()


def states(done, task_id):
    return [ti.state for ti in done.task_instances(task_id)]


def test_daily_research(example, run, sim):
    assert run(example("daily_research.py", "brime_daily_research")).state == "success"
    assert len(sim.charges) == 1


def test_mapped_questions(example, run):
    assert run(example("mapped_questions.py", "brime_mapped_questions")).xcom("total_credits") == 15


def test_submit_then_sense(example, run, sim, job_ids):
    sim.configure(job_ids=job_ids)
    done = run(example("submit_then_sense.py", "brime_submit_then_sense"))
    assert [done.xcom("collect")["answer"]] == [charge.answer for charge in sim.charges]


def test_watch_questions(example, run, sim, tmp_path):
    dag = example("watch_questions.py", "brime_watch_questions")
    sim.plan(*(Plan(answer=f"The price is ${price}.") for price in (10, 10, 12)))
    conf = {"questions": ["What is the price?"], "result_path": str(tmp_path)}
    assert [run(dag, conf).task("alert").state for _ in range(3)] == ["skipped", "skipped", "success"]


def test_agent_build_routes_each_channel_by_itself(example, run, sim):
    outcomes = ["complete", "insufficient_credits", "private_or_empty", "plan_limit"]
    for outcome in outcomes:
        sim.plan(Plan(outcome=outcome), match=f"@{outcome}")
    conf = {"channels": [f"https://youtube.com/@{outcome}" for outcome in outcomes]}
    done = run(example("agent_build.py", "brainstormer_agent_build"), conf)

    assert states(done, "channel.announce") == ["success", "skipped", "skipped", "skipped"]
    assert states(done, "channel.handle_failure") == ["skipped", "success", "success", "failed"]
    assert "top-up, and then build https://youtube.com/@insufficient_credits" in done.xcom(
        "channel.handle_failure", map_index=1
    )
    assert done.state == "failed"


def test_watch_companies_alerts_once_for_each_real_change(example, run, sim, tmp_path):
    dag = example("watch_companies.py", "brime_watch_companies")
    research, failing_day = dag.get_task("research"), 2
    conf = {"database": str(tmp_path / "companies.db"), "result_path": str(tmp_path / "watch")}
    names = [f"Company {letter}" for letter in "ABCDEFGH"]
    with closing(sqlite3.connect(conf["database"])) as database, database:
        database.execute("CREATE TABLE companies (id TEXT PRIMARY KEY, company TEXT)")
        database.executemany("INSERT INTO companies VALUES (?, ?)", [(name[-1], name) for name in names])

    def facts(name, day):
        return truth(research.template.format(company=name), day, research.fields)

    alerts, known = [], {}
    for day in range(5):
        sim.configure(day=day)
        if day == failing_day:
            sim.plan(Plan(outcome="timeout"), match=names[0])
        done = run(dag, conf)
        assert done.state == ("failed" if day == failing_day else "success")
        sent = [ti for ti in done.task_instances("alert") if ti.state == "success"]
        alerts += [done.xcom("alert", map_index=ti.map_index).split(" went ")[0] for ti in sent]
        for name in names if day != failing_day else []:
            stated = {field: value for field, value in facts(name, day).stated.items() if value is not None}
            known[name] = known.get(name, {}) | stated

    # A change that no answer has stated yet cannot be known.
    real = [
        f"{name}: {field}"
        for name in names
        for field, value in facts(name, 0).values.items()
        if known[name][field] != value
    ]
    assert any(facts(name, failing_day).changed for name in names[1:])
    assert sorted(alerts) == sorted(real)
    with closing(sqlite3.connect(conf["database"])) as database:
        loaded = database.execute(
            "SELECT ceo, funding_usd, last_round FROM company_facts ORDER BY id"
        ).fetchall()
    assert loaded == [(each["ceo"], each["funding_usd"], str(each["last_round"])) for each in known.values()]
