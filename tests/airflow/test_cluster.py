"""On a real api-server, scheduler, triggerer and dag-processor, judged by the simulator's ledger."""

import json
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

from brime_common.testing import Fault, Plan
from harness.processes import wait_until

pytestmark = pytest.mark.xdist_group("airflow")  # one cluster, however many processes run the tests
together = pytest.mark.together


class Scenario:
    """A run of one of the DAGs in dags/scenarios.py, whose task is `job`."""

    def __init__(self, cluster, services, dag_id, *plans, fault=None, **conf):
        self.cluster, self.services = cluster, services
        self.question = f"q{uuid.uuid4().hex[:8]}"
        services.plan(*plans, match=self.question)
        if fault:
            services.fault(Fault(**fault, match=self.question))
        self.run = cluster.api.trigger(dag_id, {"question": self.question, **conf})

    @property
    def charges(self):
        return [charge for charge in self.services.charges if self.question in charge.query]

    @property
    def log(self):
        return self.cluster.task_log(self.run.dag_id, self.run.run_id, "job")

    def lines(self, text):
        return [entry["event"] for entry in self.log if text in entry["event"]]

    def wait_for(self, what, check):
        return wait_until(lambda: self.cluster.check_alive() or check(), what, timeout=240, interval=0.5)

    def wait_for_line(self, text, times=1):
        self.wait_for(f"{text!r} in the log", lambda: len(self.lines(text)) >= times)

    def wait_in_trigger(self, times=1):
        self.wait_for_line("trigger " + self.run.dag_id, times)

    def finish(self):
        self.services.finish(self.question)
        assert self.run.wait() == "success"
        return self.run.xcom("job")

    def noted_by_callback(self):
        path = self.cluster.home / f"{self.run.run_id}.json"
        return json.loads(self.wait_for("the callback", lambda: path.exists() and path.read_text()))


@together
def test_progress_is_live_and_outlets_and_callbacks_work(cluster, services):
    scenario = Scenario(cluster, services, "with_outlet")
    scenario.wait_for_line("Round 1: searching")
    assert scenario.run.task("job")["state"] == "deferred"
    result = scenario.finish()

    [charge] = scenario.charges
    assert result["answer"] == charge.answer
    assert len(scenario.lines("Round 1: searching")) == 1
    assert scenario.lines("Finished: credits") == [
        f"Finished: credits 5, attempts 1, job {charge.job_id}, request {result['request_id']}"
    ]
    assert scenario.noted_by_callback()["type"] is None
    events = cluster.api.call("GET", "/assets/events", source_run_id=scenario.run.run_id)
    assert events["total_entries"] == 1


@together
def test_a_killed_worker_reattaches(cluster, services):
    scenario = Scenario(cluster, services, "blocking")
    scenario.wait_for_line("Round 1: searching")
    state = f"{scenario.run.path}/taskInstances/job/state-store/brime_job"
    deadline = cluster.api.call("GET", state)["value"]["value"]["deadline"]
    pid = scenario.run.task("job")["pid"]
    assert pid in [process.pid for process in cluster.processes["scheduler"].family()]
    psutil.Process(pid).kill()
    scenario.wait_for_line("Reattaching")

    assert cluster.api.call("GET", state)["value"]["value"]["deadline"] == deadline
    assert [scenario.finish()["job_id"]] == [charge.job_id for charge in scenario.charges]


def clear(scenario, how):
    if how == "task":
        scenario.run.clear_task("job")
    elif how == "run":
        scenario.run.clear()
    else:
        scenario.cluster.cli("tasks", "clear", scenario.run.dag_id, "--yes")


@together
@pytest.mark.parametrize(
    ("dag_id", "how"),
    [
        ("deferred", "task"),
        ("deferred", "run"),
        ("cleared_by_command", "command"),
        ("build", "task"),
        ("blocking", "task"),
    ],
)
def test_a_clear_reattaches_to_a_running_job_and_buys_a_finished_one_anew(cluster, services, dag_id, how):
    scenario = Scenario(cluster, services, dag_id, Plan(), Plan(duration=0))
    id_field = "build_id" if dag_id == "build" else "job_id"
    scenario.wait_for_line("Submitted")
    scenario.run.wait_for_task("job", "running" if dag_id == "blocking" else "deferred")
    clear(scenario, how)
    scenario.wait_for_line("Reattaching")
    assert [scenario.finish()[id_field]] == [charge.job_id for charge in scenario.charges]

    clear(scenario, how)
    scenario.wait_for_line("Finished: ", times=2)
    _, second = scenario.charges
    assert scenario.finish()[id_field] == second.job_id


@together
def test_a_clear_resumes_a_running_batch_and_repeats_a_finished_one(cluster, services):
    scenario = Scenario(cluster, services, "batch", *[Plan()] * 3, *[Plan(duration=0)] * 3)
    scenario.wait_for_line("Submitted", times=3)
    scenario.run.clear_task("job")
    scenario.wait_for_line("Reattaching", times=3)
    first = scenario.finish()
    assert (first["answered"], len(scenario.charges)) == (3, 3)

    scenario.run.clear_task("job")
    scenario.wait_for_line("Finished: credits", times=2)
    assert scenario.finish()["path"] != first["path"]
    assert len(scenario.charges) == 6


@together
@pytest.mark.parametrize(
    ("dag_id", "event"),
    [
        ("deferred", {"work": {"version": 1, "ticket": "another"}, "result": {"answer": "Not yours"}}),
        ("build", "2027-01-01T00:00:00Z"),  # from a stock trigger
    ],
)
def test_the_event_of_another_trigger_is_not_taken_for_the_result(cluster, services, dag_id, event):
    scenario = Scenario(cluster, services, dag_id)
    scenario.wait_in_trigger()
    script = Path(__file__).with_name("misdeliver.py")
    subprocess.run(
        [sys.executable, script, scenario.run.run_id, json.dumps(event)], env=cluster.env, check=True
    )
    scenario.wait_for_line("another trigger's event")

    result = scenario.finish()
    assert [result.get("job_id") or result["build_id"]] == [charge.job_id for charge in scenario.charges]
    assert scenario.run.task("job")["try_number"] == 1


@together
def test_a_run_that_is_deleted_and_created_again_is_a_new_run(cluster, services):
    scenario = Scenario(cluster, services, "deferred", Plan(duration=0), Plan(duration=0))
    scenario.finish()
    scenario.run.delete()
    cluster.api.trigger("deferred", {"question": scenario.question}, scenario.run.run_id)
    assert scenario.finish()["job_id"] == scenario.charges[1].job_id


@together
@pytest.mark.parametrize("dag_id", ["deferred", "inline"])
def test_the_pause_before_a_resubmission_is_deferred(cluster, services, dag_id):
    plans = Plan(duration=0, outcome="upstream_error"), Plan(duration=0, answer="a\0b\ud800")
    scenario = Scenario(cluster, services, dag_id, *plans)
    result = scenario.finish()

    first, second = scenario.charges
    assert (result["answer"], result["attempts"]) == ("a\ufffdb\ufffd", 2)
    assert first.idempotency_key != second.idempotency_key
    assert second.at - first.ended_at >= 5
    assert scenario.run.task("job")["try_number"] == 1


@together
def test_a_long_retry_after_is_deferred(cluster, services):
    fault = {"route": "research", "kind": "error", "status": 429, "retry_after": 10}
    scenario = Scenario(cluster, services, "deferred", Plan(duration=0), fault=fault)
    scenario.finish()

    refused, accepted = [sent for sent in services.requests if scenario.question in str(sent.body)]
    assert accepted.at - refused.at >= 10
    assert len(scenario.lines("Pausing task as DEFERRED")) == 2


@together
def test_execution_timeout_holds_while_deferred(cluster, services):
    scenario = Scenario(cluster, services, "limited")
    assert scenario.run.wait() == "failed"

    [charge] = scenario.charges
    noted = scenario.noted_by_callback()
    assert (noted["type"], charge.job_id in noted["text"]) == ("AirflowTaskTimeout", True)
    assert scenario.run.task("job")["duration"] >= 10

    scenario.run.clear_task("job")
    scenario.wait_for_line("Reattaching")
    services.finish(scenario.question)
    assert len(scenario.charges) == 1


@together
def test_a_rescheduled_sensor(cluster, services):
    scenario = Scenario(cluster, services, "rescheduled")
    scenario.wait_for_line("UP_FOR_RESCHEDULE")
    assert [scenario.finish()["answer"]] == [charge.answer for charge in scenario.charges]


@together
def test_two_turns_of_a_loop_are_two_jobs(cluster, services):
    scenario = Scenario(cluster, services, "looped", Plan(duration=0), Plan(duration=0))
    assert scenario.run.wait() == "success"
    assert len({charge.job_id for charge in scenario.charges}) == 2


@together
def test_example_daily_research(cluster, services):
    services.plan(Plan(duration=0), match="EU battery regulation")  # unpausing starts a scheduled run too
    scenario = Scenario(cluster, services, "brime_daily_research", Plan(duration=0, answer="{{ x }}"))
    assert scenario.run.wait() == "success"
    assert "{{ x }}" in [
        entry["event"] for entry in cluster.task_log("brime_daily_research", scenario.run.run_id, "publish")
    ]


@together
def test_example_mapped_questions_keeps_to_its_pool(cluster, services):
    def charges():
        return [charge for charge in services.charges if "supply outlook" in charge.query]

    run = cluster.api.trigger("brime_mapped_questions")
    wait_until(lambda: [task["state"] for task in run.tasks()].count("deferred") == 2, "a full pool", 240, 1)
    assert len(charges()) == 2
    services.plan(Plan(duration=0), match="supply outlook")
    services.finish("supply outlook")
    assert run.wait() == "success"
    assert (run.xcom("total_credits"), len(charges())) == (15, 3)


@together
def test_example_submit_then_sense(cluster, services):
    run = cluster.api.trigger("brime_submit_then_sense")
    run.wait_for_task("collect", "deferred")
    services.finish("sodium-ion")
    assert run.wait() == "success"
    assert run.xcom("collect")["job_id"] == run.xcom("submit")


@together
@pytest.mark.parametrize(
    ("outcome", "state", "ran"),
    [
        ("complete", "success", {"build", "route", "announce"}),
        ("insufficient_credits", "success", {"route", "ask_for_top_up"}),
        ("private_or_empty", "success", {"route"}),
        ("plan_limit", "failed", set()),
    ],
)
def test_example_agent_build_branches_on_the_code(cluster, services, outcome, state, ran):
    services.plan(Plan(duration=0, outcome=outcome), match=f"@{outcome}")
    run = cluster.api.trigger("brainstormer_agent_build", {"channel": f"https://youtube.com/@{outcome}"})
    assert run.wait() == state
    assert {task["task_id"] for task in run.tasks() if task["state"] == "success"} == ran
    assert run.task("build")["try_number"] == 1


@together
def test_example_watch_questions_alerts_only_on_a_change(cluster, services):
    def alert_after(answer):
        services.plan(Plan(duration=0, answer=answer), match="watched price")
        run = cluster.api.trigger("brime_watch_questions", {"questions": ["The watched price?"]})
        assert run.wait() == "success"
        return run.task("alert")["state"]

    for subject in ("lithium carbonate", "solid-state", "EU battery regulation"):  # of the scheduled run
        services.plan(Plan(duration=0), match=subject)
    assert [alert_after("It is $10."), alert_after("It is $12.")] == ["skipped", "success"]


def test_a_killed_triggerer_reattaches_and_keeps_the_deadlines(cluster, services):
    deep, build, batch, inline = (
        Scenario(cluster, services, name) for name in ("deferred", "build", "batch", "inline")
    )
    for scenario in (deep, inline):
        scenario.wait_for_line("Round 1: searching")
    build.wait_in_trigger()
    batch.wait_for_line("Submitted", times=3)
    cluster.kill("triggerer")

    overdue = Scenario(cluster, services, "deferred", wait_timeout=10)
    limited = Scenario(cluster, services, "limited")
    assert limited.run.wait() == "failed"  # with no triggerer at all
    assert limited.charges[0].job_id in limited.noted_by_callback()["text"]
    overdue.run.wait_for_task("job", "deferred")
    time.sleep(max(overdue.charges[0].at + 10 - time.time(), 0))
    restarted = time.time()
    cluster.start("triggerer")

    assert overdue.run.wait() == "failed"
    assert overdue.noted_by_callback()["code"] == "wait_timeout"
    # Its deadline had passed, so the new trigger took a last look and did not listen again.
    later = [
        sent.route
        for sent in services.requests
        if overdue.charges[0].job_id in sent.path and sent.at > restarted
    ]
    assert later == ["status"]

    inline.wait_for("the inline call to be sent again", lambda: len(inline.charges) == 2)
    for scenario in (deep, build, batch, inline):
        services.finish(scenario.question)
    assert [deep.finish()["answer"]] == [charge.answer for charge in deep.charges]
    assert [build.finish()["build_id"]] == [charge.job_id for charge in build.charges]
    assert batch.finish()["answered"] == len(batch.charges) == 3
    # It has no id to reattach to. The same key lets a server that deduplicates charge once.
    assert inline.finish()["answer"]
    assert len({charge.idempotency_key for charge in inline.charges}) == 1


def test_the_key_is_in_no_log_and_nowhere_in_the_database(cluster, services):
    echo = Plan(duration=0, outcome="invalid_request", message=f"Bad key {cluster.key}")
    scenario = Scenario(cluster, services, "deferred", echo)
    assert scenario.run.wait() == "failed"
    assert "Bad key" in scenario.run.xcom("job", "error")["message"]

    files = [path for path in cluster.home.rglob("*") if path.is_file()]
    assert cluster.home / "airflow.db" in files  # which holds XCom and the rendered fields
    assert [path for path in files if path.exists() and cluster.key.encode() in path.read_bytes()] == []
