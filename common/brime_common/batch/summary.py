"""The files that end a run. Answers pass through one at a time, so memory stays flat. All calls block."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime

from brime_common.batch import report
from brime_common.batch.archive import Archive
from brime_common.batch.budget import Budget
from brime_common.batch.questions import Item
from brime_common.batch.runner import Verdict, blank_row
from brime_common.batch.stored import Changes, Manifest, Row

READING_ORDER = ("facts", "text", None, "new", "identical")  # None: no answer


def write_summary(
    archive: Archive,
    items: list[Item],
    verdicts: Mapping[str, Verdict],
    budget: Budget,
    started_at: datetime,
    finished_at: datetime,
) -> Manifest:
    folder, run = archive.folder, archive.run
    outcomes = [verdicts[item.slug] for item in items]
    statuses = Counter(verdict.status for verdict in outcomes)
    changes = Changes.model_validate(Counter(verdict.change for verdict in outcomes if verdict.change))
    manifest = Manifest(
        run=run,
        path=folder.address(run),
        results=folder.address(f"{run}/results.jsonl"),
        report_md=folder.address(f"{run}/report.md"),
        report_html=folder.address(f"{run}/report.html"),
        started_at=started_at,
        finished_at=finished_at,
        questions=len(items),
        answered=statuses["answered"] + statuses["reused"],
        reused=statuses["reused"],
        failed=statuses["failed"],
        not_sent=statuses["not_sent"],
        changed=changes.text + changes.facts,
        changes=changes,
        errors=Counter(verdict.error.code for verdict in outcomes if verdict.error),
        credits_used=budget.spent,
        max_credits=budget.limit,
    )

    def rows(ordered: list[Item]) -> Iterator[Row]:
        seen = set()
        for item in ordered:
            status, _, error = verdicts[item.slug]
            row = (None if error else archive.answer(item.slug)) or blank_row(item, status)
            if error:
                row.error, row.job_id = error.to_dict(), error.job_id
            row.id, row.duplicate = item.id, item.slug in seen
            row.credits = 0.0 if row.duplicate else budget.credits(item.slug)
            seen.add(item.slug)
            yield row

    folder.save_text(f"{run}/results.jsonl", (_json_line(row) for row in rows(items)))
    recent = archive.add_to_recent_runs(manifest)
    for_reading = sorted(items, key=lambda item: READING_ORDER.index(verdicts[item.slug].change))
    folder.save_text(f"{run}/report.md", report.markdown(manifest, rows(for_reading)))
    folder.save_text(f"{run}/report.html", report.html(manifest, rows(for_reading), recent))
    folder.save(f"{run}/manifest.json", manifest, indent=2)  # last: it says that the rest is there
    return manifest


def _json_line(row: Row) -> str:
    line = row.model_dump_json()
    for separator in "\x85\u2028\u2029":  # `str.splitlines` would break a line at these
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line + "\n"
