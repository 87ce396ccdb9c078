"""Loads the client once in the scheduler, so that the tasks which it forks do not each load it again.

Under the LocalExecutor, that load is most of the CPU of a task that submits a job and defers.
"""

from importlib import import_module

from airflow.listeners import hookimpl
from airflow.sdk.plugins_manager import AirflowPlugin

import brime_common

_MODULES = ("operators", "sensors", "triggers", "decorators")


class Preloader:
    @hookimpl
    def on_starting(self, component: object) -> None:
        # By name, since importing Airflow's Job would cost every task. A task may have no use for us.
        if type(component).__name__ != "Job":
            return
        for module in _MODULES:
            import_module(f"brime_airflow.{module}")
        from brime_airflow.work import job_kind

        # Making a job builds the validators, and sends nothing.
        with brime_common.BrimeClient("unused", "http://127.0.0.1") as client:
            client.job(job_kind("research"), {"query": "unused"}, {})


class PreloadPlugin(AirflowPlugin):
    name = "brime_preload"
    listeners = [Preloader()]  # noqa: RUF012
