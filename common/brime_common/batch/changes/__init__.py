"""What differs between two answers to one question. It compares text and never judges meaning."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict

from brime_common.batch.changes.diff import Op, word_diff
from brime_common.batch.changes.sources import changed_sources

Kind = Literal["new", "identical", "text", "facts"]


class Change(BaseModel):
    """How an answer differs from the last one. "text" does not say that the meaning is the same."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Kind
    sources_added: list[str] = []
    sources_dropped: list[str] = []
    figures_added: list[str] = []
    figures_dropped: list[str] = []
    diff: list[tuple[Op, str]] = []


def compare(
    previous_answer: str | None,
    previous_urls: Sequence[str] | None,
    answer: str,
    urls: Sequence[str] | None,
) -> Change:
    """Compare an answer with the previous one. Sources are compared only if both lists are known."""
    if previous_answer is None:
        return Change(kind="new")
    sources_added, sources_dropped = changed_sources(previous_urls, urls)
    if answer == previous_answer:
        kind: Kind = "facts" if sources_added or sources_dropped else "identical"
        return Change(kind=kind, sources_added=sources_added, sources_dropped=sources_dropped)
    from brime_common.batch.changes.figures import changed_figures  # its patterns are slow to compile

    figures_added, figures_dropped = changed_figures(previous_answer, answer)
    return Change(
        kind="facts" if sources_added or sources_dropped or figures_added or figures_dropped else "text",
        sources_added=sources_added,
        sources_dropped=sources_dropped,
        figures_added=figures_added,
        figures_dropped=figures_dropped,
        diff=word_diff(previous_answer, answer),
    )
