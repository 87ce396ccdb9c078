"""Finds the answers of other runs that `reuse_for` lets a run copy. All calls block."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial

from brime_common.batch.history import History
from brime_common.batch.markers import UNKNOWN_KEYS, microseconds
from brime_common.batch.stored import Item
from brime_common.services.brime.reuse import CLOCK_SKEW, reuse

LONGEST_FETCH = 7 * 86_400  # a run that was killed is taken to have no answer later than this after its start


def reusable(
    history: History, own_run: str, items: Iterable[Item], account: str, now: float, max_age: float
) -> dict[str, str]:
    """For each slug that has one, the latest run with a fresh answer, whether or not that run succeeded."""
    wanted = {item.slug: item.key[:8] for item in items}
    found: dict[str, str] = {}

    def fresh_in(run: str, slug: str, whose: str | None = None) -> tuple[str, str] | None:
        answer = history.answer(run, slug) if run != own_run else None
        if not (answer and answer.answered_at and (answer.account or whose) == account):
            return None
        fresh = reuse(answer.result(), answer.answered_at, datetime.fromtimestamp(now, UTC), max_age)
        return (slug, run) if fresh else None

    def fresh_in_format1(slug: str) -> tuple[str, str] | None:
        recent = (each for each in history.pointers(slug) if now - each.answered_at.timestamp() <= max_age)
        return next(filter(None, (fresh_in(each.run, slug, each.account) for each in recent)), None)

    for run, marker in history.runs().items():
        oldest = now - max_age - (LONGEST_FETCH if marker.keys == UNKNOWN_KEYS else CLOCK_SKEW)
        if wanted and marker.written >= microseconds(oldest) and history.may_have(marker, wanted.values()):
            slugs = wanted.keys() & (history.from_run(run, lambda store: store.stems("answers")) or ())
            for slug, _ in filter(None, history.folder.map(partial(fresh_in, run), slugs)):
                found[slug] = run
                del wanted[slug]
    if history.has_format1:
        found.update(filter(None, history.folder.map(fresh_in_format1, wanted)))
    return found
