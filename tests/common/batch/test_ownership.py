"""Whose run it is, and the two phases as an orchestrator uses them."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from brime_common import AsyncBrimeClient, BatchIncomplete, InvalidInput, JobError, read_results
from brime_common.batch.batch import Batch
from brime_common.testing import BRIME_KEY, Plan

OURS, THEIRS = ["A?", "B?", "C?"], ["X?", "Y?", "A?"]


def questions_in(manifest):
    return [row.question for row in read_results(manifest)]


@pytest.fixture
async def brime(simulator, clock):
    simulator.configure(duration=0.01)
    async with AsyncBrimeClient(BRIME_KEY, simulator.url, clock=clock) as client:
        yield client


def test_batches_that_start_together_are_separate_runs_and_all_in_the_history(run_batch, tmp_path):
    lists = [[f"List {number}?"] for number in range(8)]
    with ThreadPoolExecutor(8) as threads:
        manifests = list(threads.map(run_batch, lists))

    assert [questions_in(manifest) for manifest in manifests] == lists
    assert all(manifest.run in (tmp_path / "index.html").read_text() for manifest in manifests)
    later = read_results(run_batch([question for (question,) in lists]))
    assert [row.compared_with for row in later] == [manifest.run for manifest in manifests]


def test_default_names_differ_within_one_instant(tmp_path):
    assert len({Batch(OURS, tmp_path).options["run"] for _ in range(200)}) == 200


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (OURS, THEIRS),
        ([{"id": 1, "question": "A?"}], [{"id": 1, "question": "X?"}]),
    ],
)
def test_another_list_cannot_take_a_runs_name(run_batch, simulator, first, second):
    manifest = run_batch(first, run="r")
    rows = read_results(manifest)

    with pytest.raises(InvalidInput, match="run: 'r' holds the answers to another list"):
        run_batch(second, run="r")

    assert (read_results(manifest), len(simulator.charges)) == (rows, len(first))


def test_an_edited_list_resumes(run_batch, simulator):
    run_batch(OURS, run="r")

    assert questions_in(run_batch(["C?", "A?", "D?", "E?"], run="r")) == ["C?", "A?", "D?", "E?"]
    assert len(simulator.charges) == 5


async def test_a_run_belongs_to_its_task(brime, tmp_path):
    def batch(questions, owner, logical_run="monday"):
        return Batch(questions, tmp_path, run="r", owner=owner, logical_run=logical_run)

    early = batch([*OURS, "D?"], "dag.other").save()  # before the run had an owner
    await batch(OURS, "dag.task").run(brime)

    with pytest.raises(InvalidInput, match=r"belongs to dag\.task"):
        batch([*OURS, "D?"], "dag.other").save()
    with pytest.raises(InvalidInput, match=r"belongs to dag\.task"):
        await Batch.open(tmp_path, **early).fetch(brime)
    with pytest.raises(InvalidInput, match="another list"):
        batch(THEIRS, "dag.task", "a manual run").save()
    assert questions_in(await batch(THEIRS, "dag.task").run(brime)) == THEIRS


async def test_the_phases_share_only_json_and_the_folder(brime, tmp_path, simulator):
    rows = [{"id": "acme", "company": "Acme"}]
    batch = Batch(rows, tmp_path, template="Who runs {company}?", fields={"ceo": "text"}, max_credits=5)
    arguments = json.loads(json.dumps(batch.save()))
    assert "Acme" not in str(arguments)

    await Batch.open(tmp_path, **arguments).fetch(brime)
    assert not list(tmp_path.glob("*/results.jsonl"))
    manifest = Batch.open(tmp_path, **arguments, extractor=lambda result: {"ceo": "Ada"}).read()

    (row,) = read_results(manifest)
    assert (row.data, row.fields, manifest.max_credits) == ({"company": "Acme"}, {"ceo": "Ada"}, 5)
    with pytest.raises(InvalidInput, match="does not see the questions"):
        Batch.open(tmp_path / "another machine", **arguments)


async def test_a_list_that_was_edited_between_the_phases_is_not_read_as_ours(brime, tmp_path):
    ours = Batch(OURS, tmp_path, run="r")
    await ours.fetch(brime)
    await Batch([*OURS[:2], "D?"], tmp_path, run="r").run(brime)

    with pytest.raises(JobError) as caught:
        ours.read()
    assert caught.value.code == "superseded"


async def test_restarts_within_one_try_keep_to_max_attempts(brime, tmp_path, simulator, deep, job_ids):
    simulator.configure(duration=600)
    arguments = Batch(["A?"], tmp_path, max_attempts=2, **deep).save()

    for _ in range(2):
        seen = len(simulator.requests)
        fetch = asyncio.create_task(Batch.open(tmp_path, **arguments).fetch(brime))
        while not any(job_ids != bool(request.body) for request in simulator.requests[seen:]):
            await asyncio.sleep(0.01)
        fetch.cancel()
        await asyncio.wait([fetch])
    simulator.finish()
    await Batch.open(tmp_path, **arguments).fetch(brime)

    assert len(simulator.charges) == (1 if job_ids else 2)


async def test_retry_failed_asks_once_in_each_try(brime, tmp_path, simulator, deep):
    simulator.plan(*[Plan(outcome="timeout")] * 9)
    batch = Batch(["A?"], tmp_path, retry_failed=True, **deep)

    for tries in (1, 2):
        arguments = batch.save()
        for _ in range(2):
            await Batch.open(tmp_path, **arguments).fetch(brime)
        assert len(simulator.charges) == tries
    with pytest.raises(BatchIncomplete, match="1 timeout"):
        Batch.open(tmp_path, **arguments).read()


async def test_a_job_that_ended_while_nobody_waited_is_collected_after_its_deadline(
    brime, tmp_path, simulator, clock
):
    simulator.configure(duration=600)
    arguments = Batch(["A?"], tmp_path, depth="deep").save()
    fetch = asyncio.create_task(Batch.open(tmp_path, **arguments).fetch(brime))
    while not simulator.request_counts["stream"]:
        await asyncio.sleep(0.01)
    fetch.cancel()
    await asyncio.wait([fetch])
    simulator.finish()
    clock.skip(3600)

    assert (await Batch.open(tmp_path, **arguments).run(brime)).answered == len(simulator.charges) == 1
