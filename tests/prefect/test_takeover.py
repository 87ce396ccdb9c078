"""A worker that was presumed dead can wake up after another has taken over its job."""

from uuid import uuid4

import pytest
from prefect.exceptions import CancelledRun

from brime_prefect.caller import Caller
from brime_prefect.shelf import MemoryShelf
from brime_prefect.slot import Entry, Slot


async def test_a_try_that_was_taken_over_never_gets_its_slot_back():
    shelf, caller = MemoryShelf(), Caller(id=uuid4(), tries={}, landmarks=frozenset(), manual_try=0)
    entry = Entry(slot="slot", number=0, caller=caller)
    woken, successor = Slot(shelf, "request", entry), Slot(shelf, "request", entry)
    await successor.write("outcomes", failure={"by": "the successor"})

    for _ in range(3):  # the engine goes on after a failed write, unless it is about to pay
        with pytest.raises(CancelledRun):
            await woken.write("orders")

    await successor.write("orders")
    assert len(shelf.entries) == 2
