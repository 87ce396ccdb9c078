"""Plays scheduler and triggerer for one DAG run at a time, on Airflow's own models.

`dag.test()` would not do. It sleeps through retry delays, cannot clear a task or make a scheduled run,
and before Airflow 3.2 it hands a trigger and a resumed task less than a real triggerer does.
"""

from __future__ import annotations

import asyncio
import re
import signal
import time
import uuid
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import aclosing, contextmanager
from datetime import UTC, datetime
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import pendulum
import pytest
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import clear_task_instances
from airflow.models.taskreschedule import TaskReschedule
from airflow.models.trigger import Trigger
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunType

from brime_airflow.compat import AIRFLOW
from brime_airflow.hooks import ServiceHook
from brime_common.adapter import SkippingClock
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, Simulator

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk import DAG

    from brime_airflow.testing import airflow3 as backend
else:
    from airflow import DAG

    from brime_airflow.testing import airflow2 as backend

_KEYS = {"Brime": BRIME_KEY, "Brainstormer": BRAINSTORMER_KEY}
_LOOPBACK = re.compile(r"(https?://)?(127\.0\.0\.1|localhost)([:/]|$)")


class Runner:
    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.clock = SkippingClock()

    def run_dag(
        self,
        dag: Any,
        conf: dict[str, Any] | None = None,
        *,
        logical_date: datetime | None = None,
        run_type: str = "manual",
    ) -> DagRunResult:
        with self.running():
            return DagRunResult(self, dag, conf, logical_date, run_type).run(dag.task_ids)

    def run_task(self, task: Any, conf: dict[str, Any] | None = None) -> Any:
        task = getattr(task, "operator", task)  # calling a decorated function gives the task's output
        if not task.has_dag():
            DAG(f"test_{uuid.uuid4().hex[:8]}", schedule=None).add_task(task)
        needed = {task.task_id, *task.get_flat_relative_ids(upstream=True)}
        with self.running():
            run = DagRunResult(self, task.dag, conf, None, "manual").run(needed)
        for ti in run.task_instances():
            if ti.state == "failed" and (error := run.error(ti.task_id, ti.map_index)):
                raise error
        results = [run.xcom(ti.task_id, map_index=ti.map_index) for ti in run.task_instances(task.task_id)]
        return results if task.get_needs_expansion() else results[0]

    @contextmanager
    def running(self) -> Iterator[None]:
        """While a run lasts, the hooks skip pauses and cannot reach a real service."""
        real_client = ServiceHook._client

        def simulated_client(hook: Any, client_type: Any) -> Any:
            # A secrets backend outranks the variables that point the default connections at the simulator.
            if _LOOPBACK.match(hook.get_connection(hook.conn_id).host or ""):
                return real_client(hook, client_type)
            return client_type(_KEYS[hook.hook_name], self.simulator.url, clock=self.clock)

        on_sigterm = signal.getsignal(signal.SIGTERM)  # each task replaces it, and does not put it back
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(ServiceHook, "clock", self.clock)
                patch.setattr(ServiceHook, "_client", simulated_client)
                # Airflow loads stored DAGs, whose tasks would join any `with DAG` block that is open.
                patch.setattr(backend.OPEN_DAGS, deque())
                yield
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)


class DagRunResult:
    """A DAG run that has ended. `state` is `success` or `failed`."""

    def __init__(
        self, runner: Runner, dag: Any, conf: dict[str, Any] | None, date: datetime | None, run_type: str
    ) -> None:
        self._runner = runner
        self._dag = dag
        self._errors: dict[tuple[str, int], BaseException | None] = {}
        dag.validate()
        self._scheduled_dag = backend.register(dag)
        date = pendulum.instance(date or datetime.now(UTC))
        self.run_id = f"{run_type}__{date.isoformat()}"
        self.state = "running"
        backend.create_run(
            self._scheduled_dag,
            date,
            run_id=self.run_id,
            run_type=DagRunType(run_type),
            state=DagRunState.RUNNING,
            conf=conf,
            start_date=datetime.now(UTC),
            data_interval=self._scheduled_dag.timetable.infer_manual_data_interval(run_after=date),
        )

    def task_instances(self, task_id: str | None = None) -> list[Any]:
        """Airflow's task instances: those of one task in order of map index, or all."""
        with create_session() as session:
            found = self._row(session).get_task_instances(session=session)
        return sorted((ti for ti in found if task_id in (None, ti.task_id)), key=lambda ti: ti.map_index)

    def task(self, task_id: str, map_index: int = -1) -> Any:
        """Airflow's task instance, with its `state` and `try_number`."""
        found = {ti.map_index: ti for ti in self.task_instances(task_id)}
        if map_index not in found:
            raise LookupError(f"The run has no task {task_id!r} with map_index={map_index}")
        return found[map_index]

    def xcom(self, task_id: str, key: str = "return_value", map_index: int = -1) -> Any:
        """What a task returned or pushed, or None."""
        return self.task(task_id, map_index).xcom_pull(task_id, key=key, map_indexes=map_index)

    def error(self, task_id: str, map_index: int = -1) -> BaseException | None:
        """What the task's last try raised, or None."""
        return self._errors.get((task_id, self.task(task_id, map_index).map_index))

    def clear(self, *task_ids: str) -> DagRunResult:
        """Clear these tasks and those downstream, or else all, as the Clear button does, and run them."""
        cleared = set(task_ids or self._dag.task_ids)
        cleared |= {id for each in cleared for id in self._dag.get_task(each).get_flat_relative_ids()}
        with self._runner.running():
            with create_session() as session:
                tis = [
                    ti
                    for ti in self._row(session).get_task_instances(session=session)
                    if ti.task_id in cleared
                ]
                clear_task_instances(tis, session, dag_run_state=DagRunState.RUNNING)
            return self.run(self._dag.task_ids)

    def run(self, task_ids: Collection[str]) -> DagRunResult:
        while tis := self._schedule(task_ids):
            for ti in tis:
                self._execute(ti.task_id, ti.map_index)
        return self

    def _row(self, session: Any) -> Any:
        row = session.query(DagRun).filter_by(dag_id=self._dag.dag_id, run_id=self.run_id).one()
        row.dag = self._scheduled_dag
        return row

    def _schedule(self, task_ids: Collection[str]) -> list[Any]:
        """The task instances to run next. Time jumps only when nothing else can run."""
        with create_session() as session:
            row, states = self._row(session), None
            while True:
                ready, _ = row.update_state(session=session)
                self.state = str(row.state)
                tis = [ti for ti in row.get_task_instances(session=session) if ti.task_id in task_ids]
                ready = [ti for ti in ready if ti.task_id in task_ids]
                # One pass may only mark tasks as skipped or upstream_failed, which frees others in the next.
                before, states = states, [ti.state for ti in tis]
                if ready or states == before or self.state != "running":
                    break
                session.commit()
            waiting = [ti for ti in tis if ti.state in ("up_for_retry", "up_for_reschedule")]
            if waiting and not ready and self.state == "running":
                delays = {ti: self._delay(ti, session) for ti in waiting}
                ready = [min(delays, key=delays.__getitem__)]
                time.sleep(self._runner.clock.pause(max(delays[ready[0]], 0.01)))
            row.schedule_tis(ready, session=session)
            return ready

    def _delay(self, ti: Any, session: Any) -> float:
        ti.task = self._scheduled_dag.get_task(ti.task_id)
        if ti.state == "up_for_retry":
            return float(ti.next_retry_datetime().timestamp() - time.time())
        latest = session.scalars(TaskReschedule.stmt_for_task_instance(ti, descending=True)).first()
        return float(latest.reschedule_date.timestamp() - self._runner.clock.now())

    def _execute(self, task_id: str, map_index: int) -> None:
        task = self._dag.get_task(task_id)
        while (ti := self.task(task_id, map_index)).state in ("scheduled", "deferred"):
            if ti.state == "scheduled":
                self._errors[task_id, map_index] = backend.execute(ti, task)
            else:
                _run_trigger(ti, task)


def _run_trigger(ti: Any, task: Any) -> None:
    """Run a deferred task's trigger from its stored arguments, and store its event for the task."""
    with create_session() as session:
        stored: Any = session.get(Trigger, ti.trigger_id)
    deadline = ti.trigger_timeout.timestamp() if ti.trigger_timeout else None

    async def first_event() -> Any:
        try:
            async with (
                asyncio.timeout(deadline and deadline - time.time()),
                aclosing(trigger.run()) as events,
            ):
                return await anext(events)
        finally:
            await trigger.cleanup()

    trigger = resolve_name(stored.classpath)(**stored.kwargs)
    trigger.trigger_id = stored.id
    try:
        with backend.triggerer(trigger, ti, task):
            event = asyncio.run(first_event())
    except Exception as error:
        if not deadline or time.time() < deadline:
            return Trigger.submit_failure(stored.id, error)
        with create_session() as session:  # as the scheduler does
            row = session.merge(ti)
            row.state, row.trigger_id = "scheduled", None
            row.next_method, row.next_kwargs = "__fail__", {"error": backend.TRIGGER_TIMEOUT}
    else:
        Trigger.submit_event(stored.id, event)
