"""Turn an Airflow connection into a client."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, ClassVar, Generic, TypeVar, cast

from brime_airflow.compat import HAS_DECLARATIVE_FORMS, BaseHook, exceptions, get_current_context
from brime_airflow.connections import base_url, ledger_location
from brime_airflow.payload import Payload
from brime_airflow.provider import LEDGER_FIELD, field_behaviour
from brime_airflow.threads import off_loop
from brime_common import (
    AsyncBrainstormerClient,
    AsyncBrimeClient,
    BrainstormerClient,
    BrimeClient,
    Clock,
    InvalidInput,
    JobError,
)
from brime_common.adapter import job_kind

Blocking = TypeVar("Blocking", bound=BrimeClient | BrainstormerClient)
Async = TypeVar("Async", bound=AsyncBrimeClient | AsyncBrainstormerClient)


class ServiceHook(BaseHook, Generic[Blocking, Async]):
    hook_name: ClassVar[str]  # the service's name
    blocking_client: type[Blocking]
    async_client: type[Async]
    clock: ClassVar[Clock] = Clock()  # tests replace it to skip pauses

    def __init__(self, conn_id: str, pipeline: str | None, task: str | None) -> None:
        super().__init__()
        self.conn_id = conn_id
        self.pipeline = pipeline
        self.task = task

    def get_conn(self) -> Blocking:
        """A new blocking client, to use in a `with` block."""
        return cast(Blocking, self._client(self.blocking_client))

    def get_async_conn(self) -> Async:
        """A new asyncio client, for code that is not on an event loop yet."""
        return cast(Async, self._client(self.async_client))

    async def aget_conn(self) -> Async:
        """A new asyncio client, to use in an `async with` block."""
        # Not `aget_connection`, which sees no stored connection under `airflow dags test`.
        return await off_loop(self.get_async_conn)

    def test_connection(self) -> tuple[bool, str]:
        """Check the base URL and the key, at no cost."""
        try:
            with self.get_conn() as client:
                client.check()
        except (JobError, InvalidInput) as error:
            return False, str(error)
        return True, f"{self.hook_name} accepts the key."

    def _client(self, client_type: Any) -> Any:
        connection = self.get_connection(self.conn_id)
        try:
            # The key and URL never come from the environment, which may differ between worker and triggerer.
            if not (connection.password or "").strip():
                raise ValueError("has no API key; put it in the password field")
            url = base_url(connection, self.async_client.service.default_base_url)
            ledger = ledger_location(connection, self.get_connection)
            return client_type(connection.password, url, ledger=ledger, clock=self.clock, **self._names())
        except ValueError as error:
            raise InvalidInput(f"Connection {self.conn_id}: {error}") from None

    def _names(self) -> dict[str, str | None]:
        pipeline, task = self.pipeline, self.task
        if not (pipeline and task):
            with suppress(RuntimeError, exceptions.AirflowException):  # outside a task
                ti = get_current_context()["ti"]
                pipeline, task = pipeline or ti.dag_id, task or ti.task_id
        return {"pipeline": pipeline, "task": task}


class BrimeHook(ServiceHook[BrimeClient, AsyncBrimeClient]):
    """Gives a Brime client, for any call that no operator makes.

    Args:
        brime_conn_id: The connection, which holds the key, the base URL and the ledger.
        pipeline, task: The names on the ledger's bookings. By default the running task's DAG id and task id.
    """

    hook_name = "Brime"
    conn_type = "brime"
    conn_name_attr = "brime_conn_id"
    default_conn_name = "brime_default"
    blocking_client = BrimeClient
    async_client = AsyncBrimeClient

    def __init__(
        self, brime_conn_id: str = default_conn_name, *, pipeline: str | None = None, task: str | None = None
    ) -> None:
        super().__init__(brime_conn_id, pipeline, task)

    # Airflow looks for these in each hook's own class. Later ones warn of them, and read `provider` instead.
    if not HAS_DECLARATIVE_FORMS:

        @classmethod
        def get_ui_field_behaviour(cls) -> dict[str, Any]:
            return field_behaviour(cls.hook_name, declarative=False)

        @classmethod
        def get_connection_form_widgets(cls) -> dict[str, Any]:
            from flask_appbuilder.fieldwidgets import BS3TextFieldWidget  # type: ignore
            from wtforms import StringField  # type: ignore

            label, description = LEDGER_FIELD["label"], LEDGER_FIELD["description"]
            return {"ledger": StringField(label, description=description, widget=BS3TextFieldWidget())}


class BrainstormerHook(ServiceHook[BrainstormerClient, AsyncBrainstormerClient]):
    """Gives a Brainstormer client, for any call that no operator makes.

    Args:
        brainstormer_conn_id: The connection, which holds the key and the base URL.
    """

    hook_name = "Brainstormer"
    conn_type = "brainstormer"
    conn_name_attr = "brainstormer_conn_id"
    default_conn_name = "brainstormer_default"
    blocking_client = BrainstormerClient
    async_client = AsyncBrainstormerClient

    def __init__(self, brainstormer_conn_id: str = default_conn_name) -> None:
        super().__init__(brainstormer_conn_id, None, None)

    if not HAS_DECLARATIVE_FORMS:

        @classmethod
        def get_ui_field_behaviour(cls) -> dict[str, Any]:
            return field_behaviour(cls.hook_name, declarative=False)


_HOOKS = {hook.hook_name: hook for hook in (BrimeHook, BrainstormerHook)}


def hook_for(payload: Payload) -> ServiceHook[Any, Any]:
    """The hook of the service that sells the payload's kind of job. An unknown kind is an error."""
    kind = job_kind("research" if payload["kind"] == "batch" else payload["kind"])
    hook: ServiceHook[Any, Any] = _HOOKS[kind.service.name](payload["conn_id"])
    hook.pipeline, hook.task = payload.get("pipeline"), payload.get("task")
    return hook
