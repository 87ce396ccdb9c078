"""Where a run's files lie, and how it finds earlier answers without listing old runs. All calls block."""

from datetime import datetime

from brime_common.batch.changes import Change, compare
from brime_common.batch.folder import Folder
from brime_common.batch.stored import Manifest, RecentRuns, Row, Sighting, Sightings, Tab

SIGHTINGS_KEPT = 3  # older ones stand in when a run was deleted
RUNS_KEPT = 30
_RUNS = "_history/runs.json"


class Archive:
    def __init__(self, folder: Folder, run: str) -> None:
        self.folder = folder
        self.run = run

    def tab_slugs(self) -> list[str]:
        return self.folder.stems(f"{self.run}/jobs")

    def tab(self, slug: str) -> Tab | None:
        return self.folder.load(f"{self.run}/jobs/{slug}.json", Tab)

    def save_tab(self, slug: str, tab: Tab) -> None:
        self.folder.save(f"{self.run}/jobs/{slug}.json", tab)

    def answered_slugs(self) -> set[str]:
        return set(self.folder.stems(f"{self.run}/answers"))

    def answer(self, slug: str, run: str | None = None) -> Row | None:
        return self.folder.load(f"{run or self.run}/answers/{slug}.json", Row)

    def save_answer(self, slug: str, row: Row, account: str) -> None:
        """Compare `row` with the question's last answer, and save it."""
        assert row.answer is not None
        assert row.answered_at
        sightings = self._sightings(slug)
        row.change, row.compared_with = Change(kind="new"), None
        if found := self._latest(slug, sightings):
            row.compared_with, last = found
            row.change = compare(last.answer, _urls(last), row.answer, _urls(row))
        self.folder.save(f"{self.run}/answers/{slug}.json", row)
        self.note_sighting(slug, row, account, sightings)

    def note_sighting(self, slug: str, row: Row, account: str, known: list[Sighting] | None = None) -> None:
        """Let later runs find `row`. A partial answer is no base for comparing or reusing."""
        known = self._sightings(slug) if known is None else known
        if row.answered_at and not row.partial and all(seen.run != self.run for seen in known):
            latest = [Sighting(run=self.run, answered_at=row.answered_at, account=account), *known]
            latest.sort(key=lambda seen: seen.answered_at, reverse=True)
            self.folder.save(f"_history/questions/{slug}.json", Sightings(latest=latest[:SIGHTINGS_KEPT]))

    def reusable(self, slug: str, account: str, since: datetime) -> Row | None:
        """The account's latest answer from another run, if it is no older than `since`."""
        fresh = [
            seen for seen in self._sightings(slug) if seen.account == account and seen.answered_at >= since
        ]
        if not (found := self._latest(slug, fresh)):
            return None
        run, row = found
        return row.model_copy(
            update={"status": "reused", "credits": 0.0, "reused_from": row.reused_from or run}
        )

    def add_to_recent_runs(self, manifest: Manifest) -> list[Manifest]:
        stored = self.folder.load(_RUNS, RecentRuns) or RecentRuns()
        runs = [*(run for run in stored.runs if run.run != self.run), manifest]
        runs = sorted(runs, key=lambda run: run.started_at)[-RUNS_KEPT:]
        self.folder.save(_RUNS, RecentRuns(runs=runs))
        return runs

    def _sightings(self, slug: str) -> list[Sighting]:
        return (self.folder.load(f"_history/questions/{slug}.json", Sightings) or Sightings()).latest

    def _latest(self, slug: str, sightings: list[Sighting]) -> tuple[str, Row] | None:
        for seen in sightings:
            if seen.run != self.run and (row := self.answer(slug, seen.run)):
                return seen.run, row
        return None


def _urls(row: Row) -> list[str] | None:
    return [source.url for source in row.sources] if row.sources_complete else None
