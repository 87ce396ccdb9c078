"""Airflow as it is deployed on several machines: Celery workers, PostgreSQL and Redis."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.airflow_cluster import COMPONENTS, AirflowCluster
from harness.postgres import postgres
from harness.redis import redis

WORKER = ["celery", "worker", "--skip-serve-logs", "--without-mingle", "--without-gossip"]


@contextmanager
def celery_airflow(
    home: Path,
    dags_folder: Path,
    settings: Mapping[str, str],
    *,
    workers: Sequence[str],
    triggerers: Sequence[str],
    slots: int,
) -> Iterator[AirflowCluster]:
    """`workers` and `triggerers` are names for `kill` and `start`. Each worker runs `slots` tasks at once."""
    components = {name: arguments for name, arguments in COMPONENTS.items() if name != "triggerer"}
    components |= dict.fromkeys(triggerers, COMPONENTS["triggerer"])
    components |= {name: [*WORKER, "--celery-hostname", f"{name}@localhost"] for name in workers}
    logs = home / "components"
    with postgres(logs / "postgres.log") as database, redis(logs / "redis.log") as broker:
        ours = {
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__CORE__PARALLELISM": str(slots * len(workers)),
            "AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG": str(slots * len(workers)),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database.replace("://", "+psycopg://"),
            "AIRFLOW__CELERY__BROKER_URL": broker,
            "AIRFLOW__CELERY__WORKER_CONCURRENCY": str(slots),
            "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
            # A slot can stay taken for this long after its task has ended.
            "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "2",
            # All of it shares one machine, which may be small and busy.
            "AIRFLOW__CELERY__OPERATION_TIMEOUT": "30",
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "30",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "180",
        }
        with AirflowCluster(home, dags_folder, ours | dict(settings), components) as cluster:
            yield cluster
