"""Blocks that hold an account's key and address."""

from __future__ import annotations

import os
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

from prefect.blocks.abstract import CredentialsBlock
from prefect.context import FlowRunContext, TaskRunContext
from pydantic import ConfigDict, Field, SecretStr, computed_field, field_validator

from brime_common import (
    AsyncBrainstormerClient,
    AsyncBrimeClient,
    BrainstormerClient,
    BrimeClient,
    Clock,
    InvalidInput,
)
from brime_common.adapter import BRAINSTORMER, BRIME, fingerprint

# The `run_flow` fixture sets this around one flow call, whose tasks inherit it.
clock_type: ContextVar[type[Clock]] = ContextVar("brime_clock_type", default=Clock)


class _Account:
    """Not itself a block, or Prefect would register it as a third type."""

    if TYPE_CHECKING:
        api_key: SecretStr
        base_url: str | None

    @computed_field(repr=False)  # type: ignore[prop-decorator]
    @property
    def key_digest(self) -> str:
        """Prefect hashes a block with its secrets masked, so accounts would otherwise share a cache."""
        return fingerprint(self.api_key.get_secret_value())

    @classmethod
    def _checked(cls, credentials: object) -> Self:
        if not isinstance(credentials, cls):
            raise InvalidInput(
                f"credentials: must be a {cls.__name__} block, as from {cls.__name__}.load(name), "
                f"not {type(credentials).__name__}"
            )
        return credentials


class BrimeCredentials(_Account, CredentialsBlock):
    """An account with Brime, the web research service.

    Example:
        Ask a question with a saved block:
        ```python
        from brime_prefect import BrimeCredentials, research

        credentials = BrimeCredentials.load("BLOCK_NAME")
        result = research("What changed in EU battery rules this year?", credentials=credentials)
        ```
    """

    model_config = ConfigDict(hide_input_in_errors=True)

    _block_type_name = "Brime Credentials"

    api_key: SecretStr = Field(title="API Key", description="Starts with sk-brime-.")
    base_url: str | None = Field(
        default=None,
        title="Base URL",
        description=f"If empty, BRIME_BASE_URL or {BRIME.default_base_url}.",
    )
    # Not `SecretStr | None`, which Prefect 3.4 does not treat as a secret.
    ledger: SecretStr = Field(
        default=SecretStr(""),
        title="Ledger",
        description="The file or SQLAlchemy URL of a ledger that limits spending. If empty, BRIME_LEDGER.",
    )

    @field_validator("ledger", mode="before")
    @classmethod
    def _as_text(cls, ledger: object) -> object:
        return os.fspath(ledger) if isinstance(ledger, os.PathLike) else ledger or ""

    def get_client(self) -> BrimeClient:
        """A blocking client, for calls that have no task. Use it in a `with` block."""
        return BrimeClient(self.api_key.get_secret_value(), self.base_url, **_of_this_run(self.ledger))

    def get_async_client(self) -> AsyncBrimeClient:
        """An asyncio client. Use it in an `async with` block."""
        return AsyncBrimeClient(self.api_key.get_secret_value(), self.base_url, **_of_this_run(self.ledger))


class BrainstormerCredentials(_Account, CredentialsBlock):
    """An account with Brainstormer, which builds chat agents from YouTube and Instagram channels.

    Example:
        Build an agent with a saved block:
        ```python
        from brime_prefect import BrainstormerCredentials, build_agent

        credentials = BrainstormerCredentials.load("BLOCK_NAME")
        agent = build_agent("https://www.youtube.com/@example", credentials=credentials)
        ```
    """

    model_config = ConfigDict(hide_input_in_errors=True)

    _block_type_name = "Brainstormer Credentials"

    api_key: SecretStr = Field(
        title="API Key", description="Starts with brs_live_, and needs the scope agents:write."
    )
    base_url: str | None = Field(
        default=None,
        title="Base URL",
        description=f"If empty, BRAINSTORMER_BASE_URL or {BRAINSTORMER.default_base_url}.",
    )

    def get_client(self) -> BrainstormerClient:
        """A blocking client, for calls that have no task. Use it in a `with` block."""
        return BrainstormerClient(self.api_key.get_secret_value(), self.base_url, **_of_this_run())

    def get_async_client(self) -> AsyncBrainstormerClient:
        """An asyncio client. Use it in an `async with` block."""
        return AsyncBrainstormerClient(self.api_key.get_secret_value(), self.base_url, **_of_this_run())


def brime_client(credentials: BrimeCredentials | None) -> AsyncBrimeClient:
    """For a task's `credentials`, where None means the environment."""
    if credentials is None:
        return AsyncBrimeClient(**_of_this_run())
    return BrimeCredentials._checked(credentials).get_async_client()


def brainstormer_client(credentials: BrainstormerCredentials | None) -> AsyncBrainstormerClient:
    """For a task's `credentials`, where None means the environment."""
    if credentials is None:
        return AsyncBrainstormerClient(**_of_this_run())
    return BrainstormerCredentials._checked(credentials).get_async_client()


def _of_this_run(ledger: SecretStr | None = None) -> dict[str, Any]:
    """A client's keywords. The ledger files each charge under the names of the flow and the task."""
    flow, task = FlowRunContext.get(), TaskRunContext.get()
    return {
        "ledger": ledger.get_secret_value() if ledger else None,
        "pipeline": flow.flow.name if flow and flow.flow else None,
        "task": task.task.name if task else None,
        "clock": clock_type.get()(),
    }
