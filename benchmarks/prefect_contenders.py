"""Runs one flow in a fresh process: `python -m benchmarks.prefect_contenders NAME JOBS VARIANT`.

The account and the Prefect server come from the environment. The last line printed is what it measured.
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

from prefect import flow, task, unmapped

from benchmarks.cases import options, saved_at, write_questions

name, jobs, variant = sys.argv[1:]
questions = [f"Question {number}?" for number in range(int(jobs))]
asked = options("inline", variant)


def each(ask, **options):
    """When each question's task run completed. One question is a direct call, and more are mapped."""
    if len(questions) == 1:
        states = [ask(questions[0], return_state=True, **options)]
    else:
        states = ask.map(questions, return_state=True, **{k: unmapped(v) for k, v in options.items()})
    assert all(state.result().answer for state in states)
    return {question: state.timestamp.timestamp() for question, state in zip(questions, states, strict=True)}


def ours():
    from brime_prefect import research

    return lambda: each(research, **asked)


def into_a_folder(answer_all):
    with tempfile.TemporaryDirectory() as folder:
        write_questions(folder, len(questions))
        answer_all(folder)
        return saved_at(folder)


def ours_batch():
    from brime_prefect import research_batch

    settings = {"run": "run", "concurrency": len(questions), **asked}
    return lambda: into_a_folder(lambda folder: research_batch(questions, folder, **settings))


def sdk_batch():
    from benchmarks.sdk_batch import answer_file

    return lambda: into_a_folder(lambda folder: task(answer_file)(folder, "inline"))


def sdk():
    from brime import Brime

    @task
    def ask(question):
        with Brime() as client:
            return client.research(question)

    return lambda: each(ask)


_, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))

began, cpu_before = time.time(), time.process_time()  # the contender's own imports count
seen_at = flow(globals()[name](), name=name)()
wall, cpu = time.time() - began, time.process_time() - cpu_before
# Not `ru_maxrss`, which on Linux starts at the parent's size.
status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
peak_mb = int(status["VmHWM"].split()[0]) / 1024
print(json.dumps({"seen_at": seen_at, "ended": began + wall, "wall": wall, "cpu": cpu, "peak_mb": peak_mb}))
