"""Writes the samples beside this file. Run it here, with commit 6f5106b first on PYTHONPATH.

It needs PREFECT_API_URL to name a test server. `test_samples.py` makes the same calls in a retry.
"""

import json
import os
import shutil
from pathlib import Path

from prefect import flow, get_client
from prefect.runtime import flow_run
from prefect.settings import PREFECT_LOCAL_STORAGE_PATH, temporary_settings

from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY, Fault, Plan, Simulator
from brime_prefect import (
    BrimeCredentials,
    build_agent,
    extract,
    research,
    research_batch,
    search,
    submit_research,
)

sample = {}


@flow
def first_try():
    sample["run_id"] = flow_run.id
    sample["answers"] = {
        "inline": research("inline").answer,
        "mapped": [result.answer for result in research.map([f"mapped {n}" for n in range(12)]).result()],
        "submitted": submit_research("submitted").result.answer,
        "search": search("search").request_id,
        "extract": extract("https://example.com/read").request_id,
    }
    sample["job_id"] = research("deep", depth="deep").job_id
    research("vast", return_state=True)
    build_agent("https://www.youtube.com/@lost", return_state=True)
    extract.with_options(timeout_seconds=2)("https://example.com/open", return_state=True)
    sample["extract_key"] = sim.requests[-1].headers["idempotency-key"]
    research_batch(["sound", "flaky"], "results", max_attempts=1, return_state=True)
    sample["batch_run"] = next(Path("results").glob(f"{flow_run.id}_*")).name
    raise RuntimeError("so that the records stay")


@flow
def fill_the_cache():
    for query, depth in (("unspelt", None), ("spelt", "basic"), ("deep", "deep")):
        research(query, depth=depth, reuse_for=60)


for folder in ("results", "cache"):
    shutil.rmtree(folder, ignore_errors=True)
with Simulator(duration=0.05) as sim, get_client(sync_client=True) as client:
    for service, key in (("BRIME", BRIME_KEY), ("BRAINSTORMER", BRAINSTORMER_KEY)):
        os.environ |= {f"{service}_API_KEY": key, f"{service}_BASE_URL": sim.url}
    sim.configure(default_plan=Plan(sources=[{"title": "A page", "url": "https://example.com/"}]))
    sim.plan(*(Plan(answer=f"answer {n}", sources=[]) for n in range(12)), match="mapped")
    sim.plan(Plan(reply="json", answer="at once", sources=[]), match="submitted")
    sim.plan(Plan(outcome="timeout"), match="vast")
    sim.plan(Plan(outcome="upstream_error"), match="flaky")
    sim.fault(Fault("build", "lose_reply"), Fault("extract", "hang", match="open", charged=True))
    first_try(return_state=True)
    inputs = client.filter_flow_run_input(sample["run_id"], "", 1000, set())
    sample |= {"url": sim.url, "inputs": {each.key: each.value for each in inputs}}
    with temporary_settings({PREFECT_LOCAL_STORAGE_PATH: Path("cache").absolute()}):
        fill_the_cache()

    block_id = BrimeCredentials(api_key=BRIME_KEY).save("released", overwrite=True)
    block = client.read_block_document(block_id)
    sample["block"] = {"data": block.data, "schema": block.block_schema.fields}

Path("run.json").write_text(json.dumps(sample, indent=1) + "\n")
for file in [*Path("cache").iterdir(), *Path("results").rglob("*.json")]:
    file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))
