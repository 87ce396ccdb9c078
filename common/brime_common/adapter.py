"""What the core offers an adapter, beside its public names. An import contract holds the adapters to it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from brime_common import markdown
from brime_common.checking import checked
from brime_common.display import one_line, without_password
from brime_common.engine.client import AsyncClient
from brime_common.engine.job import Job
from brime_common.engine.options import (
    Duration,
    Follow,
    Seconds,
    WaitOptions,
    arguments,
    checked_keywords,
    split_options,
)
from brime_common.engine.service import Event, JobKind, Model
from brime_common.engine.store import Outcome, Store
from brime_common.errors import is_account_error, is_permanent_failure
from brime_common.fields import Extractor, Fields, Tolerance, field_specs
from brime_common.fingerprints import fingerprint
from brime_common.http import background
from brime_common.http.blocking import drive
from brime_common.http.clock import SkippingClock
from brime_common.services.brainstormer.build import BUILD
from brime_common.services.brainstormer.service import BRAINSTORMER
from brime_common.services.brime.lookups import EXTRACT, SEARCH
from brime_common.services.brime.requests import (
    Depth,
    ExtractOptions,
    IncludeAnswer,
    ResearchOptions,
    SearchDepth,
    SearchOptions,
    TimeRange,
    Topic,
)
from brime_common.services.brime.research import RESEARCH
from brime_common.services.brime.reuse import reuse
from brime_common.services.brime.service import BRIME
from brime_common.services.brime.values import check_extractor, read_values
from brime_common.services.kinds import job_kind

if TYPE_CHECKING:
    from brime_common.batch.batch import Batch
    from brime_common.batch.options import BatchOptions

_BATCH_NAMES = {"Batch": "batch", "BatchOptions": "options"}

__all__ = [
    "BRAINSTORMER",
    "BRIME",
    "BUILD",
    "EXTRACT",
    "RESEARCH",
    "SEARCH",
    "AsyncClient",
    "Batch",
    "BatchOptions",
    "Depth",
    "Duration",
    "Event",
    "ExtractOptions",
    "Extractor",
    "Fields",
    "Follow",
    "IncludeAnswer",
    "Job",
    "JobKind",
    "Model",
    "Outcome",
    "ResearchOptions",
    "SearchDepth",
    "SearchOptions",
    "Seconds",
    "SkippingClock",
    "Store",
    "TimeRange",
    "Tolerance",
    "Topic",
    "WaitOptions",
    "arguments",
    "background",
    "check_extractor",
    "checked",
    "checked_keywords",
    "drive",
    "field_specs",
    "fingerprint",
    "is_account_error",
    "is_permanent_failure",
    "job_kind",
    "markdown",
    "one_line",
    "read_values",
    "reuse",
    "split_options",
    "without_password",
]


def __getattr__(name: str) -> Any:
    """The batch loads on first use: every Airflow task imports this module, and few of them run a batch."""
    if name not in _BATCH_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"brime_common.batch.{_BATCH_NAMES[name]}"), name)
