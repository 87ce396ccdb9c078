"""Every public parameter is listed, typed and explained, and agrees with the core's schemas."""

import inspect
import re

import pytest

from brime_airflow.decorators import brime_research_task
from brime_airflow.hooks import BrainstormerHook, BrimeHook
from brime_airflow.operators import (
    BrainstormerBuildOperator,
    BrimeExtractOperator,
    BrimeResearchBatchOperator,
    BrimeResearchOperator,
    BrimeSearchOperator,
)
from brime_airflow.sensors import BrainstormerBuildSensor, BrimeResearchSensor
from brime_common.adapter import BatchOptions, ExtractOptions, ResearchOptions, SearchOptions, WaitOptions


def names(*schemas):
    return {name for schema in schemas for name in schema.__annotations__}


RESEARCH = names(ResearchOptions, WaitOptions) | {"fields", "extractor"}
SEARCH = names(SearchOptions, WaitOptions) - {"start_date", "end_date"} | {
    "published_from",
    "published_until",
}
SENSOR = {"deferrable", "poke_interval", "max_wait", "timeout"}
BRIME = {"brime_conn_id", "deferrable"}

# The core's options, and then the parameters that are Airflow's alone.
PUBLIC = {
    BrimeResearchOperator: (RESEARCH, BRIME | {"query", "wait_for_completion", "allow_backfill"}),
    brime_research_task: (
        RESEARCH,
        BRIME | {"python_callable", "wait_for_completion", "allow_backfill", "multiple_outputs"},
    ),
    BrimeResearchBatchOperator: (
        RESEARCH | names(BatchOptions) - {"storage_options"},  # a connection holds those
        BRIME | {"questions", "result_path", "report_url", "allow_backfill"},
    ),
    BrimeSearchOperator: (SEARCH, BRIME | {"query"}),
    BrimeExtractOperator: (names(ExtractOptions, WaitOptions), BRIME | {"urls"}),
    BrainstormerBuildOperator: (
        names(WaitOptions) | {"turnstile_token"},
        {"url", "wait_for_completion", "brainstormer_conn_id", "deferrable"},
    ),
    BrimeResearchSensor: (names(WaitOptions), SENSOR | {"job_id", "brime_conn_id"}),
    BrainstormerBuildSensor: (names(WaitOptions), SENSOR | {"build_id", "brainstormer_conn_id"}),
    BrimeHook: (set(), {"brime_conn_id", "pipeline", "task"}),
    BrainstormerHook: (set(), {"brainstormer_conn_id"}),
}


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_a_signature_agrees_with_the_schemas_and_its_docstring(public):
    options, own = PUBLIC[public]
    signature = inspect.signature(public.__init__ if inspect.isclass(public) else public)
    parameters = {name: each for name, each in signature.parameters.items() if name not in ("self", "kwargs")}

    assert parameters.keys() == options | own
    assert {parameters[name].default for name in options} <= {None}
    assert all(each.annotation is not each.empty for each in parameters.values())
    explained = re.findall(r"^ +((?:\w+,\s+)*\w+):", inspect.getdoc(public).split("Args:")[1], re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(explained))) == parameters.keys()
    if hasattr(public, "template_fields"):
        assert options - {"extractor"} <= set(public.template_fields)
