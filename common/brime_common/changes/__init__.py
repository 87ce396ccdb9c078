"""Whether an answer finds something other than the last one did.

With fields, only their values decide. Without, rules compare what the two answers find, not their wording,
side figures or sources.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from brime_common.changes.models import CHANGED, Change, FieldChange, Finding, FindingChange, Kind, Op
from brime_common.fields import Fields, Tolerance

if TYPE_CHECKING:
    from brime_common.fields.citations import Source

__all__ = [
    "CHANGED",
    "Answer",
    "Change",
    "FieldChange",
    "Finding",
    "FindingChange",
    "Kind",
    "Op",
    "compare",
    "finding",
]


class Answer(Protocol):
    """A research result or a row of a batch."""

    @property
    def answer(self) -> str | None: ...
    @property
    def sources(self) -> Sequence["Source"]: ...
    @property
    def sources_complete(self) -> bool: ...
    @property
    def partial(self) -> bool: ...
    @property
    def fields(self) -> Mapping[str, Any] | None: ...
    @property
    def field_problems(self) -> Mapping[str, str] | None: ...


def compare(
    old: Answer | None,
    new: Answer,
    *,
    question: str,
    fields: Fields | None = None,
    tolerance: Tolerance | None = None,
    baseline: Mapping[str, Any] | None = None,
) -> Change | None:
    """How `new` differs from `old`, the last whole answer. A partial answer is not compared, and gives None.

    With `fields`, pass the `baseline` of the old answer's own change. It holds the values that were last
    reported, so that an unknown value is bridged and small moves add up. Without it, the old values stand in.
    """
    # Their patterns are slow to compile.
    from brime_common.changes.by_fields import compare_values, known_values
    from brime_common.changes.by_findings import compare_findings

    if new.partial or new.answer is None:
        return None
    if old is not None and (old.partial or old.answer is None):
        old = None
    details: dict[str, Any] = _changed_sources(old, new) if old else {}
    same_text = old is not None and old.answer == new.answer
    if fields is not None:
        if baseline is None:
            baseline = known_values(old.fields or {}, old.field_problems or {}) if old else {}
        values = known_values(new.fields or {}, new.field_problems or {})
        moved, next_baseline = compare_values(baseline, values, fields, tolerance)
        first = not baseline and (old is None or bool(values))
        kind: Kind = "facts" if moved else "new" if first else "identical" if same_text else "text"
        return Change(kind=kind, fields=moved, baseline=next_baseline, **details)
    if old is None:
        return Change(kind="new")
    if same_text:
        return Change(kind="identical", **details)
    return Change(**compare_findings(question, old, new), **details)


def finding(answer: Answer, *, question: str) -> Finding | None:
    """The main finding of one answer, if it has one."""
    from brime_common.changes.by_findings import main_finding

    return main_finding(question, answer)


def _changed_sources(old: Answer, new: Answer) -> dict[str, list[str]]:
    from brime_common.fields.citations import page

    if not (old.sources_complete and new.sources_complete):
        return {}
    old_urls, new_urls = ([source.url for source in each.sources if source.url] for each in (old, new))
    if old_urls == new_urls:
        return {}
    old_pages, new_pages = ({page(url): url for url in urls} for urls in (old_urls, new_urls))
    return {
        "sources_added": [url for key, url in new_pages.items() if key not in old_pages],
        "sources_dropped": [url for key, url in old_pages.items() if key not in new_pages],
    }
