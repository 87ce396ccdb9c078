"""What a run has spent, and whether it may send more."""

from collections import Counter
from collections.abc import Iterable

from brime_common.batch.stored import Item
from brime_common.engine.meter import Prices
from brime_common.errors import NotSent
from brime_common.services.brime.research import RESEARCH

_ROUNDING = 1e-9


class OverCap(NotSent):
    """Unlike a ledger's limit, `max_credits` can refuse one retry and still have room for other questions."""

    def to_dict(self) -> dict[str, object]:
        return {**super().to_dict(), "type": NotSent.__name__}


class Budget:
    def __init__(
        self, limit: float | None, credits: dict[str, float], unsent: Iterable[Item], prices: Prices
    ) -> None:
        self.limit = limit
        self.credits = credits  # by slug
        self.spent = sum(credits.values())
        self._prices = prices
        self._unsent: set[str] = set()  # their first attempts come before anyone's retry
        self._unsent_by_depth: Counter[str | None] = Counter()
        for item in unsent:
            self.reserve(item, True)

    def approve(self, item: Item, total: float) -> None:
        """Book a send that brings the item's cost to `total`, or raise."""
        before = self.credits.get(item.slug, 0.0)
        if self.limit is not None and total > before:
            kept_back = self.reserved() if before else 0
            if self.spent + total - before + kept_back > self.limit + _ROUNDING:
                raise OverCap(
                    f"Not sent{' again' if before else ''}: that could pass max_credits ({self.limit:g}).",
                    code="over_budget",
                    remedy="Raise max_credits, and run the same run again.",
                )
        self.book(item, total)

    def book(self, item: Item, total: float) -> None:
        self.spent += total - self.credits.get(item.slug, 0.0)
        self.credits[item.slug] = total
        self.reserve(item, not total)  # a refused send was free, so the first attempt is still to come

    def reserve(self, item: Item, wanted: bool) -> None:
        if wanted != (item.slug in self._unsent):
            self._unsent ^= {item.slug}
            self._unsent_by_depth[item.options.get("depth")] += 1 if wanted else -1

    def reserved(self) -> float:
        """What the first attempts that are still to come should cost, each at the price of its depth."""
        return sum(
            count * self._prices.expected(RESEARCH, {"depth": depth} if depth else {})
            for depth, count in self._unsent_by_depth.items()
        )
