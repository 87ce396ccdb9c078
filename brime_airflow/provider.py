"""What Airflow reads about this provider. Every Airflow process imports it, so it imports nothing heavy."""

from typing import Any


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
            _connection_type("Brime", key="sk-brime-…", base_url="https://api.brime.dev"),
            _connection_type("Brainstormer", key="brs_live_…", base_url="https://app.brainstormer.io"),
        ],
        "task-decorators": [
            {"name": "brime_research", "class-name": "brime_airflow.decorators.brime_research_task"}
        ],
    }


def _module(name: str) -> list[dict[str, Any]]:
    return [{"integration-name": "Brime", "python-modules": [f"brime_airflow.{name}"]}]


def _connection_type(service: str, key: str, base_url: str) -> dict[str, Any]:
    return {
        "connection-type": service.lower(),
        "hook-name": service,
        "hook-class-name": f"brime_airflow.hooks.{service}Hook",
        "ui-field-behaviour": {
            "hidden-fields": ["login", "schema", "port", "extra"],
            "relabeling": {"host": "Base URL", "password": "API key"},
            "placeholders": {"host": base_url, "password": key},
        },
    }
