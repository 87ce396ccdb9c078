"""The files of one run. All calls block.

A call that fails is tried again for a while, and then raises `storage_failed`: "could not read" is never
"there is none". Nothing is written without the lease.
"""

import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Self, TypeVar

from brime_common.batch.folder import Folder, M, together
from brime_common.batch.lease import Lease
from brime_common.batch.stored import Answer, JobEntry, QuestionList, Row, Stored
from brime_common.display import one_line, without_password
from brime_common.errors import InvalidInput, JobError
from brime_common.services.brime.research import RESEARCH

T = TypeVar("T")

RETRY_FOR = 15.0  # seconds
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0
OLD_FILES_RETRY_FOR = 0.5  # an archived object never comes, and a run can do without it
MOST_DRAFTS = 16
_PIECE = 2**20  # bytes


def storage_failed(message: str) -> JobError:
    return JobError(
        message,
        code="storage_failed",
        retryable=True,
        remedy="Check the storage, and run the same run again.",
    )


def with_retries(call: Callable[[], T], seconds: float | None = None) -> T:
    give_up_at, pause = time.monotonic() + (RETRY_FOR if seconds is None else seconds), FIRST_PAUSE
    while True:
        try:
            return call()
        except (InvalidInput, JobError):
            raise
        except Exception as error:  # each back end has its own errors
            if time.monotonic() + pause > give_up_at:
                cause = one_line(without_password(repr(error)))
                raise storage_failed(f"Could not use result_path: {cause}") from error
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


class ResultStore:
    def __init__(self, folder: Folder, run: str, retry_for: float | None = None) -> None:
        self.folder = folder
        self.run = run
        self.lease: Lease | None = None
        self._retry_for = retry_for
        self._result_lines: dict[str, bytes] | None = None
        self._lock = threading.Lock()
        self._listed: set[str] | None = None

    def path(self, name: str) -> str:
        return f"{self.run}/{name}"

    @contextmanager
    def listed(self) -> Iterator[None]:
        """Meanwhile, what one listing did not show is not asked for. A new run has next to nothing."""
        self._listed = set(with_retries(lambda: self.folder.names(self.run)))
        try:
            yield
        finally:
            self._listed = None

    def load(self, name: str, model: type[M]) -> M | None:
        if self._is_absent(name):
            return None
        return with_retries(lambda: self.folder.load(self.path(name), model), self._retry_for)

    def stems(self, subfolder: str) -> list[str]:
        if self._is_absent(subfolder):
            return []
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

    def _is_absent(self, name: str) -> bool:
        return self._listed is not None and name.partition("/")[0] not in self._listed

    def _answered_lines(self) -> dict[str, bytes]:
        return {
            slug_of(row): line for row, line in self.rows() if row.answer is not None and not row.duplicate
        }


class Drafts:
    """Large files on their way into a run. Several are saved at once, and a retry can read them again."""

    def __init__(self, store: ResultStore) -> None:
        self._store = store
        self._files: dict[str, IO[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def add(self, name: str, chunks: Iterable[bytes] = ()) -> IO[bytes]:
        """Earlier drafts may be saved now, if there are many."""
        if len(self._files) >= MOST_DRAFTS:
            self.save()
        file = self._files[name] = tempfile.SpooledTemporaryFile(_PIECE)  # noqa: SIM115 (closed on exit)
        for chunk in chunks:
            file.write(chunk)
        return file

    def save(self) -> None:
        def pieces(file: IO[bytes]) -> Iterator[bytes]:
            file.seek(0)
            return iter(partial(file.read, _PIECE), b"")

        write = self._store.write
        together(*(partial(write, name, partial(pieces, file)) for name, file in self._files.items()))
        self.__exit__()


def list_file(digest: str) -> str:
    return f"questions-{digest}.json"


def slug_of(row: Row) -> str:
    return row.request_digest or key_of(row)


def key_of(row: Row) -> str:
    return RESEARCH.digest({"query": row.question, **row.options})
