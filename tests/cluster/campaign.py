"""What a campaign asks for, and the troubled services that it asks. The same for both orchestrators."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import product

from brime_common.testing import Chaos, SimulatorProcess

JOB_SECONDS = 15
TASKS_IN_A_GROUP = 24
QUESTIONS_IN_A_BATCH = 60
FAULT_RATE = 0.15
# Two services in one campaign, so that the same kills hit inline calls with and without deduplication.
SERVICES = ("plain", "deduplicating")


@dataclass(frozen=True)
class Group:
    """A task for each subject, or one batch task for all of them."""

    name: str
    kind: str  # deep, inline, build or batch
    blocking: bool  # else deferrable in Airflow, and async in Prefect
    service: str
    subjects: list[str]  # questions or channel URLs, each used once in the campaign


class Campaign(ExitStack):
    def __init__(self, seed, scale):
        super().__init__()
        self.seed = seed
        self.chaos = Chaos(seed=seed, rate=FAULT_RATE, retry_after=1)
        offers = [(kind, "plain") for kind in ("batch", "deep", "build")] + list(
            product(["inline"], SERVICES)
        )
        self.groups = [_group(*offer, blocking, scale) for offer, blocking in product(offers, (True, False))]

    def __enter__(self):
        self.services = {
            name: self.enter_context(
                SimulatorProcess(duration=JOB_SECONDS, chaos=self.chaos, dedupe_inline=name != "plain")
            )
            for name in SERVICES
        }
        return self

    def as_json(self):
        return [asdict(group) for group in self.groups]


def _group(kind, service, blocking, scale):
    name = f"{kind}_{service}_{'blocking' if blocking else 'async'}"
    size = round(scale * (QUESTIONS_IN_A_BATCH if kind == "batch" else TASKS_IN_A_GROUP))
    prefix = "https://youtube.com/@" if kind == "build" else "What about "
    return Group(name, kind, blocking, service, [f"{prefix}{name}_{number:03}" for number in range(size)])
