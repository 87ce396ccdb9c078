import pickle
from importlib.metadata import entry_points

import pytest
from prefect import flow
from prefect.blocks.core import Block
from prefect.cache_policies import INPUTS
from prefect.tasks import task_input_hash

import brime_prefect
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY
from brime_prefect import BrainstormerCredentials, BrimeCredentials, research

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
    assert document["block_schema"]["fields"]["secret_fields"] == ["api_key"]
    assert set(document["data"]) - {"block_type_slug"} == {"api_key", "base_url"}
    assert key not in f"{document} {loaded!r} {loaded.model_dump_json()}"


@pytest.mark.parametrize("caching", [{"cache_policy": INPUTS}, {"cache_key_fn": task_input_hash}])
def test_blocks_that_differ_only_in_their_key_never_share_a_cached_result(sim, caching):
    cached = research.with_options(**caching)

    @flow
    def ask():
        for key in ("sk-brime-first-account", "sk-brime-second-account", "sk-brime-first-account"):
            cached("Whose answer?", credentials=BrimeCredentials(api_key=key, base_url=sim.url))

    ask()
    assert len({charge.account for charge in sim.charges}) == len(sim.charges) == 2
