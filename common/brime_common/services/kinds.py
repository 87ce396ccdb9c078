"""Every kind of job, by the name under which it is stored."""

from typing import Any

from brime_common.engine.service import JobKind
from brime_common.services.brainstormer.build import BUILD
from brime_common.services.brime.lookups import EXTRACT, SEARCH
from brime_common.services.brime.research import RESEARCH

KINDS: dict[str, JobKind[Any]] = {kind.name: kind for kind in (RESEARCH, SEARCH, EXTRACT, BUILD)}


def job_kind(name: str) -> JobKind[Any]:
    if name not in KINDS:
        raise ValueError(f"Unknown kind of job {name!r}. Install the same brime-pipelines everywhere.")
    return KINDS[name]
