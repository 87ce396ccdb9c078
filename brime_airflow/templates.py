"""Renders a task's parameters so that Jinja's habits cannot change what is bought.

Jinja writes a missing value as "None", and with `render_template_as_native_obj` it reads all output as a
Python literal, which turns the question `"solid-state" "Toyota"` into `solid-stateToyota`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from brime_airflow.compat import BaseOperator, Context
from brime_common.adapter import field_specs

if TYPE_CHECKING:
    from jinja2 import Environment

# Parameters that are text whatever they look like, as is all text inside a list or a dict.
TEXT_PARAMETERS = {
    *("query", "url", "turnstile_token", "idempotency_key", "brime_conn_id", "brainstormer_conn_id"),
    *("run", "result_path", "report_url", "template", "column"),
}
_NOT_A_LITERAL = "!"  # no Python literal starts with it


def settings(task: BaseOperator, names: Iterable[str]) -> dict[str, Any]:
    """The named parameters that are set. One that renders as None or as nothing is not."""
    values = {name: getattr(task, name) for name in names}
    for name in TEXT_PARAMETERS.intersection(values):
        if type(values[name]) is int:
            values[name] = str(values[name])
    return {
        name: value
        for name, value in values.items()
        if value is not None and not (isinstance(value, str) and value.strip() in ("", "None"))
    }


def plain_fields(fields: Any) -> Any:
    """A Pydantic model as data, since Airflow calls any template field that is callable."""
    return field_specs(fields) if isinstance(fields, type) else fields


class Renderer:
    """Renders one parameter of `task`. `has_gap` says afterwards whether "None" became part of a text."""

    def __init__(self, task: BaseOperator, context: Context, env: Environment, rendered: set[int]) -> None:
        self._task = task
        self._context = context
        self._env = env
        self._rendered = rendered  # the ids of mapped values, which are data and not templates
        self._met_none = False
        self.has_gap = False

    def render(self, value: Any, as_text: bool) -> Any:
        if id(value) in self._rendered:
            return value
        if type(value) in (list, tuple):
            return [self.render(item, as_text=True) for item in value]
        if type(value) is dict:
            return {key: self.render(item, as_text=True) for key, item in value.items()}
        if not isinstance(value, str) or value.endswith(tuple(self._task.template_ext)):
            return self._task.render_template(value, self._context, self._env, self._rendered)
        return self._render_template(value, as_text) if self._is_template(value) else value

    def _is_template(self, text: str) -> bool:
        env = self._env
        marks = env.variable_start_string, env.block_start_string, env.comment_start_string
        return any(mark and mark in text for mark in (*marks, env.line_statement_prefix))

    def _render_template(self, template: str, as_text: bool) -> Any:
        self._met_none = False
        env = self._env if self._env.finalize else self._env.overlay(finalize=self._note_none)
        output = self._task.render_template(_NOT_A_LITERAL * as_text + template, self._context, env)
        if as_text:
            output = output.removeprefix(_NOT_A_LITERAL)
        if not (self._met_none and isinstance(output, str)):
            return output
        if output.strip() == "None":
            return None
        self.has_gap = True
        return output

    def _note_none(self, value: Any) -> Any:
        self._met_none |= value is None
        return value
