"""Brainstormer's agent builds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from brime_airflow.base import WAIT_FIELDS
from brime_airflow.hooks import BrainstormerHook
from brime_airflow.operators.job import JobOperator

if TYPE_CHECKING:
    from airflow.sdk import XComArg


class BrainstormerBuildOperator(JobOperator):
    """Build an agent from a channel. Returns `agent_slug`, `starter_questions` and the rest as a dict.

    With `wait_for_completion=False` it returns the build id, for a `BrainstormerBuildSensor`.
    """

    kind = "build"
    conn_field = "brainstormer_conn_id"
    request_fields = ("url", "turnstile_token")
    template_fields: Sequence[str] = (*request_fields, *WAIT_FIELDS, conn_field)

    def __init__(
        self,
        *,
        url: str | XComArg,
        turnstile_token: str | XComArg | None = None,
        wait_for_completion: bool = True,
        brainstormer_conn_id: str = BrainstormerHook.default_conn_name,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.url = url
        self.turnstile_token = turnstile_token
        self.wait_for_completion = wait_for_completion
        self.brainstormer_conn_id = brainstormer_conn_id

    def secrets(self) -> dict[str, Any]:
        return self.settings(["turnstile_token"])
