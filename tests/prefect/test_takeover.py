"""A worker that was presumed dead can wake up after another has taken over its job."""

import json
from uuid import uuid4

import pytest
from prefect.exceptions import CancelledRun

from brime_prefect.caller import Caller
from brime_prefect.clerk import Bundle, Clerk
from brime_prefect.shelf import MemoryShelf
from brime_prefect.slot import Entry, Slot

NEW = Entry(slot="slot", number=0, caller=Caller(id=uuid4(), tries={}, landmarks=frozenset(), manual_try=0))


@pytest.mark.parametrize("bundles", [False, True])
async def test_a_try_that_was_taken_over_never_gets_its_slot_back(bundles):
    shelf = MemoryShelf()
    woken = Slot(Clerk(shelf), "request", NEW, bundles=bundles)
    await woken.write("orders")
    successor = Slot(Clerk(shelf), "request", woken.entry)
    await successor.write("outcomes", failure={"by": "the successor"})

    for _ in range(3):  # the engine goes on after a failed write, unless it is about to pay
        with pytest.raises(CancelledRun):
            await woken.write("orders")

    await successor.write("orders")
    assert len(shelf.entries) == 3


def test_a_successors_entry_outranks_a_bundled_one_that_came_late():
    shelf = MemoryShelf({"a-slot-2": "the successor's"})
    shelf.add(
        "bundle-1",
        Bundle(entries={"a-slot-1": "first", "a-slot-2": "late", "b-slot-1": "other"}).model_dump_json(),
    )
    assert Clerk(shelf).find("a-") == {"a-slot-1": "first", "a-slot-2": "the successor's"}


def test_a_clerk_sees_bundles_that_were_written_since_it_last_looked():
    shelf = MemoryShelf()
    clerk = Clerk(shelf)
    for number in (2, 1):
        shelf.add(f"bundle-{number}", json.dumps({"version": 1, "entries": {f"a-{number}": "kept"}}))
        assert len(clerk.find("a-")) == 3 - number
