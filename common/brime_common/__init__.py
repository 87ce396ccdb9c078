"""Clients for Brime and Brainstormer, and the engine under them.

Names load on first use: a DAG file or `--help` should not pay for what it does not call.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from brime_common.batch.reader import read_questions
    from brime_common.batch.results import read_results
    from brime_common.batch.runner import BatchProgress
    from brime_common.batch.stored import Manifest, Row
    from brime_common.engine.store import JobRecord, JobStore
    from brime_common.errors import (
        AnswerLost,
        BatchIncomplete,
        ConnectionFailed,
        InvalidInput,
        JobError,
        JobFailed,
        NotSent,
        ReplyTooLarge,
        RequestRefused,
        SubmitUncertain,
        WaitTimeout,
    )
    from brime_common.fields import ExtractorFailed
    from brime_common.http.clock import Clock
    from brime_common.ledger import Ledger
    from brime_common.services.brainstormer.client import AsyncBrainstormerClient, BrainstormerClient
    from brime_common.services.brainstormer.models import BuildEvent, BuildJob, BuildResult
    from brime_common.services.brime.client import AsyncBrimeClient, BrimeClient
    from brime_common.services.brime.events import ResearchEvent
    from brime_common.services.brime.results import (
        ExtractResult,
        ResearchJob,
        ResearchResult,
        ResearchStatus,
        SearchResult,
        Source,
    )

_HOMES = {
    "batch.reader": "read_questions",
    "batch.results": "read_results",
    "batch.runner": "BatchProgress",
    "batch.stored": "Manifest Row",
    "engine.store": "JobRecord JobStore",
    "errors": "AnswerLost BatchIncomplete ConnectionFailed InvalidInput JobError JobFailed NotSent "
    "ReplyTooLarge RequestRefused SubmitUncertain WaitTimeout",
    "fields": "ExtractorFailed",
    "ledger": "Ledger",
    "services.brainstormer.client": "AsyncBrainstormerClient BrainstormerClient",
    "services.brainstormer.models": "BuildEvent BuildJob BuildResult",
    "services.brime.client": "AsyncBrimeClient BrimeClient",
    "services.brime.events": "ResearchEvent",
    "services.brime.results": "ExtractResult ResearchJob ResearchResult ResearchStatus SearchResult Source",
    "http.clock": "Clock",
}

__all__ = [
    "AnswerLost",
    "AsyncBrainstormerClient",
    "AsyncBrimeClient",
    "BatchIncomplete",
    "BatchProgress",
    "BrainstormerClient",
    "BrimeClient",
    "BuildEvent",
    "BuildJob",
    "BuildResult",
    "Clock",
    "ConnectionFailed",
    "ExtractResult",
    "ExtractorFailed",
    "InvalidInput",
    "JobError",
    "JobFailed",
    "JobRecord",
    "JobStore",
    "Ledger",
    "Manifest",
    "NotSent",
    "ReplyTooLarge",
    "RequestRefused",
    "ResearchEvent",
    "ResearchJob",
    "ResearchResult",
    "ResearchStatus",
    "Row",
    "SearchResult",
    "Source",
    "SubmitUncertain",
    "WaitTimeout",
    "read_questions",
    "read_results",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
