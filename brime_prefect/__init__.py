"""Prefect blocks and tasks for Brime research and Brainstormer agent builds."""

from importlib.util import find_spec

if find_spec("prefect") is None:
    raise ModuleNotFoundError(
        'brime_prefect needs Prefect. Install it with: pip install "brime-pipelines[prefect]"', name="prefect"
    )

from .credentials import BrainstormerCredentials, BrimeCredentials
from .keeping import forget_jobs
from .tasks import (
    abuild_agent,
    aextract,
    aresearch,
    aresearch_batch,
    asearch,
    asubmit_research,
    await_for_build,
    await_for_research,
    build_agent,
    extract,
    research,
    research_batch,
    search,
    submit_research,
    wait_for_build,
    wait_for_research,
)

__all__ = [
    "BrainstormerCredentials",
    "BrimeCredentials",
    "abuild_agent",
    "aextract",
    "aresearch",
    "aresearch_batch",
    "asearch",
    "asubmit_research",
    "await_for_build",
    "await_for_research",
    "build_agent",
    "extract",
    "forget_jobs",
    "research",
    "research_batch",
    "search",
    "submit_research",
    "wait_for_build",
    "wait_for_research",
]
