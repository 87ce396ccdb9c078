"""How a command ends: its exit statuses, signals, and refusals without a traceback."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from brime_common.cli import output

OK, FAILED, REFUSED, INTERRUPTED = 0, 1, 2, 130


@contextmanager
def exiting() -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C
    try:
        with _refusing():
            yield
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _refusing() -> Iterator[None]:
    from brime_common.cli.spelling import as_typed
    from brime_common.display import one_line
    from brime_common.errors import InvalidInput

    try:
        yield
    except InvalidInput as error:
        output.note(f"Error: {as_typed(one_line(str(error), 2000))}")
        sys.exit(REFUSED)
