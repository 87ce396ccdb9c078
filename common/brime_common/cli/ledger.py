"""`brime-pipelines budget` and `brime-pipelines spend`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from brime_common.cli import output
from brime_common.cli.exits import exiting
from brime_common.errors import InvalidInput, JobError

if TYPE_CHECKING:
    from brime_common.ledger import Ledger

_GROUPS = {"pipeline": ["pipeline"], "task": ["pipeline", "task"], "tariff": ["tariff"], "day": ["day"]}

_ledger_option = click.option(
    "--ledger",
    "location",
    metavar="PATH|URL",
    envvar="BRIME_LEDGER",
    help="A SQLite file or a SQLAlchemy URL. Default: BRIME_LEDGER, which keeps a password out of `ps`.",
)


@click.command()
@click.option("--monthly", metavar="N|none", help="The most credits for a calendar month, in UTC.")
@click.option("--daily", metavar="N|none", help="The most credits for a day, in UTC.")
@_ledger_option
def budget(location: str | None, **limits: str | None) -> None:
    """Set the account's limits, or show them and what is left."""
    given: dict[str, Any] = {
        name: None if text.lower() == "none" else text for name, text in limits.items() if text is not None
    }
    with exiting(), _opened(location, may_create=bool(given)) as ledger:
        if given:
            ledger.set_limits(**given)
        rows = [
            [period.name, period.limit, period.spent, period.left, f"{period.resets_on} 00:00 UTC"]
            for period in ledger.periods()
        ]
    _print_table(["Period", "Limit", "Spent", "Left", "Resets"], rows)


@click.command()
@click.option("--by", type=click.Choice(list(_GROUPS)), default="pipeline", help="Default: pipeline.")
@click.option("--month", type=click.DateTime(["%Y-%m"]), metavar="YYYY-MM", help="Default: this month.")
@click.option("--json", "as_json", is_flag=True, help='Print an object with "month", "total" and "rows".')
@_ledger_option
def spend(by: str, month: datetime | None, as_json: bool, location: str | None) -> None:
    """Show what was spent in a month, and on what."""
    month = month or datetime.now(UTC)
    with exiting(), _opened(location, may_create=False) as ledger:
        rows = ledger.spend(month.date(), _GROUPS[by])
    if by != "day":
        rows.sort(key=lambda row: -row["credits"])
    total = round(sum(row["credits"] for row in rows), 6)
    if as_json:
        output.result(json.dumps({"month": f"{month:%Y-%m}", "total": total, "rows": rows}))
        return
    last = [f"Total, {month:%Y-%m}", *[""] * (len(_GROUPS[by]) - 1), sum(row["sends"] for row in rows), total]
    header = [name.capitalize() for name in (*_GROUPS[by], "sends", "credits")]
    _print_table(header, [*(list(row.values()) for row in rows), last])


@contextmanager
def _opened(location: str | None, *, may_create: bool) -> Iterator["Ledger"]:
    from brime_common.ledger import Ledger

    if not location:
        raise InvalidInput("BRIME_LEDGER is not set. Name a file or a database URL there, or with --ledger.")
    ledger = Ledger(location)
    if not (may_create or ledger.exists()):  # an empty table would hide a mistyped path
        raise InvalidInput(f"There is no ledger at {ledger.location}. `budget --monthly N` creates one.")
    try:
        yield ledger
    except JobError as error:
        raise click.ClickException(error.message) from None


def _print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Text is set to the left, and numbers to the right."""
    lines = [header, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if isinstance(value, str) else ">" for value in rows[0]]
    for line in lines:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(line, sides, widths, strict=True))
        output.result("  ".join(cells).rstrip())


def _cell(value: object) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else f"{value:,.10g}"
