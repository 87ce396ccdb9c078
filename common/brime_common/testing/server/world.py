"""Everything that the simulator knows: its script, its jobs and its ledger."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..records import Charge, ChargeKind, Request
from ..script import DEFAULT_SETTINGS, Fault, Plan, Route, Settings
from .chaos import Dice
from .jobs import Job
from .wire import Json, Refusal, simulated

LARGEST_RECORDED_ANSWER = 10_000


@dataclass(frozen=True)
class Call:
    """An authenticated request."""

    account: str
    headers: dict[str, str]
    body: Any
    job_id: str
    request_id: str

    @property
    def idempotency_key(self) -> str | None:
        return self.headers.get("idempotency-key") or None


class World:
    def __init__(self, settings: Settings) -> None:
        self.settings = DEFAULT_SETTINGS.copy()
        self.charges: list[Charge] = []
        self.requests: list[Request] = []
        self.request_counts: Counter[str] = Counter()
        self.jobs: dict[str, Job] = {}
        # Both by account and idempotency key.
        self.research_by_key: dict[tuple[str, str | None], Job] = {}
        self.extracts_by_key: dict[tuple[str, str | None], Json] = {}
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._running: Counter[str] = Counter()  # open jobs, by account
        self._plans: list[tuple[str, Plan]] = []
        self._faults: list[Fault] = []
        self._dice: Dice | None = None
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self.settings.update(settings)
        if "credits" in settings:
            self._spent.clear()
        if "chaos" in settings:
            self._dice = Dice(settings["chaos"]) if settings["chaos"] else None

    def add_plans(self, plans: Iterable[Plan], match: str) -> None:
        self._plans += [(match, plan) for plan in plans]

    def add_faults(self, faults: Iterable[Fault]) -> None:
        self._faults += faults

    def finish(self, match: str) -> None:
        for job in self.jobs.values():
            if match in job.query:
                job.finish()

    def next_plan(self, route: Route, query: str) -> Plan:
        for position, (match, plan) in enumerate(self._plans):
            if match in query:
                del self._plans[position]
                return self._timed(plan)
        plan = self._timed(self.settings["default_plan"])
        failure = self._dice.job_failure(route, query) if self._dice else None
        return replace(plan, outcome=failure) if failure else plan

    def next_fault(self, route: Route, query: str) -> Fault | None:
        for position, fault in enumerate(self._faults):
            if fault.route == route and fault.match in query:
                if fault.times == 1:
                    del self._faults[position]
                elif fault.times is not None:
                    self._faults[position] = replace(fault, times=fault.times - 1)
                return fault
        return self._dice.fault(route, query) if self._dice else None

    def record(self, request: Request) -> None:
        self.request_counts[request.route] += 1
        if self.settings["record_requests"]:
            self.requests.append(request)

    def balance(self, account: str) -> float:
        credits = self.settings["credits"]
        return float("inf") if credits is None else credits - self._spent[account]

    def require_credits(self, account: str, price: float) -> None:
        if self.balance(account) < price:
            raise Refusal("insufficient_credits", simulated("The account is out of credits."))

    def require_room(self, account: str) -> None:
        limit = self.settings["max_running"]
        if limit is not None and self._running[account] >= limit:
            raise Refusal("rate_limited", simulated(f"At most {limit} jobs may run at once."))

    def charge(
        self, call: Call, kind: ChargeKind, query: str, price: float, job_id: str | None = None
    ) -> int:
        """Add a line to the ledger and return its number."""
        self._spent[call.account] += price
        self.charges.append(
            Charge(
                service="brainstormer" if kind == "build" else "brime",
                kind=kind,
                query=query,
                idempotency_key=call.idempotency_key,
                account=call.account,
                job_id=job_id,
                credits=price,
                at=time.time(),
            )
        )
        return len(self.charges) - 1

    def settle(self, line: int, outcome: str = "complete", answer: str | None = None) -> None:
        if answer and len(answer) > LARGEST_RECORDED_ANSWER:
            answer = None
        self.charges[line] = replace(self.charges[line], ended_at=time.time(), outcome=outcome, answer=answer)

    def launch(self, call: Call, kind: ChargeKind, job: Job, price: float) -> None:
        line = self.charge(call, kind, job.query, price, None if kind == "inline" else job.id)
        self.jobs[job.id] = job
        self._running[call.account] += 1

        def end() -> None:
            self._running[call.account] -= 1
            self.settle(line, job.plan.outcome, job.answer())

        job.start(on_end=end)

    def _timed(self, plan: Plan) -> Plan:
        return replace(plan, duration=self.settings["duration"]) if plan.duration is None else plan
