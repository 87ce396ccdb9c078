"""One run of a list of questions, in two phases.

Fetching buys answers and saves each at once. Reading turns them into fields, changes, tables and the report.
The phases share nothing but the folder, so they can run on different machines.
"""

import asyncio
import copy
import time
import uuid
from typing import Any, Self, TypeVar

from brime_common.batch import format1
from brime_common.batch.ending import incomplete
from brime_common.batch.folder import Folder, together
from brime_common.batch.holding import first_write, hold, hold_blocking, superseded
from brime_common.batch.options import BatchOptions, Caller
from brime_common.batch.ownership import RUN_INFO, claim, refusal
from brime_common.batch.questions import checked_list
from brime_common.batch.runner import Runner
from brime_common.batch.store import ResultStore, list_file, storage_failed
from brime_common.batch.stored import Fetched, Manifest, QuestionList, RunInfo
from brime_common.batch.survey import FETCHED, BatchPlan, survey_run
from brime_common.engine.client import AsyncClient
from brime_common.engine.options import WaitOptions, checked_keywords, split_options
from brime_common.engine.progress import Listener, Listeners
from brime_common.errors import InvalidInput, JobError
from brime_common.http.blocking import drive

T = TypeVar("T")

# What a saved batch carries outside its folder. The other options are part of its list, or cannot be JSON.
_ARGUMENTS = ("run", "concurrency", "max_credits", "reuse_for", "allow_failures", "retry_failed")


class Batch:
    """Making one checks all input, and writes and sends nothing. It may block, on a long list or a file."""

    def __init__(self, questions: Any, result_path: Any, **keywords: Any) -> None:
        defaults = self._configure(result_path, keywords)
        self._take(checked_list(questions, self.options, defaults))

    @classmethod
    def open(cls, result_path: Any, *, list_digest: str | None = None, **keywords: Any) -> Self:
        """A batch whose list is in its folder. Give the arguments that `save` returned, or `run` alone."""
        batch = cls.__new__(cls)
        given = {name for name, value in keywords.items() if value is not None}
        defaults = batch._configure(result_path, keywords)
        store = batch._store
        if list_digest:
            questions = store.question_list(list_digest)
        elif given - {"run", "extractor", "storage_options"} and (
            saved := store.load("questions.json", format1.TriggerQuestions)
        ):
            # A trigger of the first release, whose arguments hold the research options.
            questions = checked_list(saved.questions, batch.options, defaults)
        elif info := store.load(RUN_INFO, RunInfo):
            questions = store.question_list(info.list_digest) or format1.list_in_results(store)
            if "allow_failures" not in given:
                batch.options["allow_failures"] = info.allow_failures
        else:
            questions = format1.list_in_results(store)
        if questions is None:
            raise InvalidInput(
                f"result_path: this process does not see the questions of {store.folder.address(store.run)}. "
                "Check the run's name. Between machines, use an object store or a shared volume."
            )
        batch._take(questions)
        return batch

    def named(self, run: str) -> Self:
        """The same batch under another run name."""
        batch = copy.copy(self)
        batch.options = self.options.copy()
        batch.options["run"] = checked_keywords(BatchOptions, {"run": run})["run"]
        batch._store = ResultStore(self._store.folder, batch.options["run"])
        return batch

    def can_resume(self, run: str) -> bool:
        """Whether this list may take that run name. It blocks, and writes nothing."""
        return refusal(self.named(run)._store, self.questions, self._caller) is None

    def save(self) -> dict[str, Any]:
        """Put the list in the folder. Returns JSON arguments for `open`, which stand for one try."""
        store = self._store
        name = store.path(list_file(self.digest))
        first_write(store, lambda: store.folder.save(name, self.questions))
        self._require_ownership()
        own = {name: value for name, value in self.options.items() if name in _ARGUMENTS}
        saved = {"list_digest": self.questions.digest, "try_id": uuid.uuid4().hex}
        return {**own, **self._waiting, **self._caller, **saved}

    def plan(self, account: str, now: float) -> BatchPlan:
        """Look at the folder without writing to it. Raises whatever would refuse the run."""
        store = self._store
        self._require_ownership()
        survey = survey_run(store, self.questions, self.options, account, now)
        return survey.plan(self.questions, self.options.get("max_credits"))

    async def run(
        self, client: AsyncClient, on_progress: Listener | None = None, on_notice: Listener | None = None
    ) -> Manifest:
        """Fetch and read."""
        try_id, listeners = self._try_id(), Listeners(None, on_notice)

        async def both() -> Manifest:
            info, fetched = await self._fetch(client, try_id, on_progress, on_notice)
            manifest, failure, warnings = await asyncio.to_thread(self._read, info, fetched)
            return await _concluded(manifest, failure, warnings, listeners)

        return await hold(self._store, self.digest, both, self._successors_manifest, listeners)

    async def fetch(
        self, client: AsyncClient, on_progress: Listener | None = None, on_notice: Listener | None = None
    ) -> None:
        """Get the answers. Questions that stay unanswered are for `read` to raise."""
        try_id = self._try_id()

        async def work() -> Fetched:
            return (await self._fetch(client, try_id, on_progress, on_notice))[1]

        await hold(self._store, self.digest, work, lambda fetched: fetched, Listeners(None, on_notice))

    def read(self, on_notice: Listener | None = None) -> Manifest:
        """Write the results and the report of a fetched run, at no cost. It blocks."""
        outcome = hold_blocking(self._store, lambda: self._read(*self._as_fetched()))
        return drive(_concluded(*outcome, Listeners(None, on_notice)))

    def _configure(self, result_path: Any, keywords: dict[str, Any]) -> dict[str, Any]:
        """Take the batch's own keywords. Returns the rest, which are research options."""

        def taken(schema: type[T]) -> T:
            return checked_keywords(
                schema, {name: keywords.pop(name, None) for name in schema.__annotations__}
            )

        self.options, self._caller = taken(BatchOptions), taken(Caller)
        defaults, waiting = split_options(keywords)
        self._waiting = checked_keywords(WaitOptions, waiting)
        if "idempotency_key" in self._waiting:
            raise InvalidInput("idempotency_key: a batch gives each question its own; name the `run` instead")
        self._store = ResultStore(
            Folder(result_path, self.options.get("storage_options")), self.options["run"]
        )
        return {name: value for name, value in defaults.items() if value is not None}

    def _take(self, questions: QuestionList) -> None:
        if "extractor" in self.options and not questions.fields:
            raise InvalidInput("extractor: needs fields, which name the values that it returns")
        self.questions = questions
        self.digest = questions.digest  # equal for equal lists

    def _require_ownership(self) -> None:
        if reason := refusal(self._store, self.questions, self._caller):
            raise InvalidInput(
                f"run: {self._store.run!r} {reason}. Give this batch a run name or a result_path of its own."
            )

    def _try_id(self) -> str:
        return self._caller.get("try_id") or uuid.uuid4().hex

    async def _fetch(
        self, client: AsyncClient, try_id: str, on_progress: Listener | None, on_notice: Listener | None
    ) -> tuple[RunInfo, Fetched]:
        store, questions, options, now = self._store, self.questions, self.options, client.http.clock.now()

        def prepared() -> tuple[RunInfo, Runner]:
            with store.listed():
                self._require_ownership()
                survey = survey_run(store, questions, options, client.account, now)
                survey.plan(questions, options.get("max_credits"))
                info = claim(store, questions, self._caller, options["allow_failures"], now)
            return info, Runner(
                client, store, questions, survey, options, self._waiting, try_id, on_progress, on_notice
            )

        info, runner = await asyncio.to_thread(prepared)
        fetched = await runner.fetch()
        await asyncio.to_thread(store.save, FETCHED, fetched)
        return info, fetched

    def _as_fetched(self) -> tuple[RunInfo, Fetched]:
        store, questions = self._store, self.questions
        info, fetched, last = together(
            lambda: store.load(RUN_INFO, RunInfo),
            lambda: store.load(FETCHED, Fetched),
            lambda: store.load("manifest.json", Manifest),
        )
        if info and info.list_digest != questions.digest:
            raise superseded(store)
        if last and last.extracted and "extractor" not in self.options and not self._caller.get("try_id"):
            raise InvalidInput(
                "extractor: this run's values came from one, so it is needed to read them again"
            )
        if not (fetched and fetched.list_digest == questions.digest):
            fetched = format1.fetch_in_results(store, questions)
        if not fetched:
            raise InvalidInput(f"run: {store.run!r} was interrupted before it had all its answers; resume it")
        allowed = self.options["allow_failures"]
        info = info or claim(store, questions, self._caller, allowed, time.time())
        return info.model_copy(update={"allow_failures": allowed}), fetched

    def _read(self, info: RunInfo, fetched: Fetched) -> tuple[Manifest, JobError | None, list[str]]:
        from brime_common.batch.reading import Reading  # a triggerer needs none of the report's libraries

        try:
            reading = Reading(self._store, info, self.questions, fetched, self.options.get("extractor"))
            manifest = reading.read()
        except OSError as error:  # its temporary files
            raise storage_failed(f"Could not write the results: {error!r}") from error
        return manifest, reading.failure(manifest), reading.warnings

    def _successors_manifest(self, fetched: Fetched) -> Manifest | None:
        manifest = self._store.load("manifest.json", Manifest)
        if not manifest or manifest.finished_at != fetched.finished_at:
            return None
        if failure := incomplete(manifest, fetched, self.options["allow_failures"]):
            raise failure
        return manifest


async def _concluded(
    manifest: Manifest, failure: JobError | None, warnings: list[str], listeners: Listeners
) -> Manifest:
    for warning in warnings:
        await listeners.warning(warning)
    if failure:
        raise failure
    return manifest
