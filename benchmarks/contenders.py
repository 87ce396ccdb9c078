"""Runs one contender in a fresh process: `python -m benchmarks.contenders NAME URL KEY JOBS MODE`.

It imports only what the contender needs, and prints what it measured as JSON.
"""

import json
import sys
import time

name, url, key, jobs, mode = sys.argv[1:]
questions = [f"Question {number}?" for number in range(int(jobs))]
depth = {"depth": "deep"} if mode == "deep" else {}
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
        in_threads(lambda question: got(question, client.research(question, **depth).answer))


def ours_asyncio():
    from brime_common import AsyncBrimeClient

    async def ask(client, question):
        got(question, (await client.research(question, **depth)).answer)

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


def bare_aiohttp():
    """The floor: the same two requests and the same bytes, with only the job's id picked out."""
    import aiohttp

    async def ask(session, question):
        body = {"query": question, **depth}
        async with session.post("/v1/research", json=body, headers={"Idempotency-Key": question}) as reply:
            job_id = (await reply.json())["job_id"]
        size = 0
        async with session.get(f"/v1/research/{job_id}/stream") as reply:
            async for chunk in reply.content.iter_any():
                size += len(chunk)
        got(question, size)

    def session():
        headers = {"Authorization": f"Bearer {key}"}
        return aiohttp.ClientSession(url, headers=headers, connector=aiohttp.TCPConnector(limit=0))

    on_a_loop(session, ask)


def ours_batch():
    import tempfile

    from brime_common import BrimeClient

    def saved(progress):
        got(progress.question, progress.status == "answered")

    with tempfile.TemporaryDirectory() as folder, BrimeClient(key, url) as client:
        client.research_batch(["Warm up"], folder, **depth)
        begin()
        client.research_batch(questions, folder, concurrency=500, on_progress=saved, **depth)
        finish()


def finish():
    if "total_cpu" not in baseline:
        baseline.update(total_cpu=time.process_time(), ended=time.time())


globals()[name]()
finish()
print(json.dumps({"seen_at": seen_at, **baseline}))
