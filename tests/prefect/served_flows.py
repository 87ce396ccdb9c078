"""Served by test_deployments.py, in a process of its own."""

import os
from pathlib import Path

from prefect import flow, serve
from prefect.flow_runs import suspend_flow_run
from prefect.runtime import flow_run

from brime_prefect import build_agent, research


@flow
def mixed(pid_file: str):
    Path(pid_file).write_text(str(os.getpid()))
    finished = [research("finished inline"), research("finished deep", depth="deep")]
    running = [
        research.submit("running deep", depth="deep"),
        build_agent.submit("https://www.youtube.com/@running"),
    ]
    answers = [result.answer for result in [*finished, running[0].result()]]
    Path(pid_file).with_name("answers").write_text(repr([*answers, running[1].result().build_id]))


@flow
def approved(pid_file: str):
    Path(pid_file).write_text(str(os.getpid()))
    research("to be approved")
    if flow_run.run_count == 1:  # resuming does not count as a try
        suspend_flow_run(key="approval")
    build_agent("https://www.youtube.com/@private")


@flow
def wide(pid_file: str):
    """It names its process once three of its twelve tasks have ended."""
    futures = research.map([f"question {number:02}" for number in range(12)], depth="deep")
    for future in futures[:3]:
        future.wait()
    Path(pid_file).write_text(str(os.getpid()))
    Path(pid_file).with_name("answers").write_text(repr([result.answer for result in futures.result()]))


if __name__ == "__main__":
    serve(*(each.to_deployment("served") for each in (mixed, approved, wide)))
