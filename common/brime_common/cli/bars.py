"""Progress bars for a terminal. Remote text goes in as `Text`, so it is never read as markup."""

from contextlib import suppress
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from brime_common.cli.progress import Lines


class _Terminal(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True  # rich would exit


class Bars(Lines):
    def __init__(self) -> None:
        console = _Terminal(stderr=True)
        columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[figures]}")
        self._bars = Progress(*columns, TimeElapsedColumn(), console=console)
        self._ids: dict[str, TaskID] = {}
        self._step = Text()
        self._live = Live(
            console=console,
            transient=True,
            redirect_stdout=False,
            get_renderable=lambda: Group(self._bars, self._step),
        )

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # the terminal has gone
            self._live.stop()

    def note(self, text: str) -> None:
        with suppress(OSError):
            self._live.console.print(Text(text), soft_wrap=True)

    def step(self, text: str) -> None:
        self._step = Text(text, "dim", no_wrap=True, overflow="crop")

    def bar(self, name: str, done: float, total: float | None, figures: str) -> None:
        if name not in self._ids:
            self._ids[name] = self._bars.add_task(name, total=total, figures=figures)
        self._bars.update(self._ids[name], completed=done, total=total, figures=figures)
