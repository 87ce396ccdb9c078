"""What only folders of format 1 hold, and what stands in for the files that they lack. All calls block."""

from datetime import datetime
from typing import Any

from pydantic import Field

from brime_common.batch.store import ResultStore, key_of, slug_of, with_retries
from brime_common.batch.stored import Failure, Fetched, Item, Manifest, QuestionList, Stored
from brime_common.engine.service import Model


class TriggerQuestions(Stored):
    """`RUN/questions.json`, as a deferred Airflow task left it."""

    questions: list[Any]


class Pointer(Model):
    run: str
    answered_at: datetime
    account: str


class Pointers(Stored):
    """`_history/questions/SLUG.json`: the last three runs that answered a question, newest first."""

    latest: list[Pointer] = Field(default_factory=list)


class RecentRuns(Stored):
    """`_history/runs.json`, oldest first."""

    runs: list[Manifest] = Field(default_factory=list)


def list_in_results(store: ResultStore) -> QuestionList | None:
    def items() -> list[Item]:
        return [
            Item(
                row.id,
                row.id != key_of(row)[:12],
                slug_of(row),
                key_of(row),
                row.question,
                row.options,
                row.data,
            )
            for row, _ in store.rows()
        ]

    if not (found := with_retries(items)):
        return None
    manifest = store.load("manifest.json", Manifest)
    return QuestionList(items=found, fields=manifest.fields if manifest else None)


def fetch_in_results(store: ResultStore, questions: QuestionList) -> Fetched | None:
    if not (manifest := store.load("manifest.json", Manifest)):
        return None
    fetched = Fetched(
        list_digest=questions.digest,
        started_at=manifest.started_at,
        finished_at=manifest.finished_at,
        max_credits=manifest.max_credits,
        credits={},
    )
    for row, _ in store.rows():
        if not row.duplicate:
            fetched.credits[slug_of(row)] = row.credits
            if row.error and row.answer is None:
                fetched.failures.append(Failure(status=row.status, error=row.error, slugs=[slug_of(row)]))
    fetched.credits[""] = manifest.credits_used - sum(fetched.credits.values())  # on questions edited out
    return fetched if all(item.slug in fetched.credits for item in questions.items) else None
