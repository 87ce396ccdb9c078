"""Prefect blocks and tasks for Brime research and Brainstormer agent builds."""

from importlib.util import find_spec

if find_spec("prefect") is None:
    raise ModuleNotFoundError(
        'brime_prefect needs Prefect. Install it with: pip install "brime-pipelines[prefect]"', name="prefect"
    )

from .cleanup import forget_jobs
from .credentials import BrainstormerCredentials, BrimeCredentials
from .tasks.batch import aresearch_batch, research_batch
from .tasks.builds import abuild_agent, await_for_build, build_agent, wait_for_build
from .tasks.lookups import aextract, asearch, extract, search
from .tasks.research import (
    aresearch,
    asubmit_research,
    await_for_research,
    research,
    submit_research,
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
