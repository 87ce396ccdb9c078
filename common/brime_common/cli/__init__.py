"""The `brime-pipelines` command."""

from brime_common.cli.commands import main

__all__ = ["main"]
