import asyncio
import threading

import pytest

from brime_common.http import background


async def test_the_work_runs_on_the_loop_that_blocking_callers_share():
    async def own_loop(*_):
        return asyncio.get_running_loop()

    shared = await background.run_from_loop(own_loop)
    assert shared is background.run(own_loop)
    assert shared is not asyncio.get_running_loop()


async def test_a_cancelled_caller_waits_for_the_work_to_unwind():
    started, unwound = threading.Event(), threading.Event()

    async def work():
        try:
            started.set()
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.05)
            unwound.set()

    caller = asyncio.create_task(background.run_from_loop(work))
    await asyncio.to_thread(started.wait)
    caller.cancel()
    with pytest.raises(asyncio.CancelledError):
        await caller
    assert unwound.is_set()
