"""What must outlive a process so that a job is not bought twice, and where it is kept."""

from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict

from brime_common.errors import JobError


class JobRecord(BaseModel):
    """Small, secret-free JSON. Times are seconds since the epoch."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: Literal[1] = 1
    key: str
    request_digest: str | None = None  # so that another request cannot take this job for its own
    attempt: int = 1  # rises when a job is known to have failed
    job_id: str | None = None
    deadline: float
    not_before: float = 0  # no send until then
    sends: int = 0  # that may have been charged, in all tries
    earlier_sends: int = 0  # of those, in earlier tries
    in_doubt: bool = False  # a send left, and may have started a job whose id never came
    request_id: str | None = None
    credits: float | None = None  # the price that the service named for this attempt
    spent: float = 0  # what all the sends may have cost
    price: float = 0  # the last send's share of that
    repeats: int = 0  # sends that repeated one in doubt: a job id would show that they were free
    parts_done: int = 0  # of a request that takes several calls
    token_digest: str | None = None  # of the single-use token that was last sent
    unknown_to: str | None = None  # the account that could not find `job_id`

    @property
    def idempotency_key(self) -> str:
        # Not a bare number: the second attempt of "job" must not meet the user's own "job-2".
        return self.key if self.attempt == 1 else f"{self.key}-attempt-{self.attempt}"


class Outcome(BaseModel):
    """How a job ended for good, as plain JSON data: with a result, or with a permanent failure."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    result: dict[str, Any] | None = None
    error: dict[str, Any] | None = None


class JobStore(Protocol):
    """Keeps the record of one job. The engine never deletes it: its owner knows when to.

    `save` is called before every paid send, and may refuse it by raising.
    A store for a blocking client must not suspend.
    """

    async def load(self) -> JobRecord | None: ...

    async def save(self, record: JobRecord) -> None: ...


class Store:
    """A `JobStore` that is told what is happening. This base keeps nothing.

    Only `before_send` and the two loads can stop a job. Any other failure is logged, because a broken store
    must not cost a paid result too.
    """

    async def load(self) -> JobRecord | None:
        return None

    async def load_outcome(self) -> Outcome | None:
        """What `save_outcome` was given. The engine then replays it, and sends nothing."""
        return None

    async def save(self, record: JobRecord) -> None:
        """The record has changed."""

    async def before_send(self, record: JobRecord) -> None:
        """A submit is about to leave, and `record.spent` includes it. Raise to refuse it."""
        await self.save(record)

    async def after_failure(self, record: JobRecord, error: JobError) -> None:
        """A send was refused or lost, or its job failed. `record.spent` is what all sends may have cost."""
        await self.save(record)

    async def save_outcome(self, record: JobRecord, outcome: Outcome) -> None:
        """The job has ended for good."""
        await self.save(record)


class _TwoMethodStore(Store):
    def __init__(self, store: JobStore) -> None:
        self._store = store

    async def load(self) -> JobRecord | None:
        return await self._store.load()

    async def save(self, record: JobRecord) -> None:
        await self._store.save(record)


def as_store(store: JobStore | None) -> Store:
    if store is None:
        return Store()
    return store if isinstance(store, Store) else _TwoMethodStore(store)
