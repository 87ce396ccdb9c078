"""The `brime-pipelines` command."""

from brime_common.cli.commands import main
from brime_common.cli.ledger import budget, spend

main.add_command(budget)
main.add_command(spend)

__all__ = ["main"]
