"""The manifests of a folder's runs, for a report's charts and links and the index. All calls block."""

from collections.abc import Sequence

from brime_common.batch.folder import together
from brime_common.batch.history import CACHE, MOST_CACHED_KEYS, History
from brime_common.batch.markers import Marker, list_markers, microseconds
from brime_common.batch.options import INDEX_PAGE
from brime_common.batch.report import index_html
from brime_common.batch.stored import Manifest, RunInfo

RUNS_SHOWN = 30
LATER_RUNS_SHOWN = 5
RUNS_INDEXED = 100
_REWRITES = 5


def around(history: History, info: RunInfo, manifest: Manifest) -> list[Manifest]:
    """This run among its neighbours, oldest first."""
    others = [(run, marker) for run, marker in history.runs().items() if run != info.run]
    later = [each for each in others if each[1].place > info.place][-LATER_RUNS_SHOWN:]
    earlier = [each for each in others if each[1].place <= info.place][:RUNS_SHOWN]
    oldest = [
        each for each in history.format1_manifests() if microseconds(each.started_at.timestamp()) < info.place
    ]
    oldest = [each for each in oldest if each.run != info.run]
    return [*oldest, *_manifests(history, earlier), manifest, *_manifests(history, later)][-RUNS_SHOWN:]


def publish(history: History, marker: Marker, manifest: Manifest) -> None:
    """Write the index page and the cache, and again if that may have hidden a run which ended meanwhile."""
    history.markers = [marker, *(each for each in history.markers if each.run_digest != marker.run_digest)]
    history.cache.manifests[marker.name] = _brief(manifest)
    for _ in range(_REWRITES):
        _write(history)
        if _ended(list_markers(history.folder)) == _ended(history.markers):
            return
        cache, history = history.cache, History(history.folder)
        history.cache = cache


def _write(history: History) -> None:
    folder, cache, runs = history.folder, history.cache, list(history.runs().items())
    shown = [*history.format1_manifests(), *_manifests(history, runs[:RUNS_INDEXED])][-RUNS_INDEXED:]
    names, keys = {marker.name for _, marker in runs[:RUNS_INDEXED]}, {marker.keys for _, marker in runs}
    cache.manifests = {name: each for name, each in cache.manifests.items() if name in names}
    cache.keys = {
        name: each for name, each in cache.keys.items() if name in keys and each.count(" ") < MOST_CACHED_KEYS
    }
    together(
        lambda: folder.write(INDEX_PAGE, (chunk.encode() for chunk in index_html(shown))),
        lambda: folder.save(CACHE, cache),
    )


def _manifests(history: History, runs: Sequence[tuple[str, Marker]]) -> list[Manifest]:
    """From runs that come newest first, oldest first."""
    cached = history.cache.manifests

    def load(run_and_marker: tuple[str, Marker]) -> None:
        run, marker = run_and_marker
        if manifest := history.from_run(run, lambda store: store.load("manifest.json", Manifest)):
            cached[marker.name] = _brief(manifest)

    list(
        history.folder.map(
            load, [each for each in runs if each[1].state != "open" and each[1].name not in cached]
        )
    )
    return [cached[marker.name] for _, marker in reversed(runs) if marker.name in cached]


def _brief(manifest: Manifest) -> Manifest:
    """Without the values that its digest names: deleting a run must delete those."""
    return manifest.model_copy(update={"digest": "", "fields": None})


def _ended(markers: Sequence[Marker]) -> set[Marker]:
    return {marker for marker in markers if marker.state != "open"}
