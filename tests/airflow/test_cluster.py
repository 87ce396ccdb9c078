"""On a real scheduler, triggerer and workers, judged by what the simulator charged.

Tests that take `job_ids` run against both kinds of service: one that answers inline, as Brime does today,
and one that gives deep research a job id.
"""

import json
import re
import subprocess
import sys
import time
import uuid
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from brime_common.testing import Fault, Plan
from harness.airflow_names import VERSION
from harness.processes import wait_until

# One cluster, however many processes run the tests. The first test's time includes that of the others.
pytestmark = [pytest.mark.xdist_group("airflow"), pytest.mark.timeout(900)]
together = pytest.mark.together
both_services = pytest.mark.parametrize("job_ids", [False, True], ids=["inline", "job_ids"])

AT_ONCE = Plan(duration=0)
PATIENCE = 480  # seconds; on a small machine, the tests queue for its cores


class Scenario:
    """A run of one of the DAGs in dags/scenarios.py, whose task is `job`."""

    def __init__(self, cluster, services, dag_id, *plans, job_ids=False, fault=None, **conf):
        self.cluster, self.services = cluster, services
        self.question = f"q{uuid.uuid4().hex[:8]}"
        if job_ids:
            plans = [replace(plan, reply="job") for plan in (*plans, *[Plan()] * 4)]
            conf["depth"] = "deep"
        services.plan(*plans, match=self.question)
        if fault:
            services.fault(Fault(**fault, match=self.question))
        self.run = cluster.api.trigger(dag_id, {"question": self.question, **conf})

    @property
    def charges(self):
        return [charge for charge in self.services.charges if self.question in charge.query]

    @property
    def variables(self):
        """The entries that this run's tasks keep."""
        found = self.cluster.api.variables()
        return [json.loads(each["value"]) for each in found if self.run.run_id in (each["description"] or "")]

    def lines(self, text=""):
        log = self.cluster.task_log(self.run.dag_id, self.run.run_id, "job")
        return [entry["event"] for entry in log if text in entry["event"]]

    def wait_for(self, what, check):
        return wait_until(lambda: self.cluster.check_alive() or check(), what, PATIENCE, interval=1)

    def wait_for_line(self, text, times=1):
        self.wait_for(f"{text!r} in the log of {self.run.run_id}", lambda: len(self.lines(text)) >= times)

    def wait_for_charges(self, count):
        self.wait_for(f"charge {count} of {self.run.run_id}", lambda: len(self.charges) >= count)

    def wait_for_job_id(self):
        """Until it is stored: the service has it a moment earlier."""
        self.wait_for("a stored job id", lambda: any(each["value"]["job_id"] for each in self.variables))

    def wait_for_state(self, state):
        return self.run.wait_for_task("job", state, timeout=PATIENCE)

    def end(self):
        return self.run.wait(PATIENCE, interval=2)

    def finish(self):
        """Let the job end, and return the result of a run that has left nothing behind."""
        self.services.finish(self.question)
        assert self.end() == "success", "\n".join(self.lines())
        self.wait_for(f"the Variables of {self.run.run_id} to go", lambda: not self.variables)
        return self.run.xcom("job")

    def error(self):
        assert self.end() == "failed"
        return self.run.xcom("job", "error")

    def noted_by_callback(self):
        path = self.cluster.home / f"{self.run.run_id}.json"
        return json.loads(self.wait_for("the callback", lambda: path.exists() and path.read_text()))

    def clear(self, how="task"):
        if how == "task":
            self.run.clear_task("job")
        elif how == "run":
            self.run.clear()
        else:
            self.cluster.cli("tasks", "clear", self.run.dag_id, "--yes")

    def goes_on(self, job_ids):
        """After an interruption, a job with an id is followed again, and an inline call is sent again."""
        if job_ids:
            self.wait_for_line("Reattaching")
        else:
            self.wait_for_charges(2)
        result = self.finish()
        assert result["answer"] == self.charges[-1].answer
        assert result["attempts"] == len(self.charges) == (1 if job_ids else 2)


@together
@both_services
def test_progress_is_live_and_the_log_outlets_and_callbacks_have_the_result(cluster, services, job_ids):
    scenario = Scenario(cluster, services, "with_outlet", Plan(answer="{{ x }} is text"), job_ids=job_ids)
    scenario.wait_for_line("Round 1: searching")
    assert scenario.run.task("job")["state"] == "deferred"
    result = scenario.finish()

    assert [result["answer"]] == [charge.answer for charge in scenario.charges]
    assert len(scenario.lines("Round 1: searching")) == len(scenario.lines("Finished: credits")) == 1
    assert "{{ x }} is text" in scenario.lines()
    assert scenario.lines(result["sources"][0]["url"])
    assert scenario.noted_by_callback()["type"] is None
    [event] = scenario.run.asset_events()
    assert event["extra"]["answer"] == result["answer"]


@together
def test_tasks_whose_answers_come_at_once_do_not_resume_too_early(cluster, services):
    scenario = Scenario(cluster, services, "mapped", *[AT_ONCE] * 4)
    assert scenario.end() == "success"
    assert [task["try_number"] for task in scenario.run.tasks()] == [1] * 4
    assert len(scenario.charges) == 4


@together
def test_an_answer_outlives_a_task_that_is_lost_as_it_resumes(cluster, services):
    scenario = Scenario(cluster, services, "dies_on_resume", AT_ONCE)
    assert [scenario.finish()["answer"]] == [charge.answer for charge in scenario.charges]
    assert scenario.run.task("job")["try_number"] == 2


@together
@both_services
def test_a_killed_worker(cluster, services, job_ids):
    scenario = Scenario(cluster, services, "blocking", job_ids=job_ids)
    scenario.wait_for_line("Round 1: searching")
    pid = scenario.run.task("job")["pid"]
    assert pid in [process.pid for process in cluster.processes["scheduler"].family()]
    psutil.Process(pid).kill()
    scenario.goes_on(job_ids)


@together
@pytest.mark.parametrize(
    ("dag_id", "how", "job_ids"),
    [
        ("deferred", "task", False),
        ("deferred", "run", True),
        ("cleared_by_command", "command", True),
        ("blocking", "run", False),  # the REST API of Airflow 2 cannot clear a single task while it runs
        ("blocking", "run", True),
    ],
)
def test_a_clear_of_a_running_task(cluster, services, dag_id, how, job_ids):
    scenario = Scenario(cluster, services, dag_id, job_ids=job_ids)
    scenario.wait_for_line("Round 1: searching")
    scenario.clear(how)
    scenario.goes_on(job_ids)


@together
def test_a_clear_reattaches_to_a_running_build_and_repeats_a_finished_one(cluster, services):
    scenario = Scenario(cluster, services, "build", Plan(), AT_ONCE)
    scenario.wait_for_state("deferred")
    scenario.clear()
    scenario.wait_for_line("Reattaching")
    assert [scenario.finish()["build_id"]] == [charge.job_id for charge in scenario.charges]

    scenario.clear()
    scenario.wait_for_charges(2)
    assert [scenario.finish()["build_id"]] == [charge.job_id for charge in scenario.charges[1:]]


@together
@both_services
def test_a_clear_resumes_a_running_batch(cluster, services, job_ids):
    scenario = Scenario(cluster, services, "batch", AT_ONCE, Plan(), job_ids=job_ids)
    answers = cluster.home / "results" / scenario.question
    scenario.wait_for("the first answer", lambda: list(answers.glob("*/answers/*.json")))
    scenario.wait_for_charges(2)
    if job_ids:
        scenario.wait_for_line("Submitted", times=2)
    scenario.clear()
    if job_ids:
        scenario.wait_for_line("Reattaching")
    else:
        scenario.wait_for_charges(3)
    manifest = scenario.finish()

    assert (manifest["answered"], len(scenario.charges)) == (2, 2 if job_ids else 3)
    link = f"https://reports.example/watch/{manifest['run']}/report.html"
    assert scenario.run.links("job") == {"Report": link}


@together
@both_services
def test_a_task_that_is_marked_failed_buys_no_more_until_it_is_cleared(cluster, services, job_ids):
    scenario = Scenario(cluster, services, "deferred", job_ids=job_ids)
    scenario.wait_for_line("Round 1: searching")
    scenario.run.mark_failed("job")
    assert scenario.end() == "failed"

    [entry] = scenario.variables
    assert time.time() < entry["expires_at"] <= time.time() + 7 * 24 * 3600
    assert len(scenario.charges) == 1
    scenario.clear()
    scenario.goes_on(job_ids)


@together
def test_the_event_of_another_trigger_is_not_taken_for_the_result(cluster, services):
    scenario = Scenario(cluster, services, "deferred", job_ids=True)
    scenario.wait_for_job_id()
    event = {"work": {"version": 1, "ticket": "another"}, "result": {"answer": "Not yours"}}
    command = [
        sys.executable,
        Path(__file__).with_name("misdeliver.py"),
        scenario.run.run_id,
        json.dumps(event),
    ]
    subprocess.run(command, env=cluster.env, check=True)
    scenario.wait_for_line("another trigger's event")

    assert [scenario.finish()["job_id"]] == [charge.job_id for charge in scenario.charges]
    assert scenario.run.task("job")["try_number"] == 1


@together
def test_a_run_that_is_deleted_and_created_again_is_a_new_run(cluster, services):
    scenario = Scenario(cluster, services, "blocking", Plan(duration=0, answer="Old"), AT_ONCE)
    scenario.finish()
    # The executor's report of the old task would be taken for the new one's, which has the same key.
    reported = re.compile(f"Received executor event.*{scenario.run.run_id}")
    scenario.wait_for("the executor", lambda: reported.search(cluster.processes["scheduler"].log.read_text()))
    scenario.run.delete()
    cluster.api.trigger("blocking", {"question": scenario.question}, scenario.run.run_id)
    assert scenario.finish()["answer"] == scenario.charges[1].answer != "Old"


@together
@both_services
def test_the_pause_before_a_resubmission_holds_no_worker(cluster, services, job_ids):
    plans = Plan(duration=0, outcome="upstream_error"), Plan(duration=0, answer="a\0b\ud800")
    scenario = Scenario(cluster, services, "deferred", *plans, job_ids=job_ids)
    result = scenario.finish()

    first, second = scenario.charges
    assert (result["answer"], result["attempts"]) == ("a\ufffdb\ufffd", 2)
    assert first.idempotency_key != second.idempotency_key
    assert second.at - first.ended_at >= 5
    assert len(scenario.lines("Pausing task as DEFERRED")) == scenario.run.task("job")["try_number"] == 1


@together
def test_a_permanent_failure_leaves_no_variable_and_the_key_in_no_message(cluster, services):
    echo = Plan(duration=0, outcome="invalid_request", message=f"Bad key {cluster.key}")
    scenario = Scenario(cluster, services, "deferred", echo)
    assert "Bad key ***" in scenario.error()["message"]
    assert scenario.noted_by_callback()["code"] == "invalid_request"
    scenario.wait_for("the Variable to go", lambda: not scenario.variables)


@together
@both_services
def test_wait_timeout_holds_while_deferred(cluster, services, job_ids):
    scenario = Scenario(cluster, services, "deferred", job_ids=job_ids, wait_timeout=5)
    assert scenario.error()["code"] == "wait_timeout"
    assert len(scenario.charges) == 1


@together
@both_services
def test_execution_timeout_holds_while_deferred(cluster, services, job_ids):
    scenario = Scenario(cluster, services, "limited", job_ids=job_ids)
    error = scenario.error()

    [charge] = scenario.charges
    assert (error["code"], error["job_id"]) == ("execution_timeout", charge.job_id if job_ids else None)
    assert scenario.noted_by_callback()["type"] == "AirflowTaskTimeout"
    assert scenario.run.task("job")["duration"] >= 30


@together
def test_a_rescheduled_sensor(cluster, services):
    scenario = Scenario(cluster, services, "rescheduled", job_ids=True)
    scenario.wait_for_line("UP_FOR_RESCHEDULE")
    assert [scenario.finish()["answer"]] == [charge.answer for charge in scenario.charges]


@together
def test_of_the_runs_that_catch_up_only_the_latest_buys(cluster, services):
    services.plan(*[AT_ONCE] * 4, match="Catching up?")
    cluster.api.unpause("catching_up")

    def states():
        return [run.task("job")["state"] for run in cluster.api.runs("catching_up")]

    wait_until(
        lambda: "success" in (now := states()) and set(now) <= {"skipped", "success"}, "runs", PATIENCE, 2
    )
    *earlier, latest = states()
    assert (set(earlier), latest) == ({"skipped"}, "success")
    assert [charge.query for charge in services.charges].count("Catching up?") == 1


if VERSION >= (3, 4):

    @together
    def test_two_turns_of_a_loop_are_two_jobs(cluster, services):
        scenario = Scenario(cluster, services, "looped", AT_ONCE, AT_ONCE)
        assert scenario.end() == "success"
        assert len({charge.idempotency_key for charge in scenario.charges}) == 2


@together
def test_the_mapped_example_keeps_to_its_pool(cluster, services):
    def charges():
        return [charge for charge in services.charges if "supply outlook" in charge.query]

    run = cluster.api.trigger("brime_mapped_questions")
    wait_until(lambda: len(charges()) >= 2, "a full pool", PATIENCE, 1)
    assert [task["state"] for task in run.tasks()].count("deferred") == len(charges()) == 2
    services.plan(AT_ONCE, match="supply outlook")
    services.finish("supply outlook")
    assert run.wait(PATIENCE) == "success"
    assert len(charges()) == 3


def test_a_triggerer_that_keeps_restarting_stays_within_max_attempts_and_the_deadlines(cluster, services):
    def start(dag_id, **conf):
        return Scenario(cluster, services, dag_id, **conf)

    inline = [start("deferred"), start("deferred", depth="deep")]
    exhausted = start("deferred", max_attempts=2)
    inline_batch = start("batch", max_attempts=2)
    with_ids = deep, build, batch = (
        start("deferred", job_ids=True),
        start("build"),
        start("batch", job_ids=True),
    )

    def wait_for_sends(count):
        for scenario in (*inline, exhausted):
            scenario.wait_for_charges(min(count, 2) if scenario is exhausted else count)
        inline_batch.wait_for_charges(2 * min(count, 2))

    wait_for_sends(1)
    build.wait_for_state("deferred")
    batch.wait_for_line("Submitted", times=2)
    deep.wait_for_job_id()
    overdue = start("deferred", job_ids=True, wait_timeout=15)
    overdue.wait_for_job_id()
    cluster.kill("triggerer")

    limited = start("limited")
    assert limited.error()["code"] == "execution_timeout"  # with no triggerer at all
    assert limited.charges == []
    restarted = time.time()
    cluster.start("triggerer")
    assert overdue.error()["code"] == "wait_timeout"
    # Its deadline had passed, so the new trigger took a last look and did not listen again.
    later = [
        sent for sent in services.requests if overdue.charges[0].job_id in sent.path and sent.at > restarted
    ]
    assert [sent.route for sent in later] == ["status"]

    wait_for_sends(2)
    cluster.kill("triggerer")
    cluster.start("triggerer")
    wait_for_sends(3)
    for scenario in (*inline, *with_ids):
        services.finish(scenario.question)

    for scenario in inline:
        assert scenario.finish()["attempts"] == len(scenario.charges) == 3
    assert (exhausted.error()["code"], len(exhausted.charges)) == ("answer_lost", 2)
    assert [deep.finish()["answer"]] == [charge.answer for charge in deep.charges]
    assert [build.finish()["build_id"]] == [charge.job_id for charge in build.charges]
    assert batch.finish()["answered"] == len(batch.charges) == 2
    assert (inline_batch.error()["code"], len(inline_batch.charges)) == ("batch_incomplete", 4)


def test_the_key_is_in_no_file_and_every_variable_that_is_left_expires(cluster):
    files = [path for path in cluster.home.rglob("*") if path.is_file()]  # logs, results and any SQLite file
    assert [path for path in files if path.exists() and cluster.key.encode() in path.read_bytes()] == []
    entries = [each for each in cluster.api.variables() if each["key"].startswith("brime_job.")]
    assert all(json.loads(entry["value"])["expires_at"] for entry in entries)
