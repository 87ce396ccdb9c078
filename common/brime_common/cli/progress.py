"""Progress on stderr: bars on a terminal, plain lines elsewhere."""

import os
import sys
from typing import Self

from brime_common.cli import output


class Lines:
    """Give it one-line text, as `describe()` and `one_line` return it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def note(self, text: str) -> None:
        """Something to keep."""
        output.note(text)

    def step(self, text: str) -> None:
        """Something that the next step may replace."""
        output.note(text)

    def bar(self, name: str, done: float, total: float | None, figures: str) -> None:
        """Show or move a bar."""


def display() -> Lines:
    if not (sys.stderr and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        return Lines()
    from brime_common.cli.bars import Bars  # rich is slow to import

    return Bars()
