"""What a run has spent, and whether it may send more."""

from brime_common.batch.stored import Tab
from brime_common.errors import JobError, NotSent
from brime_common.services.brime.service import RESEARCH_PRICE


class Budget:
    def __init__(self, limit: float | None, tabs: dict[str, Tab], unsent: set[str]) -> None:
        self.limit = limit
        self.tabs = tabs
        self.unsent = unsent  # their first attempts come before anyone's retry
        self.spent = sum(tab.credits for tab in tabs.values())
        # The list price, until the service names a higher one.
        self.price = max([RESEARCH_PRICE, *(tab.price for tab in tabs.values())])
        self.halted_by: JobError | None = None

    def approve(self, slug: str) -> None:
        """Raise `NotSent` unless the question may be sent once more."""
        if cause := self.halted_by:
            raise NotSent(
                f"Not sent, after another question met this: {cause.message}",
                code=cause.code,
                retryable=cause.retryable,
                remedy=cause.remedy,
            )
        sends = 1 if slug in self.unsent else 1 + len(self.unsent)
        if self.limit is not None and self.spent + sends * self.price > self.limit:
            again = "" if slug in self.unsent else " again"
            raise NotSent(
                f"Not sent{again}: that could pass max_credits ({self.limit:g}).",
                code="over_budget",
                remedy="Raise max_credits, and run the same run again.",
            )

    def book(self, slug: str, tab: Tab) -> None:
        self.spent += tab.credits - self.credits(slug)
        self.price = max(self.price, tab.price)
        self.tabs[slug] = tab
        if tab.record.sends or tab.error:
            self.unsent.discard(slug)
        else:
            self.unsent.add(slug)  # the send was refused, at no cost

    def credits(self, slug: str) -> float:
        return self.tabs[slug].credits if slug in self.tabs else 0.0
