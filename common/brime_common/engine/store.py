"""What must outlive a process so that a job is not bought twice."""

import logging
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict

log = logging.getLogger("brime_common")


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
    in_doubt: bool = False  # a send left, and nothing is known of its fate
    request_id: str | None = None
    credits: float | None = None

    @property
    def idempotency_key(self) -> str:
        # Not a bare number: the second attempt of "job" must not meet the user's own "job-2".
        return self.key if self.attempt == 1 else f"{self.key}-attempt-{self.attempt}"


class JobStore(Protocol):
    """Keeps the record of one job. The engine never deletes it: its owner knows when to.

    `save` is called before every paid send, and may veto it by raising.
    A store for a blocking client must not suspend.
    """

    async def load(self) -> JobRecord | None: ...

    async def save(self, record: JobRecord) -> None: ...


class RecordKeeper:
    """A job's current record, written through to its store."""

    def __init__(self, record: JobRecord, store: JobStore | None) -> None:
        self.record = record
        self.store = store

    async def commit(self, **changes: Any) -> None:
        """Change the record only if the store takes it: for before money is spent."""
        record = self.record.model_copy(update=changes)
        if self.store:
            await self.store.save(record)
        self.record = record

    async def note(self, **changes: Any) -> None:
        """Change the record in any case: a broken store must not cost a paid result too."""
        try:
            await self.commit(**changes)
        except Exception:
            self.record = self.record.model_copy(update=changes)
            log.exception("Could not store the record of job %s; the job goes on", self.record.job_id)
