"""What earlier tries of a run have left, and so what is still to do. It writes nothing. All calls block."""

import uuid
from collections import defaultdict
from dataclasses import dataclass, field

from brime_common.batch.folder import together
from brime_common.batch.history import History
from brime_common.batch.options import BatchOptions
from brime_common.batch.reuse import reusable
from brime_common.batch.store import ResultStore
from brime_common.batch.stored import Fetched, Item, JobEntry, QuestionList, Status
from brime_common.engine.store import JobRecord
from brime_common.errors import InvalidInput
from brime_common.services.brime.research import RESEARCH
from brime_common.services.brime.service import RESEARCH_PRICE

FETCHED = "fetched.json"


@dataclass(frozen=True)
class BatchPlan:
    """What a run would do. All but `questions` count those that ask the same once."""

    questions: int
    distinct: int
    finished: int  # by an earlier try of this run
    reusable: int
    to_send: int  # for the first time
    credits_spent: float
    credits_needed: float  # for those first attempts, at the list price


@dataclass
class Survey:
    answered: dict[str, Status] = field(default_factory=dict)  # all by slug
    restorable: set[str] = field(default_factory=set)  # their answers are only in results.jsonl
    entries: dict[str, JobEntry] = field(default_factory=dict)  # of the unanswered
    credits: dict[str, float] = field(default_factory=dict)
    prices: dict[str, float] = field(default_factory=dict)
    reusable: dict[str, str] = field(default_factory=dict)  # the run that has the answer
    history: History | None = None
    unsent: list[Item] = field(default_factory=list)
    last_job_id_at: float = 0

    def plan(self, questions: QuestionList, max_credits: float | None) -> BatchPlan:
        """Raises if the first attempts would pass the cap."""
        spent, needed = sum(self.credits.values()), len(self.unsent) * RESEARCH_PRICE
        if self.unsent and max_credits is not None and spent + needed > max_credits:
            on_top = f", on top of {spent:g} already spent" if spent else ""
            raise InvalidInput(
                f"max_credits: {len(self.unsent):,} questions need {needed:g} credits{on_top}, "
                f"which is more than {max_credits:g}. Nothing was sent."
            )
        return BatchPlan(
            questions=len(questions.items),
            distinct=len(questions.distinct),
            finished=sum(item.slug in self.answered for item in questions.distinct),
            reusable=len(self.reusable),
            to_send=len(self.unsent),
            credits_spent=spent,
            credits_needed=needed,
        )


def survey_run(
    store: ResultStore, questions: QuestionList, options: BatchOptions, account: str, now: float
) -> Survey:
    survey = Survey()
    answers, jobs, last = together(
        lambda: set(store.stems("answers")), lambda: store.stems("jobs"), lambda: store.load(FETCHED, Fetched)
    )
    # A job file's name alone proves a send: SLUG the first, and SLUG.N the Nth.
    sends: dict[str, int] = defaultdict(int)
    for slug, _, number in (name.partition(".") for name in jobs):
        sends[slug] = max(sends[slug], int(number) if number.isdecimal() else 1)
    booked: dict[str, float] = last.credits if last else {}
    failed = {slug for failure in (last.failures if last else ()) for slug in failure.slugs}
    job_id_times = [0.0]

    def look(slug: str) -> None:
        answer = store.answer_file(slug) if slug in answers else None
        entry = store.job_entry(slug) if slug in sends and (not answer or answer.format == 1) else None
        if not answer and slug not in failed and (answer := store.answer_in_results(slug)):
            survey.restorable.add(slug)
        if answer:
            survey.answered[slug] = answer.status
            if answer.job_id and answer.answered_at and not answer.reused_from:
                job_id_times.append(answer.answered_at.timestamp())
        elif entry:
            survey.entries[slug] = entry
            if entry.record.job_id:
                job_id_times.append(entry.record.deadline)
        if known := entry or answer:
            survey.prices[slug] = entry.record.price if entry else known.price
            survey.credits[slug] = max(answer.credits if answer else 0, entry.record.spent if entry else 0)

    slugs = answers | sends.keys() | booked.keys()
    for _ in store.folder.map(look, slugs):
        pass
    survey.last_job_id_at = max(job_id_times)
    tariffs = {item.slug: RESEARCH.tariff(item.options) for item in questions.distinct}
    highest: dict[str | None, float] = defaultdict(lambda: RESEARCH_PRICE)
    for slug, price in survey.prices.items():
        highest[tariffs.get(slug)] = max(highest[tariffs.get(slug)], price)
    for slug in slugs - survey.credits.keys():  # its files are damaged or gone, but it was paid for
        price = highest[tariffs.get(slug)]
        survey.credits[slug] = spent = max(sends.get(slug, slug in answers) * price, booked.get(slug, 0))
        count = max(sends.get(slug, 0), round(spent / price))
        record = JobRecord(key=uuid.uuid4().hex, deadline=0, sends=count, spent=spent, price=price)
        survey.entries[slug] = JobEntry(record=record)

    without_job = [
        item
        for item in questions.distinct
        if item.slug not in survey.answered
        and not (item.slug in survey.entries and survey.entries[item.slug].record.job_id)
    ]
    if without_job and (max_age := options.get("reuse_for")):
        survey.history = History(store.folder)
        survey.reusable = reusable(survey.history, store.run, without_job, account, now, max_age)
    tried = {slug for slug, entry in survey.entries.items() if entry.record.sends or entry.error}
    survey.unsent = [
        item for item in without_job if item.slug not in tried and item.slug not in survey.reusable
    ]
    return survey
