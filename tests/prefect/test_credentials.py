import pickle
from datetime import UTC, datetime
from importlib.metadata import entry_points

import pytest
from prefect import flow
from prefect.blocks.core import Block
from prefect.cache_policies import INPUTS
from prefect.tasks import task_input_hash

import brime_prefect
from brime_common import Ledger, NotSent
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY
from brime_prefect import BrainstormerCredentials, BrimeCredentials, research, research_batch

BLOCKS = [
    pytest.param(BrimeCredentials, "brime-credentials", BRIME_KEY, id="brime"),
    pytest.param(BrainstormerCredentials, "brainstormer-credentials", BRAINSTORMER_KEY, id="brainstormer"),
]


def test_the_collection_has_an_entry_point():
    assert entry_points(group="prefect.collections")["brime_prefect"].load() is brime_prefect


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("block_type", "slug", "key"), BLOCKS)
def test_a_saved_block_loads_and_gives_a_working_client(sim, api, block_type, slug, key):
    block_id = block_type(api_key=key, base_url=sim.url).save("saved", overwrite=True)

    loaded = Block.load(f"{slug}/saved")
    assert type(loaded) is block_type
    with pickle.loads(pickle.dumps(loaded)).get_client() as client:
        client.check()

    assert sim.requests[0].headers["authorization"] == f"Bearer {key}"
    document = api.call("GET", f"/block_documents/{block_id}")
    secrets = {"api_key", "ledger"} if block_type is BrimeCredentials else {"api_key"}
    assert set(document["block_schema"]["fields"]["secret_fields"]) == secrets
    assert set(document["data"]) - {"block_type_slug"} == {*secrets, "base_url"}
    assert key not in f"{document} {loaded!r} {loaded.model_dump_json()}"


@pytest.mark.parametrize("caching", [{"cache_policy": INPUTS}, {"cache_key_fn": task_input_hash}])
def test_blocks_that_differ_only_in_their_key_never_share_a_cached_result(either, sim, caching):
    cached = research.with_options(**caching)

    @flow
    def ask():
        for key in ("sk-brime-first-account", "sk-brime-second-account", "sk-brime-first-account"):
            cached("Whose answer?", depth="deep", credentials=BrimeCredentials(api_key=key, base_url=sim.url))

    ask()
    assert len({charge.account for charge in sim.charges}) == len(sim.charges) == 2


def test_a_blocks_ledger_limits_every_task_and_names_the_flow_and_the_task(either, sim, tmp_path):
    ledger = Ledger(tmp_path / "ledger.db")
    ledger.set_limits(monthly=12)
    BrimeCredentials(api_key=BRIME_KEY, base_url=sim.url, ledger=tmp_path / "ledger.db").save(
        "limited", overwrite=True
    )

    @flow(name="morning", retries=1)
    def ask():
        credentials = BrimeCredentials.load("limited")
        research.with_options(name="news")("first", depth="deep", credentials=credentials)
        research_batch(["listed"], tmp_path / "results", depth="deep", credentials=credentials)
        research.with_options(retries=2)("one too many", depth="deep", credentials=credentials)

    with pytest.raises(NotSent, match="over_budget"):
        ask()
    spend = ledger.spend(datetime.now(UTC).date(), by=("pipeline", "task"))
    assert [(row["pipeline"], row["task"], row["credits"]) for row in spend] == [
        ("morning", "news", 5),
        ("morning", "research_batch", 5),
    ]
    assert len(sim.charges) == 2
