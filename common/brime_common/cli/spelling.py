"""Translates between what is typed in a shell and the core's keywords."""

import json
import pkgutil
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from brime_common.errors import InvalidInput

_PROGRAM = "brime-pipelines"
_TIMES = ("reuse_for", "poll_interval", "max_poll_interval", "wait_timeout")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
# A keyword is the subject of a message ("depth: must be…"), or has an underscore and stands in a sentence.
_KEYWORD = re.compile(r"(?:^|(?<=; ))[a-z_]+(?=: )|(?<= )[a-z]+(?:_[a-z]+)+(?:=True)?(?=[,.]?(?: |$))")


def keywords(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, as the core takes them."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    given |= {name: _pairs(name, given[name]) for name in ("fields", "tolerance") if name in given}
    if "extractor" in given:
        given["extractor"] = _imported(given["extractor"])
    return given | {name: _seconds(name, given[name]) for name in _TIMES if name in given}


def as_typed(message: str) -> str:
    """The core's message, with `--max-credits` for `max_credits`."""
    parameters = click.get_current_context().command.params
    names = {option.name: option.opts[0] for option in parameters if isinstance(option, click.Option)}
    names |= {"result_path": names.get("out", "DIR"), "job_id": "ID", "build_id": "ID"}
    return _KEYWORD.sub(lambda word: names.get(word[0].removesuffix("=True"), word[0]), message)


def command_line(**replaced: str) -> str:
    """The command that is running, with some values replaced, quoted for a shell."""
    context = click.get_current_context()
    values = context.params | replaced
    words = [_program(), str(context.command.name)]
    for parameter in context.command.params:
        value = values[str(parameter.name)]
        if isinstance(parameter, click.Argument):
            words.append(value)
        elif isinstance(value, str):
            words += [parameter.opts[0], value]
        elif isinstance(value, tuple):
            words += [word for each in value for word in (parameter.opts[0], each)]
        elif value is not None:
            words += parameter.opts if value else parameter.secondary_opts
    return shlex.join(words)


def _program() -> str:
    """Our name, or our path if the name would not find us."""
    path = Path(sys.argv[0]).absolute()
    return str(path) if path.name == _PROGRAM and shutil.which(_PROGRAM) != str(path) else _PROGRAM


def _pairs(option: str, texts: Iterable[str]) -> dict[str, Any]:
    """From `name=value,name=a|b`, or from a JSON object."""
    pairs: dict[str, Any] = {}
    for text in texts:
        if text.lstrip().startswith("{"):
            try:
                pairs |= json.loads(text)
            except ValueError as error:
                raise InvalidInput(f"{option}: is not JSON: {error}") from None
            continue
        for pair in text.split(","):
            if not (found := re.fullmatch(r"\s*([^=:]+?)\s*[=:]\s*(.+?)\s*", pair)):
                raise InvalidInput(f"{option}: write each as name=value, with commas between (got {pair!r})")
            pairs[found[1]] = [each.strip() for each in found[2].split("|")] if "|" in found[2] else found[2]
    return pairs


def _imported(name: str) -> Any:
    sys.path.append(str(Path.cwd()))  # last, so that a stray file there cannot stand in for a library
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # whatever the user's module raises
        raise InvalidInput(f"extractor: cannot import {name!r}: {error!r}") from None


def _seconds(name: str, text: str) -> float:
    if not (time := re.fullmatch(r"(\d+|\d*\.\d+) ?([smhd]?)", text.strip())):
        raise InvalidInput(f"{name}: must be a time such as 90s, 15m, 12h or 7d (got {text!r})")
    return float(time[1]) * _UNITS[time[2]]
