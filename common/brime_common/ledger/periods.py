"""The month and the day, in UTC, each with its limit and its spend."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from brime_common.errors import NotSent

WARN_FROM = 0.8
_ROUNDING = 1e-6  # sums of floats


@dataclass(frozen=True)
class Period:
    name: str  # "monthly" or "daily"
    limit: float | None
    spent: float
    resets_on: date  # at midnight UTC

    @property
    def left(self) -> float | None:
        return None if self.limit is None else max(self.limit - self.spent, 0)

    def require(self, credits: float) -> None:
        if self.limit is not None and self.spent + credits > self.limit + _ROUNDING:
            raise NotSent(
                f"Not sent: {credits:,g} more credits would pass the {self.name} limit of "
                f"{self.limit:,.10g}, of which {self.spent:,.10g} are spent. "
                f"It resets on {self.resets_on} at 00:00 UTC.",
                code="over_budget",
                remedy=f"Wait until then, or raise it with `brime-pipelines budget --{self.name} N`.",
                details={"limit": self.limit, "spent": self.spent, "resets_on": self.resets_on.isoformat()},
            )

    def warning(self, credits: float) -> str | None:
        """What to say once `credits` more are spent."""
        spent = self.spent + credits
        if not self.limit or spent < WARN_FROM * self.limit:
            return None
        return (
            f"{spent:,.10g} of the {self.name} limit of {self.limit:,.10g} credits are spent "
            f"({spent / self.limit:.0%}). It resets on {self.resets_on}."
        )


def utc_day(now: float) -> date:
    return datetime.fromtimestamp(now, UTC).date()


def periods(
    today: date, monthly: float | None, daily: float | None, days: Mapping[str, float]
) -> list[Period]:
    """`days` has the spend of each day of this month."""
    next_month = (today.replace(day=1) + timedelta(days=31)).replace(day=1)
    return [
        Period("monthly", monthly, round(sum(days.values()), 6), next_month),
        Period("daily", daily, round(days.get(today.isoformat(), 0), 6), today + timedelta(days=1)),
    ]
