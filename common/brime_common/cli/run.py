"""`brime-pipelines run` and `brime-pipelines report`."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from brime_common.batch.batch import Batch
from brime_common.batch.folder import Folder
from brime_common.batch.history import History
from brime_common.batch.reader import read_questions
from brime_common.batch.report.outline import SECTIONS, amount, counted, spending, tally
from brime_common.batch.runner import BatchProgress
from brime_common.batch.stored import Manifest
from brime_common.batch.throttle import MOST
from brime_common.cli import output
from brime_common.cli.accounts import has_key, require_key
from brime_common.cli.descriptors import make_room_for
from brime_common.cli.exits import FAILED, INTERRUPTED, OK, REFUSED
from brime_common.cli.progress import Lines, display
from brime_common.cli.spelling import as_typed, command_line, keywords
from brime_common.display import one_line, without_password
from brime_common.engine.progress import WARNING
from brime_common.errors import BatchIncomplete, InvalidInput, JobError, NotSent, is_permanent_failure
from brime_common.http import background
from brime_common.services.brime.client import AsyncBrimeClient
from brime_common.services.brime.service import BRIME


def preview(file: str, out: str, options: Mapping[str, Any]) -> int:
    """Show what a run would do, and each question as it was read."""
    batch = _batch(file, out, options)
    questions = batch.questions.items
    account = AsyncBrimeClient().account if has_key(BRIME) else ""
    for number, item in enumerate(questions, 1):
        details = ({"id": item.id} if item.id_given else {}) | item.options
        own = "".join(f"  [{name}: {value}]" for name, value in details.items())
        output.result(f"{number:>4}. {one_line(item.question, 1000)}{own and '  ' + one_line(own)}")
    try:
        plan = batch.plan(account, time.time())
    except JobError as error:
        raise InvalidInput(f"result_path: cannot be read: {error.__cause__}") from error
    parts = {
        "repeated": plan.questions - plan.distinct,
        "already answered": plan.finished,
        "already sent": plan.distinct - plan.finished - plan.reusable - plan.to_send,
        "reusable": plan.reusable,
    }
    counts = "".join(f"{count:,} {label}, " for label, count in parts.items() if count)
    output.result(f"{counted(plan.questions, 'question')}: {counts}{plan.to_send:,} to send.")
    spent = f", on top of {amount(plan.credits_spent)} already spent" if plan.credits_spent else ""
    limit = batch.options.get("max_credits")
    cap = "Retries cost more; no budget is set" if limit is None else f"The budget is {amount(limit)}"
    output.result(f"Cost: {amount(plan.credits_needed)} credits at the list price{spent}. {cap}.")
    if "reuse_for" in batch.options and not account:
        output.result("Without BRIME_API_KEY, answers that could be reused are not counted.")
    output.result("Dry run: nothing was sent or written.")
    return OK


def run_batch(file: str, out: str, options: Mapping[str, Any]) -> int:
    batch = _batch(file, out, options)
    questions = batch.questions.items
    require_key(BRIME)
    make_room_for(min(batch.options.get("concurrency", MOST), len(questions)))
    name = batch.options["run"]
    resume = "To resume:\n  " + command_line(file=_from_anywhere(file), out=_from_anywhere(out), run=name)
    monitor = _Monitor(display(), batch.options.get("max_credits"))
    try:
        with monitor.display:
            monitor.begin(name, len(questions))
            manifest = background.run(partial(_answer, batch, Path(file).name, monitor))
    except BatchIncomplete as error:
        if error.code != "batch_incomplete":
            monitor.remedies[error.code] = error.remedy
        for code, remedy in monitor.remedies.items():
            output.note(one_line(f"{code}: {as_typed(remedy)}"))
        if monitor.resumable or error.retryable:
            output.note(resume)
        return _sum_up(Manifest.model_validate(error.manifest), FAILED)
    except KeyboardInterrupt:
        output.note(f"Interrupted. The answers so far are saved. {resume}")
        return INTERRUPTED
    except NotSent as error:  # the ledger has no room for the list
        output.note(f"Error: {error}")
        return REFUSED
    except Exception as error:
        if isinstance(error, InvalidInput) and not monitor.started:
            raise
        # Credits may have been spent, so this is no refusal. Most likely the storage failed.
        output.note(f"Error: could not finish the run: {one_line(str(error))}\n{resume}")
        return FAILED
    return _sum_up(manifest, OK)


def read_again(folder: str, options: Mapping[str, Any]) -> int:
    given = keywords(options)
    try:
        given["run"] = given.get("run") or _latest_run(folder)
        return _sum_up(Batch.open(folder, **given).read(), OK)
    except BatchIncomplete as error:
        output.note(as_typed(str(error)))
        return _sum_up(Manifest.model_validate(error.manifest), FAILED)
    except JobError as error:
        output.note(f"Error: {error}")
        return FAILED


def _batch(file: str, out: str, options: Mapping[str, Any]) -> Batch:
    given = keywords(options)
    questions = read_questions(file, column=given.pop("column", None), template=given.get("template"))
    return Batch(questions, out, **given)


def _latest_run(folder: str) -> str:
    history = History(Folder(folder))
    ended = [run for run, marker in history.runs().items() if marker.state != "open"]
    if not (runs := ended or [manifest.run for manifest in reversed(history.format1_manifests())]):
        raise InvalidInput(f"result_path: no run has ended in {without_password(folder)}")
    return runs[0]


class _Monitor:
    """Shows a batch's progress, and remembers what the command's ending depends on."""

    def __init__(self, display: Lines, budget: float | None) -> None:
        self.display = display
        self.started = False
        self.resumable = False
        self.remedies: dict[str, str] = {}  # by error code
        self._budget = budget

    def begin(self, name: str, questions: int) -> None:
        self.display.note(f"Run {name}: {counted(questions, 'question')}")
        self._move_bars(0, questions, 0)

    def advance(self, progress: BatchProgress) -> None:
        self.started = True
        self._move_bars(progress.done, progress.total, progress.credits_used)
        if progress.error:
            self.resumable |= not is_permanent_failure(progress.error)
            if progress.error.remedy:
                self.remedies.setdefault(progress.error.code, progress.error.remedy)
            self.display.note(progress.describe())
        else:
            self.display.step(progress.describe())

    def notice(self, text: str) -> None:
        if not text.startswith(WARNING):  # logging has printed those
            self.display.step(text)

    def _move_bars(self, done: int, total: int, credits: float) -> None:
        self.display.bar("Questions", done, total, f"{done:,} of {total:,}")
        if self._budget:
            self.display.bar("Credits", credits, self._budget, f"{amount(credits)} of {amount(self._budget)}")


async def _answer(batch: Batch, file: str, monitor: _Monitor, caller: background.Caller) -> Manifest:
    # The main thread prints, so a pager that has stopped reading does not stall the jobs.
    async with AsyncBrimeClient(pipeline="brime-pipelines run", task=file) as client:
        return await batch.run(
            client, partial(caller.post, monitor.advance), partial(caller.post, monitor.notice)
        )


def _sum_up(manifest: Manifest, status: int) -> int:
    output.result(f"{tally(manifest)}. {spending(manifest)}.")
    counts = manifest.changes.model_dump() | {"unanswered": manifest.questions - manifest.answered}
    for kind, (title, _) in SECTIONS.items():
        if counts.get(kind):
            codes = ", ".join(f"{count:,} {code}" for code, count in manifest.errors.items())
            output.result(
                f"  {title}: {counts[kind]:,}{f' ({one_line(codes)})' if kind == 'unanswered' else ''}"
            )
    output.result(f"Report: {manifest.report_html}")
    return status


def _from_anywhere(path: str) -> str:
    """Whoever reads cron's mail is in another folder."""
    return path if "://" in path else str(Path(path).expanduser().absolute())
