"""A batch in a process of its own, killed at seeded random points and then run to its end."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
from upath import UPath

from brime_common.testing import Plan
from harness.processes import wait_until

PROGRAM = """
import json, sys
from brime_common import BrimeClient
with BrimeClient() as brime:
    brime.research_batch(**json.loads(sys.argv[1]))
"""
QUESTIONS = [f"Question {number}?" for number in range(24)]


def start(prelude="", **options):
    arguments = {"questions": QUESTIONS, "run": "r", "concurrency": 4, "allow_failures": True, **options}
    return subprocess.Popen([sys.executable, "-c", prelude + PROGRAM, json.dumps(arguments)])


def rows_in(folder):
    return [json.loads(line) for line in (folder / "r" / "results.jsonl").read_text().splitlines()]


def kill_and_finish(simulator, folder, seed, kills, **options):
    """Returns the rows, after checking that no answer which was saved before a kill is lost."""
    luck = random.Random(seed)
    simulator.plan(*(Plan(duration=luck.uniform(0.01, 0.2)) for _ in QUESTIONS))
    saved = {}
    for charges in sorted(luck.sample(range(1, len(QUESTIONS)), kills)):
        with start(result_path=str(folder), **options) as process:
            seen = len(simulator.charges)
            wait_until(
                lambda: len(simulator.charges) >= max(charges, seen + 1) or process.poll() is not None,  # noqa: B023
                "the next charge",
                interval=0.001,
            )
            time.sleep(luck.choice([0, luck.uniform(0, 0.1)]))
            process.kill()
        folder.fs.invalidate_cache()
        for path in (folder / "r").glob("answers/*.json"):
            row = json.loads(path.read_bytes())
            saved.setdefault(row["question"], row["answered_at"])
    assert start(result_path=str(folder), **options).wait() == 0

    folder.fs.invalidate_cache()
    rows = rows_in(folder)
    answers = {charge.query: charge.answer for charge in simulator.charges}
    assert [row["question"] for row in rows] == QUESTIONS
    assert all(row["answer"] == answers[row["question"]] for row in rows if row["status"] == "answered")
    assert saved.items() <= {row["question"]: row["answered_at"] for row in rows}.items()
    assert sum(charge.credits for charge in simulator.charges) <= sum(row["credits"] for row in rows)
    assert sum(row["credits"] for row in rows) <= options["max_credits"]
    return rows


def test_deep_jobs_are_all_answered_and_each_bought_once(simulated_services, tmp_path):
    rows = kill_and_finish(simulated_services, UPath(tmp_path), 1, kills=4, depth="deep", max_credits=120)

    assert {row["status"] for row in rows} == {"answered"}
    assert Counter(charge.query for charge in simulated_services.charges) == Counter(QUESTIONS)


@pytest.mark.parametrize(("max_credits", "least_answered"), [(130, 14), (180, 24)])
def test_inline_calls_lost_in_a_kill_are_bought_again_only_within_the_budget(
    simulated_services, tmp_path, max_credits, least_answered
):
    rows = kill_and_finish(simulated_services, UPath(tmp_path), 3, kills=3, max_credits=max_credits)

    assert sum(row["status"] == "answered" for row in rows) >= least_answered
    assert {row["error"]["code"] for row in rows if row["error"]} <= {"over_budget"}


def test_a_deep_batch_that_is_killed_twice_keeps_to_its_cap(simulated_services, tmp_path, job_ids):
    simulated_services.configure(duration=600, job_ids=job_ids)
    options = {"questions": QUESTIONS[:4], "result_path": str(tmp_path), "depth": "deep", "max_credits": 20}
    for _ in range(2):
        route = "stream" if job_ids else "research"
        seen = simulated_services.request_counts[route]
        with start(**options) as process:
            wait_until(
                lambda: simulated_services.request_counts[route] >= seen + 4 or process.poll() is not None,  # noqa: B023
                "four waits",
            )
            process.kill()
    simulated_services.finish()

    assert start(**options).wait() == 0

    charged = sum(charge.credits for charge in simulated_services.charges)
    assert charged == sum(row["credits"] for row in rows_in(tmp_path)) == 20
    assert {row["status"] for row in rows_in(tmp_path)} == {"answered" if job_ids else "failed"}


def test_it_fits_itself_to_the_limit_on_open_files(simulated_services, tmp_path):
    simulated_services.configure(duration=1)
    limited = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))"
    questions = [f"{number}?" for number in range(300)]

    process = start(
        limited, questions=questions, result_path=str(tmp_path), concurrency=300, allow_failures=False
    )

    assert (process.wait(), len(simulated_services.charges)) == (0, 300)


def test_on_an_object_store(simulated_services, s3):
    s3 = s3.options
    folder = UPath("s3://research/daily", **s3)

    rows = kill_and_finish(
        simulated_services, folder, 4, kills=2, depth="deep", max_credits=120, storage_options=s3
    )

    assert {row["status"] for row in rows} == {"answered"}
    assert len(simulated_services.charges) == len(QUESTIONS)
    assert QUESTIONS[0] in (folder / "r" / "report.html").read_text()


def test_a_paused_process_is_replaced_and_buys_and_writes_nothing_when_it_wakes(simulated_services, tmp_path):
    simulated_services.configure(duration=0.2)
    options = {"result_path": str(tmp_path), "depth": "deep", "max_credits": 120}
    with start(**options) as paused:
        wait_until(lambda: simulated_services.request_counts["stream"] >= 4, "the first jobs", interval=0.001)
        os.kill(paused.pid, signal.SIGSTOP)
        try:
            assert start(**options).wait() == 0
            written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}
        finally:
            os.kill(paused.pid, signal.SIGCONT)

    assert paused.returncode == 0
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")} == written
    assert {row["status"] for row in rows_in(tmp_path)} == {"answered"}
    assert len(simulated_services.charges) == len(QUESTIONS)
