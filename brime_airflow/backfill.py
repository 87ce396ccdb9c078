"""Research is always today's, so a run for a past date would buy today's answers and file them wrongly."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from brime_airflow.compat import Context, due_at, exceptions, timetable_of

ON_TIME = timedelta(minutes=1)
# A run that started in its turn is not skipped for a slow upstream task or a full pool, up to this long.
GRACE = timedelta(days=1)


def skip_past_run(context: Context) -> None:
    """Skip the first try of a backfill run, or of a scheduled run that a later one has overtaken."""
    dag_run: Any = context["dag_run"]
    if context["ti"].try_number > 1 or dag_run.clear_number:
        return
    if dag_run.run_type == "backfill":
        reason = "This is a backfill run"
    elif dag_run.run_type == "scheduled" and _is_overtaken(context["dag"], dag_run):
        reason = "A later run of this DAG is already due"
    else:
        return
    raise exceptions.AirflowSkipException(
        f"{reason}, and research can only tell how things stand today, so nothing was bought. "
        "To research anyway, clear this task or set allow_backfill=True."
    )


def _is_overtaken(dag: Any, dag_run: Any) -> bool:
    due, started = due_at(dag_run), max(dag_run.start_date, datetime.now(UTC) - GRACE)
    if started - due < ON_TIME:
        return False  # the usual case, which spares a worker the imports below
    import pendulum
    from airflow.timetables.base import DataInterval, TimeRestriction

    interval = dag_run.data_interval_start or due, dag_run.data_interval_end or due
    following = timetable_of(dag).next_dagrun_info(
        last_automated_data_interval=DataInterval(*map(pendulum.instance, interval)),
        restriction=TimeRestriction(earliest=None, latest=None, catchup=True),
    )
    return following is not None and bool(due < following.run_after <= started)
