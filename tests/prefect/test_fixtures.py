"""The shipped `run_flow` fixture, in a user's own project."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "prefect.md").read_text()

MORE = """
from prefect import flow

from brime_common.testing import Fault
from brime_prefect import BrimeCredentials, aresearch, research


def test_no_pause_is_real(run_flow, simulator):
    simulator.fault(Fault("research", "error", status=429, code="rate_limited", retry_after=500))
    simulator.plan(Plan(outcome="upstream_error"))

    @flow(retries=1, retry_delay_seconds=3600)
    def ask():
        return research.submit("Why?", max_attempts=1, credentials=BrimeCredentials.load("default")).result()

    assert run_flow(ask).answer == simulator.charges[1].answer


async def test_an_async_flow(run_flow, simulator):
    simulator.fault(Fault("research", "error", status=429, code="rate_limited", retry_after=500))

    @flow
    async def ask():
        return await aresearch("Why?")

    assert (await run_flow(ask)).answer == simulator.charges[0].answer


def test_other_calls_keep_the_real_clock(run_flow):
    run_flow(flow(lambda: research("Why?")))
    assert BrimeCredentials.load("default").get_async_client().http.clock.pause(60) == 60
"""


def test_the_documented_test_passes_with_no_set_up_and_no_pauses(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    (tmp_path / "first_flow.py").write_text(blocks[0])
    (tmp_path / "conftest.py").write_text(next(code for code in blocks if "pytest_plugins" in code))
    (tmp_path / "test_flow.py").write_text(next(code for code in blocks if "run_flow" in code) + MORE)
    # The user's settings name a server, here one that is not there, and a ledger. Neither may be used.
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "home"), "BRIME_LEDGER": str(tmp_path / "real.db")}

    command = [sys.executable, "-m", "pytest", "-q", "--asyncio-mode=auto"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=280)

    assert "4 passed" in done.stdout, done.stdout[-5000:] + done.stderr[-2000:]
    assert not (tmp_path / "real.db").exists()
    assert not (tmp_path / "home" / "prefect.db").exists()
