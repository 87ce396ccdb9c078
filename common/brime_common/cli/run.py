"""`brime-pipelines run`."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from brime_common.batch.batch import Batch
from brime_common.batch.reader import read_questions
from brime_common.batch.report.outline import amount, counted, sections, spending, tally
from brime_common.batch.runner import BatchProgress, is_final
from brime_common.batch.stored import Manifest
from brime_common.cli import output
from brime_common.cli.accounts import has_key, require_key
from brime_common.cli.descriptors import make_room_for
from brime_common.cli.exits import FAILED, INTERRUPTED, OK
from brime_common.cli.progress import Lines, display
from brime_common.cli.spelling import as_typed, command_line, keywords
from brime_common.display import one_line
from brime_common.errors import BatchIncomplete, InvalidInput
from brime_common.http import background
from brime_common.services.brime.client import AsyncBrimeClient
from brime_common.services.brime.service import BRIME


def preview(file: str, out: str, options: Mapping[str, Any]) -> int:
    """Show what a run would do, and each question as it was read."""
    questions = read_questions(file)
    batch = Batch(questions, out, **keywords(options))
    account = AsyncBrimeClient().account if has_key(BRIME) else ""
    for number, question in enumerate(questions, 1):
        own = "".join(f"  [{name}: {value}]" for name, value in question.items() if name != "question")
        output.result(f"{number:>4}. {one_line(question['question'], 1000)}{own and '  ' + one_line(own)}")
    try:
        plan = batch.plan(account, time.time())
    except InvalidInput:
        raise
    except Exception as error:  # each storage backend has its own errors
        raise InvalidInput(f"result_path: cannot be read: {error}") from error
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
    questions = read_questions(file)
    batch = Batch(questions, out, **keywords(options))
    require_key(BRIME)
    make_room_for(min(batch.options["concurrency"], len(questions)))
    name = batch.options["run"]
    resume = "To resume:\n  " + command_line(file=_from_anywhere(file), out=_from_anywhere(out), run=name)
    monitor = _Monitor(display(), batch.options.get("max_credits"))
    try:
        with monitor.display:
            monitor.begin(name, len(questions))
            manifest = background.run(partial(_answer, batch, monitor))
    except BatchIncomplete as error:
        manifest = Manifest.model_validate(error.manifest)
        for code, remedy in monitor.remedies.items():
            output.note(one_line(f"{code}: {as_typed(remedy)}"))
        if monitor.resumable:
            output.note(resume)
    except KeyboardInterrupt:
        output.note(f"Interrupted. The answers so far are saved. {resume}")
        return INTERRUPTED
    except Exception as error:
        if isinstance(error, InvalidInput) and not monitor.started:
            raise
        # Credits may have been spent, so this is no refusal. Most likely the storage failed.
        output.note(f"Error: could not finish the run: {one_line(str(error))}\n{resume}")
        return FAILED
    _sum_up(manifest)
    return OK if manifest.answered == manifest.questions else FAILED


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
            self.resumable |= not is_final(progress.error)
            if progress.error.remedy:
                self.remedies.setdefault(progress.error.code, progress.error.remedy)
            self.display.note(progress.describe())
        else:
            self.display.step(progress.describe())

    def _move_bars(self, done: int, total: int, credits: float) -> None:
        self.display.bar("Questions", done, total, f"{done:,} of {total:,}")
        if self._budget:
            self.display.bar("Credits", credits, self._budget, f"{amount(credits)} of {amount(self._budget)}")


async def _answer(batch: Batch, monitor: _Monitor, caller: background.Caller) -> Manifest:
    # The main thread prints, so a pager that has stopped reading does not stall the jobs.
    async with AsyncBrimeClient() as client:
        return await batch.run(
            client, partial(caller.post, monitor.advance), partial(caller.post, monitor.display.step)
        )


def _sum_up(manifest: Manifest) -> None:
    output.result(f"{tally(manifest)}. {spending(manifest)}.")
    for section in sections(manifest).values():
        if section.size:
            codes = ", ".join(f"{count:,} {code}" for code, count in manifest.errors.items())
            causes = f" ({one_line(codes)})" if section.kind == "unanswered" else ""
            output.result(f"  {section.title}: {section.size:,}{causes}")
    output.result(f"Report: {manifest.report_html}")


def _from_anywhere(path: str) -> str:
    """Whoever reads cron's mail is in another folder."""
    return path if "://" in path else str(Path(path).expanduser().absolute())
