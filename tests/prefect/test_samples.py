"""What the first release stored still resumes. `samples/write.py` made the samples with that release."""

import hashlib
import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from prefect import flow
from prefect.blocks.core import Block
from prefect.runtime import flow_run
from prefect.settings import PREFECT_LOCAL_STORAGE_PATH, temporary_settings

from brime_common import BrimeClient, JobFailed, SubmitUncertain
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY
from brime_prefect import (
    BrimeCredentials,
    build_agent,
    extract,
    research,
    research_batch,
    search,
    submit_research,
)

SAMPLES = Path(__file__).with_name("samples")
SAMPLE = json.loads((SAMPLES / "run.json").read_text())
ASKED = [
    *(("brime.research.completed", {"query": query}, None) for query in ("inline", "vast", "unspelt")),
    *(("brime.research.completed", {"query": f"mapped {n}"}, None) for n in range(12)),
    ("brime.research.completed", {"query": "deep", "depth": "deep"}, None),
    ("brime.research.completed", {"query": "spelt", "depth": "basic"}, None),
    ("brime.research.submitted", {"query": "submitted", "depth": "deep"}, None),
    ("brime.search.completed", {"query": "search"}, None),
    *(("brime.extract.completed", {"urls": [f"https://example.com/{p}"]}, None) for p in ("read", "open")),
    ("brainstormer.build.completed", {"url": "https://www.youtube.com/@lost"}, None),
    ("brime.batch", "results"),
]


def moved(text, url):
    """Keys hold a digest of the service's address, and this test's simulator has another port."""

    def digest(*parts):
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

    for asked in ASKED:
        key = BRAINSTORMER_KEY if asked[0].startswith("brainstormer") else BRIME_KEY
        text = text.replace(digest(digest(SAMPLE["url"], key), *asked), digest(digest(url, key), *asked))
    return text


def test_a_run_that_the_first_release_began_goes_on_without_paying_again(sim, api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with BrimeClient() as brime:
        job_id = brime.submit("deep").job_id

    def here(text):
        text = moved(text, sim.url).replace(SAMPLE["job_id"], job_id)
        return text.replace(SAMPLE["run_id"], flow_run.id)

    @flow(retries=1)
    def upgraded():
        if flow_run.run_count == 1:
            for key, value in SAMPLE["inputs"].items():
                api.call("POST", f"/flow_runs/{flow_run.id}/input", {"key": here(key), "value": here(value)})
            shutil.copytree(SAMPLES / "results" / SAMPLE["batch_run"], f"results/{here(SAMPLE['batch_run'])}")
            raise RuntimeError("the first release failed here")
        assert SAMPLE["answers"] == {
            "inline": research("inline").answer,
            "mapped": [result.answer for result in research.map([f"mapped {n}" for n in range(12)]).result()],
            "submitted": submit_research("submitted").result.answer,
            "search": search("search").request_id,
            "extract": extract("https://example.com/read").request_id,
        }
        assert research("deep", depth="deep").job_id == job_id
        with pytest.raises(JobFailed, match="timeout"):
            research("vast")
        with pytest.raises(SubmitUncertain):
            build_agent("https://www.youtube.com/@lost")
        extract("https://example.com/open")
        assert sim.requests[-1].headers["idempotency-key"] == SAMPLE["extract_key"]
        manifest = research_batch(["sound", "flaky"], "results")
        assert (manifest.run, manifest.answered) == (here(SAMPLE["batch_run"]), 2)
        return flow_run.id

    assert any("bundle" in key for key in SAMPLE["inputs"])
    assert api.kept(upgraded()) == []
    assert [charge.kind for charge in sim.charges] == ["deep", "extract", "inline"]
    assert sim.charges[-1].query == "flaky"


def test_its_cached_answers_are_found_however_the_depth_is_spelt(sim, tmp_path):
    for file in (SAMPLES / "cache").iterdir():
        shutil.copy(file, tmp_path / moved(file.name, sim.url))
    asked = [(query, depth) for query in ("spelt", "unspelt") for depth in (None, "basic")]

    @flow
    def ask():
        for query, depth in [*asked, ("deep", "deep")]:
            result = research(query, depth=depth, reuse_for=timedelta(days=10_000))
            assert (result.reused, result.query) == (True, query)

    with temporary_settings({PREFECT_LOCAL_STORAGE_PATH: tmp_path}):
        ask()
    assert sim.requests == []


def test_its_block_loads_and_can_be_given_a_ledger(sim, api, tmp_path):
    BrimeCredentials.register_type_and_schema()
    block_type = api.call("GET", "/block_types/slug/brime-credentials")["id"]
    schema = api.call(
        "POST", "/block_schemas/", {"block_type_id": block_type, "fields": SAMPLE["block"]["schema"]}
    )
    document = {"name": "released", "data": SAMPLE["block"]["data"]}
    api.call(
        "POST", "/block_documents/", document | {"block_type_id": block_type, "block_schema_id": schema["id"]}
    )

    for block in (Block.load("brime-credentials/released"), BrimeCredentials.load("released")):
        assert (block.api_key.get_secret_value(), block.ledger.get_secret_value()) == (BRIME_KEY, "")

    BrimeCredentials(api_key=block.api_key, ledger="postgresql://me:hunter2@db/x").save(
        "released", overwrite=True
    )
    assert "hunter2" in BrimeCredentials.load("released").ledger.get_secret_value()
    assert "hunter2" not in str(
        api.call("GET", "/block_types/slug/brime-credentials/block_documents/name/released")
    )
