import asyncio
import ctypes
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from brime_common.http import background

FORKING = """
import asyncio, gc, os, psutil
from brime_common import AsyncBrimeClient, BrimeClient
from brime_common.http import background

blocking, shared = BrimeClient(), AsyncBrimeClient()

def ask(query):
    assert blocking.search(query).results
    assert background.run(lambda _: shared.search(query)).results
    return {each.laddr for each in psutil.Process().net_connections()}

inherited = ask("before")
if not os.fork():
    own = ask("child") - inherited
    gc.collect()
    os._exit(len(own) != 2)
assert os.wait()[1] == 0
assert ask("after") == inherited
"""


def test_results_errors_and_calls_come_to_the_waiting_thread():
    threads = []

    async def main(caller):
        caller.post(lambda: threads.append(threading.current_thread()))
        with pytest.raises(ZeroDivisionError):
            await caller.call(divmod, 1, 0)
        return await caller.call(threading.current_thread), threading.current_thread()

    called_in, ran_in = background.run(main)
    assert threads == [called_in] == [threading.current_thread()] != [ran_in]
    with pytest.raises(ZeroDivisionError):
        background.run(lambda caller: caller.call(divmod, 1, 0))


def test_a_crowd_of_waiting_threads_wakes_no_more_often_than_a_few():
    size = 400
    everyone = asyncio.Barrier(size)

    async def main(caller):
        await caller.call(int)  # so its thread has begun to wait
        await everyone.wait()
        wake_ups_a_second = size / background.time_slice()
        await everyone.wait()
        return wake_ups_a_second

    with ThreadPoolExecutor(size) as threads:
        assert max(threads.map(background.run, [main] * size)) <= 500
    assert background.time_slice() == 0.2


def test_an_interrupt_cancels_the_work_and_lets_it_clean_up():
    steps = []

    async def main(_):
        try:
            await asyncio.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            steps.append("cleaned up")

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            background.run(main)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert steps == ["cleaned up"]


def test_a_fork_gets_its_own_loop_and_connections(simulated_services):
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=120)
    assert len(simulated_services.charges) == 6


def test_a_wait_off_the_main_thread_can_be_interrupted():
    started, steps = threading.Event(), []

    async def main(caller):
        try:
            caller.post(started.set)
            await asyncio.Event().wait()
        finally:
            steps.append("cleaned up")

    def wait():
        with suppress(TimeoutError):
            background.run(main)

    thread = threading.Thread(target=wait, daemon=True)
    thread.start()
    started.wait()
    # How an orchestrator times out a task in a worker thread.
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(TimeoutError))
    thread.join(60)
    assert steps == ["cleaned up"]
