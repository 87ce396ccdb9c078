"""Brainstormer's agent builds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from brime_airflow.compat import XComArg
from brime_airflow.hooks import BrainstormerHook
from brime_airflow.operators.base import ServiceOperator
from brime_airflow.payload import WAIT_FIELDS
from brime_airflow.templates import settings
from brime_common.adapter import Duration, Follow


class BrainstormerBuildOperator(ServiceOperator):
    """Build an agent from a channel. Returns `agent_slug`, `starter_questions` and the rest as a dict.

    Args:
        url: A YouTube or Instagram channel.
        turnstile_token: For an instance that asks for one. It is not handed to the triggerer.
        wait_for_completion: With False, return the build id, for a `BrainstormerBuildSensor`.
        brainstormer_conn_id: The connection.
        deferrable: Wait in a triggerer, and hold no worker. By default `[operators] default_deferrable`.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `BrimeResearchOperator`.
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
        deferrable: bool | None = None,
        follow: Follow | str | None = None,
        poll_interval: Duration | str | None = None,
        max_poll_interval: Duration | str | None = None,
        wait_timeout: Duration | str | None = None,
        max_attempts: int | str | None = None,
        accept_partial: bool | str | None = None,
        idempotency_key: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.set_parameters(locals())

    def secrets(self) -> dict[str, Any]:
        return settings(self, ["turnstile_token"])
