"""Printing that cannot fail: a closed pipe or a narrow encoding must not end a paid run."""

import io
import os
import sys
from typing import TextIO


def tolerate_any_encoding() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def result(text: str) -> None:
    _print(text, sys.stdout)


def note(text: str) -> None:
    _print(text, sys.stderr)


def _print(text: str, stream: TextIO | None) -> None:
    if stream is None:  # closed before we started
        return
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # Otherwise the flush at exit would fail too, and change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
