"""The `brime-pipelines` command."""

import atexit
import gc

from brime_common.cli.commands import main

__all__ = ["main", "program"]


def program() -> None:
    """`main`, in a process of its own. Collecting what imports make would slow a short run by a tenth."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main()
