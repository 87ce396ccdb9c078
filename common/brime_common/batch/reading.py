"""Reading: turns saved answers into fields, changes, tables and the report. All calls block.

It is free and can be repeated. Answers pass through one at a time, so memory stays flat.
"""

from collections import Counter
from typing import NamedTuple

from brime_common.batch import listing
from brime_common.batch.ending import incomplete
from brime_common.batch.history import RUN_HISTORY, History, entry_of
from brime_common.batch.markers import mark
from brime_common.batch.options import INDEX_PAGE
from brime_common.batch.report import Report
from brime_common.batch.report.outline import notice
from brime_common.batch.results import CsvTable, json_line
from brime_common.batch.store import Drafts, ResultStore, storage_failed, with_retries
from brime_common.batch.stored import (
    Answer,
    Changes,
    Fetched,
    HistoryEntry,
    Item,
    Manifest,
    QuestionList,
    Row,
    RunHistory,
    RunInfo,
)
from brime_common.changes import compare, finding
from brime_common.display import one_line
from brime_common.errors import BatchIncomplete, JobError
from brime_common.fields import Extractor, ExtractorFailed, was_ignored, with_fields


class _Loaded(NamedTuple):
    item: Item
    past: list[HistoryEntry]  # newest first, from the baseline on
    answer: Answer | None = None
    baseline: Answer | None = None


class Reading:
    def __init__(
        self,
        store: ResultStore,
        info: RunInfo,
        questions: QuestionList,
        fetched: Fetched,
        extractor: Extractor | None,
    ) -> None:
        self._store, self._info, self._questions, self._fetched = store, info, questions, fetched
        self._extractor = extractor
        self._failures = {slug: failure for failure in fetched.failures for slug in failure.slugs}
        self._history = History(store.folder)
        self._seen: set[str] = set()
        self._entries: list[HistoryEntry] = []
        self._counts: Counter[str] = Counter()  # of statuses and kinds of change
        self._errors: Counter[str] = Counter()
        self._ignored = 0
        self._fatal: JobError | None = None
        self.warnings: list[str] = []

    def read(self) -> Manifest:
        """Write the run's files. `failure` then says whether it may be called a success."""
        store, items = self._store, self._questions.items
        pasts = self._history.pasts(self._info, items, self._questions.fields)
        table = CsvTable(self._questions)
        with Report() as report, Drafts(store) as drafts:
            jsonl, csv = drafts.add("results.jsonl"), drafts.add("results.csv", [table.header()])
            for loaded in store.folder.map(self._load, map(_Loaded, items, pasts)):
                store.check_lease()  # so that a cancelled run stops calling the extractor
                row, found = self._row(loaded)
                jsonl.write(json_line(row))
                csv.write(table.line(row, found))
                report.add(row, loaded.past[::-1], found)
            manifest = self._manifest()
            manifest.digest = report.digest(manifest)
            drew_on = sorted({entry.run for past in pasts for entry in past})
            passed_on = RunHistory(owner=self._info.owner, drew_on=drew_on, entries=self._entries)
            drafts.add(RUN_HISTORY, [passed_on.model_dump_json().encode()])
            for name, chunks in report.files(manifest, listing.around(self._history, self._info, manifest)):
                drafts.add(name, (chunk.encode() for chunk in chunks))
            drafts.save()
        store.save("manifest.json", manifest, indent=2)  # it says that the rest is there
        self._publish(manifest)
        return manifest

    def failure(self, manifest: Manifest) -> BatchIncomplete | None:
        return incomplete(manifest, self._fetched, self._info.allow_failures, self._fatal)

    def _load(self, loaded: _Loaded) -> _Loaded:
        item, past = loaded.item, loaded.past
        answer = None if item.slug in self._failures else self._store.answer(item.slug)
        if not answer or answer.partial:
            return _Loaded(item, past, answer)
        for number, entry in enumerate(past):
            # With fields, the entry has the values even if its answer is lost.
            if (old := self._history.answer(entry.run, entry.slug)) or (
                self._questions.fields and entry.baseline
            ):
                return _Loaded(item, past[number:], answer, old)
        if answer.format == 1 and (run := answer.compared_with):  # too long ago for that format's history
            entry = HistoryEntry(
                item.slug, item.key, None, "", answer.answered_at or self._fetched.started_at, run=run
            )
            if old := self._history.answer(run, item.slug):
                entry.answered_at = old.answered_at or entry.answered_at
                return _Loaded(item, [entry], answer, old)
        return _Loaded(item, [], answer)

    def _row(self, loaded: _Loaded) -> tuple[Row, str]:
        """With its main finding, where there are no fields."""
        item, found = loaded.item, ""
        row = loaded.answer or self._unanswered(item)
        row.format, row.id, row.data, row.request_digest = 2, item.id, item.data, item.slug
        row.duplicate = item.slug in self._seen
        row.credits = 0.0 if row.duplicate else self._fetched.credits.get(item.slug, row.credits)
        self._seen.add(item.slug)
        if self._questions.fields:
            row.fields = dict.fromkeys(self._questions.fields)
        if loaded.answer:
            row.change = row.compared_with = row.error = None
            try:
                found = self._read_answer(row, loaded)
            except ExtractorFailed as error:
                error.remedy = "Mend the extractor, and run the same run again. The answers are saved."
                row.status, row.error = "failed", error.to_dict()
                self._fatal = self._fatal or error
        self._counts[row.status] += 1
        if row.error:
            self._errors[row.error["code"]] += 1
        if row.change:
            self._counts[row.change.kind] += 1
            self._entries.append(entry_of(row, item.key, item.id_given, found))
        return row, found

    def _read_answer(self, row: Row, loaded: _Loaded) -> str:
        fields, last = self._questions.fields, loaded.past[0] if loaded.past else None
        if fields:
            read = with_fields(row.result(), fields, self._extractor)
            row.fields, row.field_sources, row.field_problems = (
                read.fields,
                read.field_sources,
                read.field_problems,
            )
            self._ignored += was_ignored(row.field_problems)
        row.change = compare(
            loaded.baseline,
            row,
            question=row.question,
            fields=fields,
            tolerance=self._questions.tolerance,
            baseline=last.baseline if last else None,
        )
        if not row.change:
            return ""
        row.compared_with = last.run if last else None
        if fields:
            return ""
        if row.change.kind == "identical" and last and last.finding:
            return last.finding
        main = (row.change.findings and row.change.findings[0].new) or finding(row, question=row.question)
        return one_line(main.value or main.sentence, 200) if main else ""

    def _unanswered(self, item: Item) -> Row:
        row = Row(id=item.id, question=item.question, options=item.options, status="failed")
        if failure := self._failures.get(item.slug):
            row.status, row.error, row.job_id = failure.status, failure.error, failure.error.get("job_id")
        else:
            lost = storage_failed(f"The saved answer is gone or damaged: answers/{item.slug}.json.")
            row.error, self._fatal = lost.to_dict(), self._fatal or lost
        return row

    def _manifest(self) -> Manifest:
        folder, path, counts, fetched = self._store.folder, self._store.path, self._counts, self._fetched
        changes = Changes.model_validate(counts)
        return Manifest(
            run=self._store.run,
            path=folder.address(self._store.run),
            results=folder.address(path("results.jsonl")),
            results_csv=folder.address(path("results.csv")),
            report_md=folder.address(path("report.md")),
            report_html=folder.address(path("report.html")),
            index_html=folder.address(INDEX_PAGE),
            started_at=fetched.started_at,
            finished_at=fetched.finished_at,
            questions=len(self._questions.items),
            answered=counts["answered"] + counts["reused"],
            reused=counts["reused"],
            failed=counts["failed"],
            not_sent=counts["not_sent"],
            changed=changes.facts + changes.unsure,
            changes=changes,
            errors=dict(self._errors),
            credits_used=sum(fetched.credits.values()),
            max_credits=fetched.max_credits,
            fields=self._questions.fields,
            fields_ignored=self._ignored,
            extracted=self._extractor is not None,
        )

    def _publish(self, manifest: Manifest) -> None:
        """Let later runs find this one. Nothing may fail it after that, or its changes would go untold."""
        history, now = self._history, self._fetched.finished_at.timestamp()
        if self._ignored:
            self.warnings.append(notice(manifest))
        if history.unreadable:
            runs = one_line(", ".join(sorted(history.unreadable)), 200)
            self.warnings.append(
                f"Some files of earlier runs could not be read, and were passed over: {runs}"
            )
        # A partial answer has no entry, and can never be reused, so these are all the keys that matter.
        keys = history.remember_keys(self._entries)
        marker = mark(
            self._store,
            self._info,
            history.markers,
            "failed" if self.failure(manifest) else "done",
            keys,
            now,
        )
        try:
            with_retries(lambda: listing.publish(history, marker, manifest), 1)
        except JobError as error:
            self.warnings.append(f"The folder's {INDEX_PAGE} is not up to date. {error.message}")
