"""The bars of the charts of recent runs. Positions are percentages, so that labels keep their size."""

from collections.abc import Callable, Sequence
from datetime import UTC
from typing import NamedTuple

from brime_common.batch.report.outline import amount
from brime_common.batch.stored import Manifest

BASELINE, TALLEST, WIDEST = 80.0, 60.0, 16.0
MOST_LABELS = 5  # what fits on a phone


class Bar(NamedTuple):
    kind: str
    top: float
    height: float


class Column(NamedTuple):
    middle: float
    width: float
    bars: list[Bar]  # stacked, from the bottom
    value: str
    value_bottom: float
    day: str
    run: str
    labelled: bool


def charts(recent: Sequence[Manifest]) -> dict[str, list[Column]]:
    return {
        "Credits used": _columns(recent, lambda run: {"credits": run.credits_used}),
        "Answers changed": _columns(
            recent, lambda run: {"facts": run.changes.facts, "text": run.changes.text}
        ),
    }


def _columns(recent: Sequence[Manifest], parts_of: Callable[[Manifest], dict[str, float]]) -> list[Column]:
    highest = max((sum(parts_of(run).values()) for run in recent), default=0) or 1
    label_every = -(-len(recent) // MOST_LABELS)
    columns = []
    for index, run in enumerate(recent):
        parts, bars, top = parts_of(run), [], BASELINE
        for kind, value in parts.items():
            height = TALLEST * value / highest
            top -= height
            bars.append(Bar(kind, top, height))
        slot, started = 100 / len(recent), run.started_at.astimezone(UTC)
        columns.append(
            Column(
                middle=slot * (index + 0.5),
                width=min(slot * 0.7, WIDEST),
                bars=bars,
                value=amount(sum(parts.values())),
                # Among thin bars, a label would run into taller neighbours.
                value_bottom=(top if label_every == 1 else BASELINE - TALLEST) - 5,
                day=f"{started.day} {started:%b}",
                run=run.run,
                labelled=(len(recent) - 1 - index) % label_every == 0,
            )
        )
    return columns
