"""What Airflow reads about this provider. Every Airflow process imports it, so it imports nothing heavy."""

from typing import Any

LEDGER_FIELD: dict[str, Any] = {
    "label": "Ledger",
    "description": "Optional. Books every charge and enforces the budget. "
    "The id of a PostgreSQL connection, a SQLAlchemy URL, or the absolute path of a SQLite file.",
    "schema": {"type": ["string", "null"]},
}
_PLACEHOLDERS = {
    "Brime": {"host": "https://api.brime.dev", "password": "sk-brime-…"},
    "Brainstormer": {"host": "https://app.brainstormer.io", "password": "brs_live_…"},
}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "brime-pipelines",
        "name": "Brime and Brainstormer",
        "description": "Web research with Brime and agent builds with Brainstormer.",
        "integrations": [
            {"integration-name": "Brime", "external-doc-url": "https://brime.dev", "tags": ["service"]}
        ],
        "hooks": _module("hooks"),
        "operators": _module("operators"),
        "sensors": _module("sensors"),
        "triggers": _module("triggers"),
        "connection-types": [
            _connection_type("Brime") | {"conn-fields": {"ledger": LEDGER_FIELD}},
            _connection_type("Brainstormer"),
        ],
        "extra-links": ["brime_airflow.links.ReportLink"],
        "task-decorators": [
            {"name": "brime_research", "class-name": "brime_airflow.decorators.brime_research_task"}
        ],
    }


def field_behaviour(service: str, *, declarative: bool) -> dict[str, Any]:
    """The connection form, for the provider's info or, before Airflow 3.2, for a hook."""
    hidden = ["login", "schema", "port"]
    return {
        # Hiding "extra" breaks the Test button of Airflow 2.
        **({"hidden-fields": [*hidden, "extra"]} if declarative else {"hidden_fields": hidden}),
        "relabeling": {"host": "Base URL", "password": "API key"},
        "placeholders": dict(_PLACEHOLDERS[service]),
    }


def _module(name: str) -> list[dict[str, Any]]:
    return [{"integration-name": "Brime", "python-modules": [f"brime_airflow.{name}"]}]


def _connection_type(service: str) -> dict[str, Any]:
    return {
        "connection-type": service.lower(),
        "hook-name": service,
        "hook-class-name": f"brime_airflow.hooks.{service}Hook",
        "ui-field-behaviour": field_behaviour(service, declarative=True),
    }
