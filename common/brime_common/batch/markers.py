"""`_history/runs/`: one small file for each run, whose name says all that later runs need to choose from.

One listing puts the runs in order and tells which succeeded. No run changes another's marker, so runs that
end together lose nothing, and no marker is ever opened, so none can be damaged.
"""

import re
from dataclasses import dataclass
from typing import Literal, Self, cast

from brime_common.batch.folder import Folder
from brime_common.batch.store import ResultStore, with_retries
from brime_common.batch.stored import RunInfo, Stored
from brime_common.fingerprints import fingerprint

MARKERS = "_history/runs"
UNKNOWN_KEYS = "0"
State = Literal["open", "failed", "done"]

_NAME = re.compile(r"(\d+)_(\d+)_(open|failed|done)_([0-9a-f]+)_([0-9a-f]+)_([0-9a-f]+)")


@dataclass(frozen=True, order=True)
class Marker:
    place: int  # see `RunInfo`
    written: int  # in microseconds
    state: State
    series: str
    run_digest: str  # a run's own name can be too long, or end in anything
    keys: str  # a digest of which questions it answered

    @classmethod
    def parse(cls, name: str) -> Self | None:
        found = _NAME.fullmatch(name)
        return found and cls(
            int(found[1]), int(found[2]), cast(State, found[3]), found[4], found[5], found[6]
        )

    @property
    def name(self) -> str:
        return f"{self.place}_{self.written}_{self.state}_{self.series}_{self.run_digest}_{self.keys}"


def microseconds(seconds: float) -> int:
    return int(seconds * 1e6)


def run_digest(run: str) -> str:
    return fingerprint(run)[:16]


def list_markers(folder: Folder) -> list[Marker]:
    """Newest first, with those of deleted runs."""
    names = with_retries(lambda: folder.stems(MARKERS))
    return sorted(filter(None, map(Marker.parse, names)), reverse=True)


def mark(
    store: ResultStore, info: RunInfo, known: list[Marker], state: State, keys: str, now: float
) -> Marker:
    """Replace the run's marker, and any that a deleted run of the same name left among the `known` ones."""
    digest = run_digest(info.run)
    old = [marker for marker in known if marker.run_digest == digest]
    written = max([microseconds(now), *(marker.written + 1 for marker in old if marker.place == info.place)])
    new = Marker(info.place, written, state, info.series, digest, keys)

    def replace() -> None:
        store.folder.save(f"{MARKERS}/{new.name}.json", Stored())
        for marker in old:
            store.folder.remove(f"{MARKERS}/{marker.name}.json")

    store.change(replace)
    return new
