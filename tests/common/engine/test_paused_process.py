import signal
import subprocess
import sys

import pytest

from harness.processes import wait_until

JOBS = 20
PROGRAM = """
import asyncio, sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from brime_common import AsyncBrimeClient, BrimeClient

questions = [f"Question {number}?" for number in range(int(sys.argv[1]))]
options = {"follow": sys.argv[2], "wait_timeout": 3}

async def ask_all():
    async with AsyncBrimeClient() as brime:
        return await asyncio.gather(*(brime.research(each, **options) for each in questions))

if sys.argv[3] == "requests":
    answers = ThreadPoolExecutor(len(questions)).map(partial(BrimeClient().research, **options), questions)
else:
    answers = asyncio.run(ask_all())
print(len(list(answers)))
"""


def test_answers_that_arrive_while_the_process_is_stopped_past_its_deadline_are_read(simulated_services):
    sim = simulated_services
    sim.configure(duration=600, job_ids=False, essays=True)
    children = []
    for transport in ("requests", "aiohttp"):
        for follow in ("auto", "poll"):
            command = [sys.executable, "-c", PROGRAM, str(JOBS), follow, transport]
            children.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            wait_until(lambda: len(sim.charges) == JOBS * len(children), "the requests", interval=0.02)
            children[-1].send_signal(signal.SIGSTOP)
    sim.finish()
    with pytest.raises(subprocess.TimeoutExpired):
        children[-1].wait(5)
    for child in children:
        child.send_signal(signal.SIGCONT)
    assert [child.communicate()[0] for child in children] == [f"{JOBS}\n"] * 4
    assert len(sim.charges) == 4 * JOBS
