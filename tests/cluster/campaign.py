"""What a campaign asks for, the troubled services that it asks, and its ledger."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import product

from brime_common import Ledger
from brime_common.testing import Chaos, SimulatorProcess
from harness.postgres import postgres

JOB_SECONDS = 15
TASKS_IN_A_GROUP = 16
QUESTIONS_IN_A_BATCH = 60
FAULT_RATE = 0.15
# Faults and kills need about 1.5 times the price of the first attempts, so the limit is met near the end.
LIMIT_OVER_FIRST_ATTEMPTS = 1.35
RESEARCH = {
    "max_attempts": 2,
    "fields": {"ceo": "text", "funding_usd": "number", "announced": "date", "stage": ["seed", "growth"]},
}
# Two services in one campaign, so that the same kills hit inline calls with and without deduplication.
SERVICES = ("plain", "deduplicating")
OFFERS = [*product(["batch", "basic", "deep", "build"], ["plain"]), ("basic", "deduplicating")]


@dataclass(frozen=True)
class Group:
    """A task for each subject, or one batch task for all of them."""

    name: str
    kind: str  # basic, deep, build or batch
    blocking: bool  # else deferrable in Airflow, and async in Prefect
    service: str
    subjects: list[str]  # questions or channel URLs, each used once in the campaign
    options: dict


class Campaign(ExitStack):
    def __init__(self, folder, seed, scale, job_ids):
        super().__init__()
        self.folder = folder
        self.seed = seed
        self.job_ids = job_ids
        self.chaos = Chaos(seed=seed, rate=FAULT_RATE, retry_after=1)
        self.groups = [
            self._group(*offer, blocking, scale) for offer, blocking in product(OFFERS, (True, False))
        ]
        questions = sum(len(group.subjects) for group in self.groups if group.kind != "build")
        self.limit = round(5 * questions * LIMIT_OVER_FIRST_ATTEMPTS)
        self.tries = folder / "tries.jsonl"  # each try of a task notes here when it began

    def __enter__(self):
        settings = {"duration": JOB_SECONDS, "chaos": self.chaos, "job_ids": self.job_ids, "essays": True}
        self.services = {
            name: self.enter_context(SimulatorProcess(**settings, dedupe_inline=name != "plain"))
            for name in SERVICES
        }
        self.ledger_url = self.enter_context(postgres(self.folder / "ledger.log"))
        Ledger(self.ledger_url).set_limits(monthly=self.limit)
        return self

    def as_json(self):
        return [asdict(group) for group in self.groups]

    def _group(self, kind, service, blocking, scale):
        name = f"{kind}_{service}_{'blocking' if blocking else 'async'}"
        size = round(scale * (QUESTIONS_IN_A_BATCH if kind == "batch" else TASKS_IN_A_GROUP))
        prefix = "https://youtube.com/@" if kind == "build" else "What about "
        options = {"max_attempts": RESEARCH["max_attempts"]} if kind == "build" else RESEARCH
        if kind == "deep" or (kind == "batch" and self.job_ids):
            options = options | {"depth": "deep"}
        subjects = [f"{prefix}{name}_{number:03}" for number in range(size)]
        return Group(name, kind, blocking, service, subjects, options)
