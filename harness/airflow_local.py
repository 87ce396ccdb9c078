"""Run a DAG in this process, as `dag.test()` does, and read what it left in the database."""

from __future__ import annotations

import signal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow.sdk import DAG


class LocalRun:
    """Takes a DAG that is in no file. Triggers run one at a time, so this proves nothing of a triggerer."""

    def __init__(self, dag: DAG, conf: dict[str, Any] | None = None) -> None:
        _register(dag)
        on_sigterm = signal.getsignal(signal.SIGTERM)  # each task replaces it, and does not put it back
        try:
            self._run = dag.test(run_conf=conf)
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)
        self.state = self._run.state

    def task(self, task_id: str, map_index: int = -1) -> Any:
        return self._run.get_task_instance(task_id, map_index=map_index)

    def xcom(self, task_id: str, key: str = "return_value", map_index: int = -1) -> Any:
        return self.task(task_id, map_index).xcom_pull(task_id, key=key, map_indexes=map_index)


def _register(dag: DAG) -> None:
    from airflow.dag_processing.bundles.manager import DagBundlesManager
    from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db

    DagBundlesManager().sync_bundles_to_db()
    bag = DagBag(collect_dags=False)
    dag.relative_fileloc = f"{dag.dag_id}.py"
    bag.bag_dag(dag)
    sync_bag_to_db(bag, "dags-folder", None)
