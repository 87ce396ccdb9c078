"""Finds a question's earlier answers. All calls block.

Markers choose the runs, and each run's own files say the rest, so a deleted run takes its history with it.
Whatever cannot be read is passed over with a warning: an old file must never cost a new answer.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from pydantic import Field

from brime_common.batch import format1
from brime_common.batch.folder import Folder, M, together
from brime_common.batch.markers import Marker, list_markers, microseconds, run_digest
from brime_common.batch.store import OLD_FILES_RETRY_FOR, ResultStore, key_of, slug_of, with_retries
from brime_common.batch.stored import Answer, HistoryEntry, Item, Manifest, Row, RunHistory, RunInfo, Stored
from brime_common.errors import InvalidInput, JobError
from brime_common.fingerprints import fingerprint

T = TypeVar("T")

RUN_HISTORY = "history.json"
CACHE = "_history/cache.json"
PAST_VALUES = 10  # for each question, and fewer in a list so long that they would pass the next figure
MOST_ENTRIES = 200_000
MOST_CACHED_KEYS = 4_000  # of one run
_DATES = re.compile(
    r"\d+(?:st|nd|rd|th)?|\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?"
    r"|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\b"
)


class Cache(Stored):
    """Saves opening old runs. What a key stands for never changes, so a lost update costs only some reads."""

    manifests: dict[str, Manifest] = Field(default_factory=dict)  # by marker
    keys: dict[str, str] = Field(default_factory=dict)  # by `Marker.keys`


def topic_of(question: str, fields: Iterable[str] | None) -> str:
    """Equal for questions that differ only in their dates and numbers, and ask for the same fields."""
    return fingerprint(_DATES.sub("", question.casefold()), sorted(fields or ()))[:12]


def id_key(id: str, question: str) -> str:
    """Any list may number its rows 1, 2, 3, so a bare number names a question only with its topic."""
    return fingerprint(id, id.isdecimal() and topic_of(question, None))[:12]


def entry_of(row: Row, key: str, id_given: bool, finding: str = "") -> HistoryEntry:
    assert row.answered_at
    return HistoryEntry(
        slug_of(row),
        key,
        id_key(row.id, row.question) if id_given else None,
        topic_of(row.question, row.fields),
        row.answered_at,
        row.fields,
        row.change.baseline if row.change else None,
        finding,
    )


class History:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.unreadable: set[str] = set()  # runs
        self._stores: dict[str, ResultStore] = {}
        self.markers: list[Marker]
        self.markers, names, shared, cache = together(
            lambda: list_markers(folder),
            lambda: with_retries(folder.names),
            lambda: with_retries(lambda: folder.names("_history")),
            lambda: self._load(CACHE, Cache),
        )
        self.cache: Cache = cache or Cache()
        self._names = {run_digest(name): name for name in names}
        self.has_format1 = "questions" in shared
        recent = self._load("_history/runs.json", format1.RecentRuns) if "runs.json" in shared else None
        self._format1_runs = recent.runs if recent else []

    def runs(self) -> dict[str, Marker]:
        """The runs that still exist, newest first."""
        latest = {marker.run_digest: marker for marker in sorted(self.markers, key=lambda each: each.written)}
        ordered = sorted(latest.values(), reverse=True)
        return {self._names[each.run_digest]: each for each in ordered if each.run_digest in self._names}

    def format1_manifests(self) -> list[Manifest]:
        return [manifest for manifest in self._format1_runs if self._is_format1(manifest.run)]

    def from_run(self, run: str, read: Callable[[ResultStore], T]) -> T | None:
        store = self._stores.setdefault(run, ResultStore(self.folder, run, OLD_FILES_RETRY_FOR))
        try:
            return read(store)
        except (InvalidInput, JobError):
            return None

    def answer(self, run: str, slug: str) -> Answer | None:
        answer = self.from_run(run, lambda store: store.answer_file(slug))
        answer = answer or self.from_run(run, lambda store: store.answer_in_results(slug))
        if answer is None:
            self.unreadable.add(run)
        return answer

    def remember_keys(self, entries: Iterable[HistoryEntry]) -> str:
        """Returns their digest, for a marker."""
        keys = sorted({key[:8] for entry in entries for key in (entry.key, entry.id_key) if key})
        digest = fingerprint(keys)[:12]
        self.cache.keys[digest] = " ".join(keys)
        return digest

    def pasts(
        self, info: RunInfo, items: Sequence[Item], fields: Iterable[str] | None
    ) -> list[list[HistoryEntry]]:
        """For each item, its whole answers in the runs that succeeded before this one, newest first.

        Another task's answers count only until this one has its own, or it would miss what that one heard.
        """
        depth = max(2, min(PAST_VALUES, MOST_ENTRIES // len(items)))
        id_keys = [id_key(item.id, item.question) if item.id_given else None for item in items]
        pasts: list[list[HistoryEntry]] = [[] for _ in items]
        borrowed: dict[int, list[HistoryEntry]] = {}
        seen: set[tuple[int, str]] = set()  # of a cleared run's tries, the last one with an answer counts
        wanting, runs, opened = list(range(len(items))), iter(self._baseline_runs(info)), 0
        while wanting:
            keys = {key[:8] for number in wanting for key in (items[number].key, id_keys[number]) if key}
            if not (wave := list(islice((run for run in runs if self.may_have(run[1], keys)), depth))):
                break
            for (_, marker), history in zip(wave, self.folder.map(self._run_history, wave), strict=True):
                is_own = None in (history.owner, info.owner) or history.owner == info.owner
                by_id = {entry.id_key: entry for entry in history.entries if entry.id_key and is_own}
                by_key = {entry.key: entry for entry in history.entries}
                for number in wanting:
                    entry = by_id.get(id_keys[number] or "") or by_key.get(items[number].key)
                    past = pasts[number] if is_own else borrowed.setdefault(number, [])
                    if entry and (is_own or len(past) < depth) and (number, marker.series) not in seen:
                        seen.add((number, marker.series))
                        past.append(entry)
            opened += len(wave)
            # Far back, only a baseline and a stand-in for it are worth looking for.
            wanting = [number for number in wanting if len(pasts[number]) < (depth if opened < depth else 2)]
        pasts = [past or borrowed.get(number, []) for number, past in enumerate(pasts)]
        if self.has_format1:
            self._add_format1(info, items, pasts)
        return [_on_topic(item, fields, past)[:depth] for item, past in zip(items, pasts, strict=True)]

    def _baseline_runs(self, info: RunInfo) -> list[tuple[str, Marker]]:
        done = [(run, marker) for run, marker in self.runs().items() if marker.state == "done"]
        earlier = [
            (run, each) for run, each in done if each.place < info.place and each.series != info.series
        ]
        # Once a try has succeeded, a run that was finished since must not come between it and its baseline.
        tries = [run for run, marker in done if marker.series == info.series]
        first = self.from_run(tries[0], lambda store: store.load(RUN_HISTORY, RunHistory)) if tries else None
        kept = set(first.drew_on if first else ())
        oldest = min((marker.place for run, marker in earlier if run in kept), default=info.place)
        return [(run, marker) for run, marker in earlier if run in kept or marker.place < oldest]

    def may_have(self, marker: Marker, keys: Iterable[str]) -> bool:
        known = self.cache.keys.get(marker.keys)
        return known is None or not set(known.split()).isdisjoint(keys)

    def _run_history(self, run_and_marker: tuple[str, Marker]) -> RunHistory:
        run, marker = run_and_marker
        history = self.from_run(run, lambda store: store.load(RUN_HISTORY, RunHistory))
        if history is None:
            history = RunHistory(entries=self.from_run(run, _entries_in_results) or [])
            if not history.entries:
                self.unreadable.add(run)
        elif marker.keys not in self.cache.keys:
            self.remember_keys(history.entries)
        for entry in history.entries:
            entry.run = run
        return history

    def _add_format1(self, info: RunInfo, items: Sequence[Item], pasts: list[list[HistoryEntry]]) -> None:
        last = max((manifest.finished_at for manifest in self._format1_runs), default=None)
        wanting = [n for n, past in enumerate(pasts) if not past or (last and past[0].answered_at <= last)]
        unmarked = self._names.keys() - {marker.run_digest for marker in self.markers}
        # Whether such a run raised is not known. One with unanswered questions may have, so it comes last.
        complete = {each.run for each in self._format1_runs if each.answered == each.questions}
        for number, pointers in zip(
            wanting, self.folder.map(lambda n: self.pointers(items[n].key), wanting), strict=True
        ):
            key = items[number].key
            older = [
                HistoryEntry(key, key, None, "", each.answered_at, run=each.run)
                for each in pointers
                if run_digest(each.run) in unmarked
                and microseconds(each.answered_at.timestamp()) < info.place
            ]
            pasts[number] = sorted(
                [*pasts[number], *older],
                key=lambda entry: (bool(entry.topic) or entry.run in complete, entry.answered_at),
                reverse=True,
            )

    def _is_format1(self, run: str) -> bool:
        digest = run_digest(run)
        return digest in self._names and all(marker.run_digest != digest for marker in self.markers)

    def pointers(self, slug: str) -> list[format1.Pointer]:
        pointers = self._load(f"_history/questions/{slug}.json", format1.Pointers)
        return pointers.latest if pointers else []

    def _load(self, name: str, model: type[M]) -> M | None:
        try:
            return with_retries(lambda: self.folder.load(name, model), OLD_FILES_RETRY_FOR)
        except (InvalidInput, JobError):
            return None


def _on_topic(item: Item, fields: Iterable[str] | None, past: list[HistoryEntry]) -> list[HistoryEntry]:
    """Two lists in one folder may share an id or a question. Each then follows its own answers."""
    if all(entry.slug == item.slug for entry in past):
        return past
    topic = topic_of(item.question, fields)
    return [entry for entry in past if entry.topic == topic or entry.slug == item.slug] or past


def _entries_in_results(store: ResultStore) -> list[HistoryEntry]:
    def entries() -> Iterator[HistoryEntry]:
        for row, _ in store.rows():
            if row.change:
                yield entry_of(row, key_of(row), row.id != key_of(row)[:12])

    return with_retries(lambda: list(entries()), OLD_FILES_RETRY_FOR)
