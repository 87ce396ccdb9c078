"""Many streams that speak at once must leave the event loop free for others, as in a triggerer."""

import asyncio
from collections import Counter

from brime_common import AsyncBrimeClient

JOBS = 200


async def test_a_burst_of_answers_is_spread_over_turns_of_the_loop(simulated_services):
    simulated_services.configure(duration=600)
    listening, ends, turn = set(), Counter(), 0

    async def ask(number):
        await brime.research(f"question {number}", depth="deep", on_event=lambda _: listening.add(number))
        ends[turn] += 1

    async with AsyncBrimeClient() as brime:
        asking = asyncio.gather(*map(ask, range(JOBS)))
        while len(listening) < JOBS:
            await asyncio.sleep(0.05)
        simulated_services.finish()  # blocks, so that the answers pile up
        while not asking.done():
            turn += 1
            await asyncio.sleep(0)
        await asking

    assert max(ends.values()) <= JOBS / 3
