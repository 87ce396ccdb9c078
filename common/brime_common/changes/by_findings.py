"""Compares what two answers find: first the finding that the question asks for, then their other statements.

A difference that the rules can name is `facts`. One that they can only suspect is `unsure`.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from brime_common.changes.candidates import Candidate
from brime_common.changes.leads import reworded_lead, word_diff
from brime_common.changes.models import Finding, FindingChange
from brime_common.changes.questions import Question, Sort
from brime_common.changes.reading import Reading
from brime_common.changes.sentences import Sentence
from brime_common.changes.statements import Difference, additions, reversals, unlisted
from brime_common.fields.citations import Citations

if TYPE_CHECKING:
    from brime_common.changes import Answer

MOST_FINDINGS = 3
# Scores of candidates.
_CLOSE = 1.5  # one that is this near the best might as well be the finding
_IN_SIGHT = 4  # and one this near may be, if the other answer knows the best one too
_WEAK = 4  # a best one below this is little more than a guess


def main_finding(question: str, answer: "Answer") -> Finding | None:
    citations = Citations(answer.answer or "", answer.sources)
    side = _side(_read(citations.body, question))
    return side and _shown(citations, *side)


def compare_findings(question: str, old: "Answer", new: "Answer") -> dict[str, Any]:
    """The members of a `Change` that come from the two texts."""
    old_cites, new_cites = (Citations(each.answer or "", each.sources) for each in (old, new))
    was, now = _read(old_cites.body, question), _read(new_cites.body, question)
    distinct: dict[object, Difference] = {}
    for difference in _differences(was, now, _asked(question)):
        distinct.setdefault((difference.new or difference.old or [None])[0], difference)
        if len(distinct) == MOST_FINDINGS:
            break
    if not distinct:
        return {"kind": "text"}
    differences = list(distinct.values())
    findings = [
        FindingChange(
            old=each.old and _shown(old_cites, *each.old), new=each.new and _shown(new_cites, *each.new)
        )
        for each in differences
    ]
    return {
        "kind": "facts" if any(each.certain for each in differences) else "unsure",
        "findings": findings,
        "figures_added": _figures([each.new for each in findings]),
        "figures_dropped": _figures([each.old for each in findings]),
        "diff": word_diff(*(each.sentence if each else "" for each in (findings[0].old, findings[0].new))),
    }


_asked = lru_cache(maxsize=2)(Question)


@lru_cache(maxsize=2)  # a batch asks for an answer's finding just after it has compared that answer
def _read(body: str, question: str) -> Reading:
    return Reading(body, _asked(question))


def _shown(citations: Citations, sentence: Sentence, value: str) -> Finding:
    # The citation that follows the value, or else the sentence's first.
    after = sentence.raw[max(0, sentence.raw.find(value)) :]
    url = next(iter(citations.urls(after) or citations.urls(sentence.raw)), None)
    return Finding(
        value=value, sentence=sentence.text, source=citations.position_of(url) if url else None, url=url
    )


def _differences(was: Reading, now: Reading, question: Question) -> Iterator[Difference]:
    if was.same_sentences(now):
        return
    if not (was.lead and now.lead) or (
        bool(was.refusal) != bool(now.refusal) and not (was.main and now.main and _agree(was.main, now.main))
    ):
        yield Difference(_side(was), _side(now))
    elif question.is_open:
        yield from _open_finding(was, now)
        yield from reversals(was, now, question)
        yield from additions(was, now, question)
        yield from reworded_lead(was, now, question)
    elif was.refusal and now.refusal and all(not r.main or r.main.score < _WEAK + 2 for r in (was, now)):
        yield from reversals(was, now, question)
    else:
        main = list(_asked_for(was, now, question))
        yield from main
        if question.has_several_findings or not any(each.certain for each in main):
            yield from reversals(was, now, question)
            yield from reworded_lead(was, now, question)
        if question.has_several_findings:
            yield from (Difference(None, side) for side in unlisted(now, was, question))
            yield from (Difference(side, None) for side in unlisted(was, now, question))


def _asked_for(was: Reading, now: Reading, question: Question) -> Iterator[Difference]:
    sorts = [sort for sort in question.sorts if was.of_sort(sort) or now.of_sort(sort)]
    if question.offers_options and was.option and now.option:
        sorts = [sort for sort in sorts if sort != "name"]
        if not _agree(was.option, now.option):
            yield _between(was.option, now.option, certain=False)
    elif not sorts:
        yield from _any_finding(was, now)
    for sort in sorts:
        yield from _finding(was, now, sort)
    if "name" in sorts:
        yield from _alternatives(was, now)


def _finding(was: Reading, now: Reading, sort: Sort) -> Iterator[Difference]:
    """The best claim of one sort in each answer, with any that are listed beside it."""
    old, new = was.of_sort(sort), now.of_sort(sort)
    if not (old and new):
        yield Difference(_side(was, *old[:1]), _side(now, *new[:1]))
        return
    old_group, new_group = old[0].group, new[0].group
    gone = [claim for claim in old_group if not any(map(claim.agrees_with, new_group))]
    come = [claim for claim in new_group if not any(map(claim.agrees_with, old_group))]
    if len(gone) < len(old_group):  # at least part of a list or a range is as it was
        if any(not now.states(claim) for claim in gone) or any(not was.states(claim) for claim in come):
            yield _between(old[0], new[0], certain=bool(gone and come))
    elif not (_misread(was, old[0], now, new[0]) or _misread(now, new[0], was, old[0])):
        weak = min(old[0].score, new[0].score) < _WEAK and len(was.sentences) + len(now.sentences) > 4
        weak = weak and old[0].sentence.words != new[0].sentence.words
        yield _between(old[0], new[0], certain=not (weak or was.refusal or now.refusal))


def _misread(one: Reading, best: Candidate, other: Reading, others_best: Candidate) -> bool:
    """Whether one answer's real finding is the other's, and its best candidate only a part of the working.

    An answer with news often names what it replaces, so a mention of the other's finding is not enough.
    """
    if best.claim.sort == "name" and best.also_called(others_best.claim):
        return True
    rival = one.puts_forward(others_best.claim)
    if not rival:
        return False
    behind = best.score - rival.score
    if rival.is_result and not best.is_result:
        return behind <= _IN_SIGHT
    if best.sentence.prominence >= 3:  # what an answer opens with is believed
        return False
    if other.states(best.claim):
        return behind <= _IN_SIGHT
    return behind <= _CLOSE and rival.sentence.relevance >= best.sentence.relevance


def _alternatives(was: Reading, now: Reading) -> Iterator[Difference]:
    """One answer offers a second name, of which the other knows nothing."""
    for each in now.alternatives:
        if not was.states(each.claim):
            yield Difference(_side(was), _side(now, each))
    for each in was.alternatives:
        if not now.states(each.claim):
            yield Difference(_side(was, each), _side(now))


def _any_finding(was: Reading, now: Reading) -> Iterator[Difference]:
    """Where the question does not tell what sort of thing is the finding."""
    old, new = was.main, now.main
    if not (old and new):
        if old or new:
            yield Difference(_side(was), _side(now))
    elif old.claim.sort == new.claim.sort:
        yield from _finding(was, now, old.claim.sort)
    elif not (now.states(old.claim) and was.states(new.claim)):
        yield _between(old, new, certain=False)
    if old and new:
        yield from _open_finding(was, now)


def _open_finding(was: Reading, now: Reading) -> Iterator[Difference]:
    """A claim in the opening that is gone, while another of its sort has come."""
    for sort in ("number", "name", "date"):
        new = now.opening(sort)
        if new and not was.states(new.claim) and (old := was.opening(sort)) and not now.states(old.claim):
            yield _between(old, new, certain=not (old.claim.doubtful or new.claim.doubtful))


def _agree(old: Candidate, new: Candidate) -> bool:
    return old.claim.agrees_with(new.claim)


def _between(old: Candidate, new: Candidate, *, certain: bool) -> Difference:
    return Difference((old.sentence, old.value), (new.sentence, new.value), certain)


def _side(reading: Reading, best: Candidate | None = None) -> tuple[Sentence, str] | None:
    if reading.refusal:
        return reading.refusal, ""
    if best := best or reading.main:
        return best.sentence, best.value
    return (reading.lead, reading.lead.stance) if reading.lead else None


def _figures(findings: list[Finding | None]) -> list[str]:
    return list(dict.fromkeys(each.value for each in findings if each and any(map(str.isdigit, each.value))))
