"""Storage that is remote, fails for a moment, or loses files."""

import asyncio
import random
import shutil
import threading
from contextlib import suppress

import pytest
from fsspec.implementations.local import LocalFileSystem

from brime_common import AsyncBrimeClient, BatchIncomplete, InvalidInput, JobError, read_results
from brime_common.batch.batch import Batch
from brime_common.testing import BRIME_KEY, Chaos

QUESTIONS = ["A?", "B?", "C?"]
SEEDS = 3


def test_writes_that_fail_for_a_second_are_tried_again(run_batch, simulator, tmp_path, deep):
    (tmp_path / "r").mkdir()
    blocker = tmp_path / "r/answers"
    blocker.touch()
    mend = threading.Timer(1, blocker.unlink)
    mend.start()

    assert run_batch(QUESTIONS, run="r", **deep).answered == len(simulator.charges) == 3
    mend.join()


async def test_an_answer_that_vanishes_fails_the_run_and_a_resume_gets_it(simulator, tmp_path, deep, job_ids):
    def delete_the_first(progress):
        if progress.done == 1:
            next(tmp_path.glob("r/answers/*")).unlink()

    options = {"run": "r", "concurrency": 1, "allow_failures": True, **deep}
    async with AsyncBrimeClient(BRIME_KEY, simulator.url) as brime:
        with pytest.raises(BatchIncomplete, match="1 storage_failed"):
            await brime.research_batch(QUESTIONS, tmp_path, on_progress=delete_the_first, **options)
        manifest = await brime.research_batch(QUESTIONS, tmp_path, **options)

    assert (manifest.answered, manifest.credits_used) == (3, 15 if job_ids else 20)


def test_lost_answers_come_back_from_the_results(run_batch, simulator, tmp_path):
    rows = read_results(run_batch(QUESTIONS, run="r"))
    shutil.rmtree(tmp_path / "r/answers")

    assert read_results(run_batch(QUESTIONS, run="r")) == rows
    assert len(simulator.charges) == len(list(tmp_path.glob("r/answers/*"))) == 3


@pytest.mark.usefixtures("impatient_storage")
def test_a_report_that_cannot_be_written_is_a_job_error_and_no_baseline(run_batch, simulator, tmp_path):
    (tmp_path / "r/report.html").mkdir(parents=True)
    with pytest.raises(JobError) as caught:
        run_batch(QUESTIONS, run="r")
    assert (caught.value.code, caught.value.retryable) == ("storage_failed", True)
    assert run_batch(QUESTIONS, reuse_for=600).changes.new == 3

    (tmp_path / "r/report.html").rmdir()
    assert run_batch(QUESTIONS, run="r").answered == len(simulator.charges) == 3


def test_shared_files_that_cannot_be_used_fail_no_run(run_batch, tmp_path, caplog):
    (tmp_path / "index.html").mkdir()
    (tmp_path / "_history").mkdir()
    (tmp_path / "_history/runs.json").write_text('{"format": 1, "runs": [')

    assert run_batch(QUESTIONS).answered == 3
    assert "index.html is not up to date" in caplog.text


@pytest.mark.parametrize("protocol", ["local", "file", "memory"])
def test_other_back_ends(run_batch, tmp_path, protocol):
    for _ in range(2):
        manifest = run_batch(QUESTIONS, result_path=f"{protocol}://{tmp_path}/new/folder")

    assert [row.change.kind for row in read_results(manifest)] == ["identical"] * 3


@pytest.mark.parametrize("protocol", ["ftp", "hdfs"])
def test_a_back_end_with_real_directories(run_batch, tmp_path, protocol):
    class Remote:
        """A path on fsspec's local back end, which makes no directory unasked."""

        fs, path = LocalFileSystem(), f"{tmp_path}/new/folder"

        def __str__(self):
            return f"{protocol}://example.invalid/folder"

    for run in ("first", "second"):
        manifest = run_batch(QUESTIONS, result_path=Remote(), run=run)

    assert manifest.changes.identical == len(read_results(tmp_path / "new/folder/second")) == 3


def test_a_question_costs_at_most_six_calls_on_s3(run_batch, s3, deep):
    options = {"result_path": "s3://research/daily", "storage_options": s3.options, **deep}
    questions = [f"{number}?" for number in range(40)]
    run_batch(questions, **options)
    s3.calls.clear()

    manifest = run_batch(questions, **options)

    assert manifest.changes.identical == 40
    assert sum("lease.json" not in call for call in s3.calls) <= 6 * 40  # the lease's calls go by the clock
    assert len(read_results(manifest, storage_options=s3.options)) == 40


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_no_damage_or_interleaving_loses_mixes_or_overspends(
    simulator, clock, tmp_path, monkeypatch, deep, seed
):
    """Runs overlap and are cancelled. In between, files are cut off, emptied and deleted, and so are runs.

    Of each answer, one copy is spared: its file or the run's results. So are the names of a run's job files.
    """
    luck = random.Random(seed)
    simulator.configure(duration=0.01, chaos=Chaos(seed=seed, rate=0.25))
    monkeypatch.setattr("brime_common.batch.holding.BEAT", 0.1)
    lists = {name: [f"{name} {number}?" for number in range(4)] for name in "ABC"}
    marks, cap = {}, 25  # a number in each run's questions tells its charges apart; ids join the history
    saved = {}  # (run, question): its answer, and when it came

    async def run(name, delay):
        mark = marks.setdefault(name, luck.randrange(10**8, 10**9))
        questions = [{"id": text, "question": f"{text} {mark}"} for text in lists[name[0]]]
        async with AsyncBrimeClient(BRIME_KEY, simulator.url, clock=clock) as brime:
            batch = Batch(questions, tmp_path, run=name, max_credits=cap, allow_failures=True, **deep)
            with suppress(TimeoutError, InvalidInput):  # it is refused if damage has used up its cap
                async with asyncio.timeout(delay):
                    return [each["question"] for each in questions], await batch.run(brime)

    def damage():
        files = sorted(path for path in tmp_path.rglob("*.*") if path.is_file())
        for path in luck.sample(files, min(len(files), 5)):
            is_copy = path.parent.name == "answers" or path.name == "results.jsonl"
            folder = path.parent.parent if path.parent.name == "answers" else path.parent
            if is_copy and folder.name not in whole:
                continue
            if is_copy:
                whole.discard(folder.name)
            if luck.random() < 0.3 and path.parent.name != "jobs":
                path.unlink()
            else:
                path.write_bytes(path.read_bytes()[: luck.choice([0, 9, 200])])

    answers_seen = 0
    for _ in range(8):
        names = luck.choices([f"{letter}{number}" for letter in "ABC" for number in "12"], k=4)
        delays = [luck.choice([None, None, luck.uniform(0, 0.1)]) for _ in names]
        outcomes = await asyncio.gather(*map(run, names, delays))
        whole = set()  # runs that have both copies of each answer just now
        for questions, manifest in filter(None, outcomes):
            if names.count(manifest.run) == 1:  # or a cancelled copy may have saved more since
                whole.add(manifest.run)
            rows = read_results(manifest)
            assert [row.question for row in rows] == questions
            for row in rows:
                assert (row.compared_with or manifest.run)[0] == manifest.run[0]
                if row.answer or (manifest.run, row.question) in saved:
                    assert row.question in row.answer
                    answer = (row.answer, row.answered_at)
                    assert saved.setdefault((manifest.run, row.question), answer) == answer
                    answers_seen += 1
        charges = simulator.charges
        for mark in marks.values():
            assert sum(charge.credits for charge in charges if str(mark) in charge.query) <= cap
        damage()
        if luck.random() < 0.3 and (tmp_path / names[0]).exists():
            shutil.rmtree(tmp_path / names[0])
            del marks[names[0]]
            saved = {place: answer for place, answer in saved.items() if place[0] != names[0]}
    assert answers_seen >= 8
