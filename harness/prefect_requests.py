"""Counts a fan-out's requests to Prefect's API, logs aside: `python -m harness.prefect_requests`."""

from __future__ import annotations

import os
import random
import tempfile
import time
from pathlib import Path
from typing import Any

from brime_common.testing import BRIME_KEY, Plan, SimulatorProcess
from harness.prefect_gateway import Gateway, prefect_gateway
from harness.prefect_server import isolated_settings, prefect_server

SECONDS = 5, 25  # the shortest job and the longest


def measure(gateway: Gateway, sim: SimulatorProcess, tasks: int, runner: Any, retries: int = 0) -> str:
    from prefect import flow
    from prefect.runtime import flow_run

    from brime_prefect import research

    sim.reset()
    # Where jobs must wait for a worker, short ones show the same pattern sooner.
    scale = 0.1 if runner else 1
    sim.plan(*(Plan(duration=scale * random.Random(n).uniform(*SECONDS)) for n in range(tasks)))
    gateway.seen.clear()

    @flow(retries=retries, task_runner=runner)
    def fan_out() -> None:
        research.map([f"Question {number}?" for number in range(tasks)]).result()
        assert flow_run.run_count > retries

    fan_out()
    late = time.time() - max(charge.ended_at or 0 for charge in sim.charges)
    assert len(sim.charges) == tasks
    return f"{gateway.count()} requests, ending {late:.1f} s after the last job"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        prefect_server(Path(home)) as server,
        prefect_gateway(server.url) as gateway,
        SimulatorProcess(job_ids=False) as sim,
    ):
        # Prefect reads its settings on import. The user's own could name their Cloud workspace.
        for name in [name for name in os.environ if name.startswith(("PREFECT_", "BRIME_"))]:
            del os.environ[name]
        os.environ |= isolated_settings(Path(home), gateway.server_port)
        os.environ |= {"BRIME_API_KEY": BRIME_KEY, "BRIME_BASE_URL": sim.url}
        os.environ["PREFECT_LOGGING_LEVEL"] = "CRITICAL"
        from prefect.events.worker import EventsWorker
        from prefect.task_runners import ProcessPoolTaskRunner, ThreadPoolTaskRunner

        for tasks in (1, 10, 20, 100):
            print(f"{tasks} tasks:", measure(gateway, sim, tasks, None), flush=True)
        print("100 tasks and a retry:", measure(gateway, sim, 100, None, retries=1), flush=True)
        print("100 tasks, 8 threads:", measure(gateway, sim, 100, ThreadPoolTaskRunner(8)), flush=True)
        print("20 tasks, 2 processes:", measure(gateway, sim, 20, ProcessPoolTaskRunner(2)), flush=True)
        EventsWorker.drain_all()


if __name__ == "__main__":
    main()
