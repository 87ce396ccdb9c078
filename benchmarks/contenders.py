"""Runs one contender in a fresh process: `python -m benchmarks.contenders NAME URL KEY JOBS MODE VARIANT`.

It imports only what the contender needs, and prints what it measured as JSON.
"""

import json
import sys
import time

from benchmarks.cases import options

name, url, key, jobs, mode, variant = sys.argv[1:]
questions = [f"Question {number}?" for number in range(int(jobs))]
ours = options(mode, variant)
depth = {} if mode == "inline" else {"depth": "deep"}
seen_at = {}
baseline = {}


def peak_mb():
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def begin():
    baseline.update(cpu=time.process_time(), mb=peak_mb(), at=time.time())


def got(question, answer):
    assert answer, question
    seen_at[question] = time.time()


def in_threads(ask):
    begin()
    if len(questions) == 1:
        return ask(questions[0])
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(questions)) as threads:
        return list(threads.map(ask, questions))


def on_a_loop(make_client, ask):
    import asyncio

    async def main():
        async with make_client() as client:
            begin()
            await asyncio.gather(*(ask(client, question) for question in questions))

    asyncio.run(main())


def ours_blocking():
    from brime_common import BrimeClient

    with BrimeClient(key, url) as client:
        in_threads(lambda question: got(question, client.research(question, **ours).answer))


def ours_asyncio():
    from brime_common import AsyncBrimeClient

    async def ask(client, question):
        got(question, (await client.research(question, **ours)).answer)

    on_a_loop(lambda: AsyncBrimeClient(key, url), ask)


def sdk_blocking():
    from brime import Brime

    with Brime(key, base_url=url) as client:
        in_threads(lambda question: got(question, client.research(question, wait=True, **depth).answer))


def sdk_asyncio():
    from brime import AsyncBrime

    async def ask(client, question):
        got(question, (await client.research(question, wait=True, **depth)).answer)

    on_a_loop(lambda: AsyncBrime(key, base_url=url), ask)


def sdk_asyncio_stream():
    from brime import AsyncBrime

    async def ask(client, question):
        async for event in await client.research_stream(query=question):  # its README omits the await
            if event.event == "complete":
                return got(question, event.data["answer"])
        raise AssertionError(question)

    on_a_loop(lambda: AsyncBrime(key, base_url=url), ask)


globals()[name]()
print(json.dumps({"seen_at": seen_at, "total_cpu": time.process_time(), "ended": time.time(), **baseline}))
