"""What release 0.1.0 stored, and the DAGs that its docs showed. It wrote the samples itself."""

import json
import runpy
import shutil
import time
from datetime import datetime
from pathlib import Path
from pkgutil import resolve_name

import pytest
from airflow.models import DagRun, Variable
from airflow.utils.session import create_session

from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeExtractOperator,
    BrimeResearchBatchOperator,
    BrimeResearchOperator,
    BrimeSearchOperator,
)
from brime_airflow.sensors import BrimeResearchSensor
from brime_common import BrainstormerClient, BrimeClient
from harness.airflow_names import DAG, VERSION

SAMPLES = Path(__file__).parent / "samples" / "0.1.0"
CHANNEL = "https://youtube.com/@example"
TASKS = {
    "deep": (BrimeResearchOperator, {"query": "why?", "depth": "deep"}),
    "inline": (BrimeResearchOperator, {"query": "why?"}),
    "failed": (BrimeResearchOperator, {"query": "fails?", "depth": "deep"}),
    "build": (BrainstormerBuildOperator, {"url": CHANNEL}),
    "search": (BrimeSearchOperator, {"query": "cells"}),
    "extract": (BrimeExtractOperator, {"urls": ["https://example.com/unused"]}),
    "batch": (BrimeResearchBatchOperator, {"questions": ["unused?"], "result_path": "/unused"}),
    "sensor": (BrimeResearchSensor, {"job_id": "rsh_unused"}),
}
needs_its_airflow = pytest.mark.skipif(VERSION < (3, 4), reason="0.1.0 ran only on Airflow 3.4")


def sample(name, folder=None):
    """With its job started on this test's simulator, and its deadline ahead."""
    text = (SAMPLES / f"{name}.json").read_text()
    record = json.loads(text)["trigger_kwargs"]["record"] or {}
    if record.get("job_id"):
        with BrainstormerClient() if name == "build" else BrimeClient() as client:
            job_id = client.submit(CHANNEL).build_id if name == "build" else client.submit("why?").job_id
        text = text.replace(record["job_id"], job_id)
    if record:
        text = text.replace(repr(record["deadline"]), repr(time.time() + 900))
    if name == "batch":
        shutil.copytree(SAMPLES / "batch_folder", folder, dirs_exist_ok=True)
        text = text.replace('"/results"', json.dumps(str(folder)))
    return json.loads(text)


def starting_with(name, first_step):
    operator, parameters = TASKS[name]

    class Upgraded(operator):
        def execute(self, context):
            return first_step(self, context)

    return Upgraded(task_id=name, deferrable=True, **parameters)


@pytest.mark.parametrize(
    ("name", "charges"),
    [("deep", 1), ("inline", 1), ("build", 1), ("search", 1), ("extract", 2), ("batch", 2), ("sensor", 1)],
)
def test_its_triggers_resume(run_task, sim, tmp_path, name, charges):
    stored = sample(name, tmp_path)

    def defer(task, context):
        trigger = resolve_name(stored["classpath"])(**stored["trigger_kwargs"])
        task.defer(trigger=trigger, method_name=stored["next_method"], kwargs=stored["next_kwargs"])

    result = run_task(starting_with(name, defer))
    assert result.keys() >= stored["event"]["result"].keys()
    assert len(sim.charges) == charges
    if name == "extract":
        assert [charge.idempotency_key for charge in sim.charges] == stored["idempotency_keys"]
    if name == "batch":
        assert (result["answered"], {sent.body["topic"] for sent in sim.requests}) == (2, {"news"})


def test_its_events_are_delivered(dag, run, sim):
    def resume(task, context):
        stored = json.loads((SAMPLES / f"{task.task_id}.json").read_text())
        events[task.task_id] = stored["event"]
        arguments = stored["next_kwargs"] | {"event": stored["event"]}
        return task.resume_execution(stored["next_method"], arguments, context)

    events = {}
    for name in TASKS:
        starting_with(name, resume)
    done = run(dag)

    assert done.xcom("failed", "error")["code"] == events.pop("failed")["error"]["code"]
    assert {name: done.xcom(name) for name in events} == {
        name: each["result"] for name, each in events.items()
    }
    assert sim.requests == []


@needs_its_airflow
@pytest.mark.parametrize("name", ["deep", "build"])
@pytest.mark.parametrize("where", ["variable", "task_state"])
def test_its_entries_reattach_a_retry_and_a_clear(run, sim, name, where):
    stored = sample(name)

    def end_as_the_first_try_did(context):
        if context["ti"].try_number > 1:
            return
        if where == "task_state":
            context["task_state_store"].set("brime_job", stored["task_state"])
        with create_session() as session:
            session.query(DagRun).one().start_date = datetime.fromisoformat(stored["run_started"])
        raise RuntimeError("the upgrade")

    operator, parameters = TASKS[name]
    with DAG("released") as dag:
        retries = int(where == "task_state")
        operator(task_id=name, retries=retries, pre_execute=end_as_the_first_try_did, **parameters)
    if where == "variable":
        Variable.set(stored["variable"]["key"], json.dumps(stored["variable"]["value"]))
    done = run(dag, logical_date=datetime.fromisoformat(stored["run_id"].removeprefix("manual__")))
    if where == "variable":
        done.clear()

    [charge] = sim.charges
    assert charge.job_id in done.xcom(name).values()


@needs_its_airflow
def test_its_variables_get_an_expiry(run_task, sim):
    variable = json.loads((SAMPLES / "batch.json").read_text())["variable"]
    Variable.set(variable["key"], json.dumps(variable["value"]))
    run_task(BrimeResearchOperator(task_id="ask", query="why?"))
    entry = Variable.get(variable["key"], deserialize_json=True)
    assert (entry.pop("expires_at") > time.time(), entry) == (True, variable["value"])


@needs_its_airflow
@pytest.mark.parametrize("file", sorted((SAMPLES / "dags").glob("*.py")), ids=lambda file: file.stem)
def test_its_dags_run(run, sim, file, monkeypatch, tmp_path):
    from airflow.sdk.definitions._internal.contextmanager import DagContext

    monkeypatch.setenv("BRIME_RESULT_PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(DagContext, "current_autoregister_module_name", __name__)
    monkeypatch.setattr(DagContext, "autoregistered_dags", set())
    runpy.run_path(file)
    [(dag, _)] = DagContext.autoregistered_dags
    assert (run(dag).state, bool(sim.charges)) == ("success", True)
