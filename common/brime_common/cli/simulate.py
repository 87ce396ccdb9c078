"""`brime-pipelines simulate`."""

import errno
from collections.abc import Mapping
from typing import Any

from brime_common.cli import output
from brime_common.cli.spelling import keywords
from brime_common.errors import InvalidInput
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, serve


def serve_simulator(port: int, settings: Mapping[str, Any]) -> None:
    try:
        serve(port, on_ready=_announce, **keywords(settings))
    except OSError as error:
        cause = "is already in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error})"
        raise InvalidInput(
            f"port: {port} {cause}. Choose another, or leave it out for any free one."
        ) from None


def _announce(url: str) -> None:
    """All of it is valid shell, to paste or to source."""
    output.result(
        f"# Simulating Brime and Brainstormer at {url} until Ctrl-C. In another shell:\n"
        f"export BRIME_BASE_URL={url} BRIME_API_KEY={BRIME_KEY}\n"
        f"export BRAINSTORMER_BASE_URL={url} BRAINSTORMER_API_KEY={BRAINSTORMER_KEY}\n"
        "unset BRIME_LEDGER  # or simulated charges would count against your real limits"
    )
