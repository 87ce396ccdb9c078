"""Many questions in one task."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from brime_airflow.base import WAIT_FIELDS, Seconds
from brime_airflow.hooks import BrimeHook
from brime_airflow.operators.brime import RESEARCH_FIELDS, ResearchTask
from brime_airflow.progress import ProgressLog
from brime_airflow.store import TaskMemory
from brime_airflow.work import Work

if TYPE_CHECKING:
    from airflow.sdk import Context, ObjectStoragePath, XComArg

    Location = str | os.PathLike[str] | ObjectStoragePath

BATCH_FIELDS = ("run", "concurrency", "max_credits", "reuse_for", "allow_failures")


class BrimeResearchBatchOperator(ResearchTask):
    """Answer a list or a file of questions into a folder under `result_path`, with a report of what changed.

    Returns only the manifest: counts, credits and the paths of the files.
    """

    kind = "batch"
    template_fields: Sequence[str] = (
        "questions",
        "result_path",
        *BATCH_FIELDS,
        *RESEARCH_FIELDS,
        *WAIT_FIELDS,
        "brime_conn_id",
    )

    def __init__(
        self,
        *,
        questions: Iterable[str | Mapping[str, Any]] | Location | XComArg,
        result_path: Location | XComArg,
        run: str | None = None,
        concurrency: int | str | None = None,
        max_credits: float | str | None = None,
        reuse_for: Seconds | None = None,
        allow_failures: bool | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.questions = questions
        self.result_path = result_path
        self.run = run
        self.concurrency = concurrency
        self.max_credits = max_credits
        self.reuse_for = reuse_for
        self.allow_failures = allow_failures

    def begin(self, context: Context) -> Any:
        from brime_airflow.batch_files import address_of, open_path, write_question_list
        from brime_common.batch.batch import Batch

        address = address_of(self.result_path, "result_path")
        result_path, questions = open_path(address), self._question_list()
        memory = TaskMemory(context, address)
        research = self.settings(RESEARCH_FIELDS)
        keywords = {"run": memory.get() or _run_name(context, memory.key)} | self.settings(BATCH_FIELDS)
        # Making a batch checks all of its input.
        checked = Batch(questions, result_path, **keywords, **research, **self.settings(WAIT_FIELDS)).options
        request: dict[str, Any] = {**checked, **research}
        work = self.new_work({"result_path": address, **request}, self.settings(WAIT_FIELDS))

        with BrimeHook(self.brime_conn_id).get_conn() as client:
            memory.set(checked["run"])
            if self.deferrable:
                write_question_list(result_path, checked["run"], questions)
                self.hand_over("BatchTrigger", work)
            progress = ProgressLog(self.log)
            manifest = client.research_batch(
                questions,
                result_path,
                on_progress=progress.event,
                on_notice=progress.notice,
                **request,
                **work["options"],
            )
        return self.deliver(context, work, manifest.model_dump(mode="json"))

    def deliver(self, context: Context, work: Work, result: dict[str, Any]) -> Any:
        TaskMemory(context).forget_on_clear()
        return super().deliver(context, work, result)

    def _question_list(self) -> Any:
        from airflow.sdk import ObjectStoragePath

        from brime_airflow.batch_files import address_of, open_path
        from brime_common.batch.reader import read_questions

        given: Any = self.questions
        if isinstance(given, str | os.PathLike | ObjectStoragePath):
            return read_questions(open_path(address_of(given, "questions")))
        # The output of a mapped task is read lazily, and can be read here only.
        return list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping) else given


def _run_name(context: Context, key: str) -> str:
    """Readable in a listing, and valid on any file system."""
    ti = context["ti"]
    words = re.findall(r"[A-Za-z0-9]+", f"{ti.run_id} {ti.task_id}")
    return f"{'-'.join(words)[:120]}-{key[:12]}".lstrip("-")
