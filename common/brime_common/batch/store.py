"""The files of one run. All calls block.

A call that fails is tried again for a while, and then raises `storage_failed`: "could not read" is never
"there is none". Nothing is written without the lease.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import tenacity

from brime_common.batch.folder import Folder, M
from brime_common.batch.lease import Lease
from brime_common.batch.stored import Answer, JobEntry, QuestionList, Row, Stored
from brime_common.display import one_line, without_password
from brime_common.errors import InvalidInput, JobError
from brime_common.services.brime.research import RESEARCH

T = TypeVar("T")

RETRY_FOR = 15.0  # seconds
OLD_FILES_RETRY_FOR = 0.5  # an archived object never comes, and a run can do without it


def storage_failed(message: str) -> JobError:
    return JobError(
        message,
        code="storage_failed",
        retryable=True,
        remedy="Check the storage, and run the same run again.",
    )


def with_retries(call: Callable[[], T], seconds: float | None = None) -> T:
    try:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            wait=tenacity.wait_exponential(0.1, max=2),
            stop=tenacity.stop_before_delay(RETRY_FOR if seconds is None else seconds),
            reraise=True,
        )(call)
    except (InvalidInput, JobError):
        raise
    except Exception as error:  # each back end has its own errors
        raise storage_failed(
            f"Could not use result_path: {one_line(without_password(repr(error)))}"
        ) from error


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, InvalidInput | JobError)


class ResultStore:
    def __init__(self, folder: Folder, run: str, retry_for: float | None = None) -> None:
        self.folder = folder
        self.run = run
        self.lease: Lease | None = None
        self._retry_for = retry_for
        self._result_lines: dict[str, bytes] | None = None
        self._lock = threading.Lock()

    def path(self, name: str) -> str:
        return f"{self.run}/{name}"

    def load(self, name: str, model: type[M]) -> M | None:
        return with_retries(lambda: self.folder.load(self.path(name), model), self._retry_for)

    def stems(self, subfolder: str) -> list[str]:
        return with_retries(lambda: self.folder.stems(self.path(subfolder)), self._retry_for)

    def save(self, name: str, value: Stored, indent: int | None = None) -> None:
        self.write(name, lambda: [value.model_dump_json(indent=indent).encode()])

    def write(self, name: str, chunks: Callable[[], Iterable[bytes]]) -> None:
        def checked() -> Iterator[bytes]:
            yield from chunks()
            self.check_lease()  # again, just before the file takes its name

        self.change(lambda: self.folder.write(self.path(name), checked()))

    def change(self, write: Callable[[], None]) -> None:
        def attempt() -> None:
            self.check_lease()
            write()

        with_retries(attempt, self._retry_for)

    def check_lease(self) -> None:
        assert self.lease, "only the holder of the lease writes"
        self.lease.check()

    def question_list(self, digest: str) -> QuestionList | None:
        return self.load(list_file(digest), QuestionList)

    def job_entry(self, slug: str) -> JobEntry | None:
        entry = self.load(f"jobs/{slug}.json", JobEntry)
        if entry and entry.format == 1:
            cost = {"price": entry.price, "spent": entry.record.sends * entry.price}
            entry.record = entry.record.model_copy(update=cost)
        return entry

    def answer(self, slug: str) -> Answer | None:
        """A saved answer. If its file is lost, the results of an earlier try may still have it."""
        return self.answer_file(slug) or self.answer_in_results(slug)

    def answer_file(self, slug: str) -> Answer | None:
        answer = self.load(f"answers/{slug}.json", Answer)
        return answer if answer and answer.answer is not None and slug_of(answer) == slug else None

    def answer_in_results(self, slug: str) -> Answer | None:
        with self._lock:
            if self._result_lines is None:
                self._result_lines = {}  # so that unreadable results are tried only once
                self._result_lines = with_retries(self._answered_lines, self._retry_for)
        if not (line := self._result_lines.get(slug)):
            return None
        answer = Answer.model_validate_json(line)
        answer.status = "reused" if answer.reused_from else "answered"
        return answer

    def rows(self) -> Iterator[tuple[Row, bytes]]:
        """The rows of `results.jsonl` that can be read, each with its line."""
        name = self.path("results.jsonl")
        for line in self.folder.lines(name):
            if row := self.folder.parse(name, line, Row):
                yield row, line

    def _answered_lines(self) -> dict[str, bytes]:
        return {
            slug_of(row): line for row, line in self.rows() if row.answer is not None and not row.duplicate
        }


def list_file(digest: str) -> str:
    return f"questions-{digest}.json"


def slug_of(row: Row) -> str:
    return row.request_digest or key_of(row)


def key_of(row: Row) -> str:
    return RESEARCH.digest({"query": row.question, **row.options})
