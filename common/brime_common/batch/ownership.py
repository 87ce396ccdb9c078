"""Whose run it is. A name resumes the same list or an edit of it, and never another's. All calls block."""

import uuid
from collections.abc import Iterable

from brime_common.batch import format1
from brime_common.batch.markers import UNKNOWN_KEYS, Marker, list_markers, mark, microseconds, run_digest
from brime_common.batch.options import Caller
from brime_common.batch.store import ResultStore, list_file
from brime_common.batch.stored import Item, Manifest, QuestionList, RunInfo
from brime_common.display import one_line
from brime_common.fingerprints import fingerprint
from brime_common.services.brime.reuse import CLOCK_SKEW

RUN_INFO = "run.json"


def refusal(store: ResultStore, questions: QuestionList, caller: Caller) -> str | None:
    """Why this caller may not ask these questions in the run, if it may not."""
    info, owner = store.load(RUN_INFO, RunInfo), caller.get("owner")
    if info and info.list_digest == questions.digest:
        return None
    if info and info.owner and owner:
        if info.owner != owner:
            return f"belongs to {one_line(info.owner)}"
        if info.logical_run and info.logical_run == caller.get("logical_run"):
            return None
    if not (answered := store.stems("answers")):
        return None
    if earlier := (info and store.question_list(info.list_digest)) or format1.list_in_results(store):
        shared, size = _shared(earlier.distinct, questions.distinct), len(earlier.distinct)
    else:
        shared, size = len({item.slug for item in questions.items}.intersection(answered)), len(answered)
    is_edit = 2 * shared >= min(size, len(questions.distinct))
    return None if is_edit else "holds the answers to another list of questions"


def claim(
    store: ResultStore, questions: QuestionList, caller: Caller, allow_failures: bool | int, now: float
) -> RunInfo:
    """Make the run this list's, and give it its place in the history. The caller holds the lease."""
    markers = list_markers(store.folder)
    info = store.load(RUN_INFO, RunInfo) or _first_info(store, caller, markers, now)
    info.list_digest, info.allow_failures = questions.digest, allow_failures
    if "owner" in caller and info.owner in (None, caller["owner"]):
        info.owner, info.logical_run = caller["owner"], caller.get("logical_run")
    store.save(list_file(questions.digest), questions)
    store.save(RUN_INFO, info)
    own = [each for each in markers if (each.run_digest, each.place) == (run_digest(info.run), info.place)]
    # What it has reported stands until it is read again.
    mark(store, info, markers, "done" if own and own[0].state == "done" else "open", UNKNOWN_KEYS, now)
    return info


def _shared(earlier: Iterable[Item], items: Iterable[Item]) -> int:
    """An edit may change a question's options, or its text under the same id. Any list has ids 1, 2, 3."""
    texts, ids = set(), set()
    for item in earlier:
        texts.add(item.question)
        if not item.id.isdecimal():
            ids.add(item.id)
    return sum(item.question in texts or item.id in ids for item in items)


def _first_info(store: ResultStore, caller: Caller, markers: list[Marker], now: float) -> RunInfo:
    known = (caller.get("owner"), caller.get("logical_run"))
    series = (fingerprint(*known) if all(known) else uuid.uuid4().hex)[:16]
    horizon = microseconds(now + CLOCK_SKEW)
    past = [marker for marker in markers if marker.place <= horizon]
    places = [marker.place for marker in past if marker.series == series]
    if answered := store.stems("answers"):  # a run of format 1, or one whose run.json is lost
        if own := next((marker for marker in past if marker.run_digest == run_digest(store.run)), None):
            places, series = [own.place], own.series
        elif manifest := store.load("manifest.json", Manifest):
            places = [microseconds(manifest.started_at.timestamp())]
        elif (answer := store.answer(answered[0])) and answer.answered_at and not answer.reused_from:
            places = [microseconds(answer.answered_at.timestamp())]
    # After the last run, even if that one's clock was a little ahead.
    after_the_last = max(microseconds(now), past[0].place + 1 if past else 0)
    return RunInfo(run=store.run, place=min(places, default=after_the_last), series=series, list_digest="")
