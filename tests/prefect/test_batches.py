"""Which run a call of `research_batch` gets."""

import re

import pytest
from markdown_it import MarkdownIt
from prefect import flow, task
from prefect.runtime import flow_run

from brime_common import BatchIncomplete, read_results
from brime_common.testing import Fault, Plan
from brime_prefect import BrimeCredentials, research_batch
from harness.processes import wait_until

pytestmark = pytest.mark.usefixtures("either")


def fail_first_try():
    assert flow_run.run_count == 2


def questions_of(manifest):
    return [row.question for row in read_results(manifest)]


@pytest.mark.parametrize("step", [task, flow])
def test_a_batch_after_a_cached_one_has_its_own_run_even_if_the_lists_overlap(sim, tmp_path, step):
    @step(persist_result=True)
    def batch(questions):
        return research_batch(questions, tmp_path, depth="deep")

    @flow(retries=1)
    def both():
        first = batch(["shared", "first"])
        fail_first_try()
        return first, batch(["shared", "second"])

    assert [questions_of(manifest) for manifest in both()] == [["shared", "first"], ["shared", "second"]]
    assert len(sim.charges) == 4


def test_a_retry_resumes_an_edited_list_and_gives_another_list_its_own_run(sim, tmp_path):
    runs = []

    @flow(retries=1)
    def daily():
        if flow_run.run_count == 2:
            runs.append(research_batch(["other"], tmp_path, depth="deep").run)
        runs.append(research_batch(["one", "two", f"edit {flow_run.run_count}"], tmp_path, depth="deep").run)
        fail_first_try()

    daily()
    assert runs[0] == runs[2] != runs[1]
    assert sorted(charge.query for charge in sim.charges) == ["edit 1", "edit 2", "one", "other", "two"]


def test_a_retry_with_a_new_key_resumes_under_the_same_cap(sim, tmp_path):
    sim.fault(Fault("research", "error", status=401, code="unauthorized", match="question 9"))

    @flow(retries=1)
    def daily():
        credentials = BrimeCredentials(api_key=f"sk-brime-key-number-{flow_run.run_count}", base_url=sim.url)
        questions = [f"question {number}" for number in range(10)]
        options = {"depth": "deep", "max_credits": 50, "concurrency": 1}
        return research_batch(questions, tmp_path, credentials=credentials, **options)

    assert daily().answered == 10
    assert len({charge.account for charge in sim.charges}) == 2
    assert sum(charge.credits for charge in sim.charges) == 50


def test_allow_failures_takes_a_number_and_retry_failed_asks_only_the_failed(sim, tmp_path):
    sim.plan(Plan(outcome="timeout"), Plan(outcome="timeout"), match="vast")

    def ask(**options):
        questions = ["sound", "vast one", "vast two"]
        return flow(lambda: research_batch(questions, tmp_path, run="monday", depth="deep", **options))()

    with pytest.raises(BatchIncomplete):
        ask(allow_failures=1)
    assert (ask(allow_failures=2).answered, len(sim.charges)) == (1, 3)
    assert (ask(retry_failed=True).answered, len(sim.charges)) == (3, 5)


@pytest.mark.parametrize("job_ids", [False])
def test_a_file_with_fields_an_extractor_and_a_tolerance_puts_its_digest_in_the_artifact(sim, api, tmp_path):
    (tmp_path / "list.csv").write_text("owner,asked\nAda,What does ![it](http://127.0.0.1:1/) cost?\n")

    @flow
    def daily(price):
        options = {"fields": {"price": "number"}, "tolerance": {"price": "5%"}, "column": "asked"}
        extractor = lambda result: {"price": price}  # noqa: E731
        return flow_run.id, research_batch(
            tmp_path / "list.csv", tmp_path / "out", extractor=extractor, **options
        )

    runs = [daily(price) for price in (200, 202, 317)]
    assert [manifest.changed for _, manifest in runs] == [0, 0, 1]
    [page] = wait_until(lambda: api.artifacts(runs[-1][0], "markdown"), "the artifact")
    shown = MarkdownIt().enable("table").render(page["data"])
    assert re.search("price.*200.*317", shown)
    assert "What does ![it](" in shown
    assert "<img" not in shown
