"""A batch in a process of its own, killed at seeded random points and then run to its end."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import boto3
import pytest
from moto.server import ThreadedMotoServer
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


@pytest.fixture
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
    boto3.client("s3", endpoint_url=url, region_name="us-east-1", **keys).create_bucket(Bucket="research")
    yield {"endpoint_url": url, "key": "testing", "secret": "testing"}
    server.stop()


def start(**options):
    arguments = {"questions": QUESTIONS, "run": "r", "concurrency": 4, "allow_failures": True, **options}
    return subprocess.Popen([sys.executable, "-c", PROGRAM, json.dumps(arguments)])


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


@pytest.mark.parametrize("seed", [1, 2])
def test_deep_jobs_are_all_answered_and_each_bought_once(simulated_services, tmp_path, seed):
    rows = kill_and_finish(simulated_services, UPath(tmp_path), seed, kills=4, depth="deep", max_credits=120)

    assert {row["status"] for row in rows} == {"answered"}
    assert Counter(charge.query for charge in simulated_services.charges) == Counter(QUESTIONS)


@pytest.mark.parametrize(("max_credits", "least_answered"), [(130, 14), (180, 24)])
def test_inline_calls_lost_in_a_kill_are_bought_again_only_within_the_budget(
    simulated_services, tmp_path, max_credits, least_answered
):
    rows = kill_and_finish(simulated_services, UPath(tmp_path), 3, kills=3, max_credits=max_credits)

    assert sum(row["status"] == "answered" for row in rows) >= least_answered
    assert {row["error"]["code"] for row in rows if row["error"]} <= {"over_budget"}


def test_on_an_object_store(simulated_services, s3):
    folder = UPath("s3://research/daily", **s3)

    rows = kill_and_finish(
        simulated_services, folder, 4, kills=2, depth="deep", max_credits=120, storage_options=s3
    )

    assert {row["status"] for row in rows} == {"answered"}
    assert len(simulated_services.charges) == len(QUESTIONS)
    assert QUESTIONS[0] in (folder / "r" / "report.html").read_text()


def test_a_paused_process_is_replaced_and_buys_nothing_when_it_wakes(simulated_services, tmp_path):
    simulated_services.configure(duration=0.2)
    options = {"result_path": str(tmp_path), "depth": "deep", "max_credits": 120}
    with start(**options) as paused:
        wait_until(lambda: simulated_services.request_counts["stream"] >= 4, "the first jobs", interval=0.001)
        os.kill(paused.pid, signal.SIGSTOP)
        try:
            assert start(**options).wait() == 0
        finally:
            os.kill(paused.pid, signal.SIGCONT)

    assert paused.returncode == 0
    assert {row["status"] for row in rows_in(tmp_path)} == {"answered"}
    assert len(simulated_services.charges) == len(QUESTIONS)
