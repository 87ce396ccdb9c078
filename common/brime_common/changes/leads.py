"""Compares the sentences that answer the question, for a finding that is neither a name nor a figure."""

import re
from collections.abc import Iterator
from itertools import takewhile

from brime_common.changes.models import Op
from brime_common.changes.questions import Question
from brime_common.changes.reading import Reading
from brime_common.changes.sentences import Sentence
from brime_common.changes.statements import Difference, opposed
from brime_common.changes.words import FUNCTION_WORDS, STANCES, stems, words
from brime_common.fields.sameness import text_key

_OPS: tuple[Op, ...] = ("same", "dropped", "added", "same")


def reworded_lead(was: Reading, now: Reading, question: Question) -> Iterator[Difference]:
    old, new = was.lead, now.lead
    if not old or not new or old.key == new.key:
        return
    same_subject = not question.is_open or bool(old.stems & new.stems - question.stems)
    if difference := (same_subject and opposed(old, new)) or _one_edit(old, new, was, now, question):
        yield difference
    elif _may_say_something_else(old, new, was, now, question):
        yield Difference((old, ""), (new, ""))


def word_diff(old: str, new: str) -> list[tuple[Op, str]]:
    """The words that both sentences start and end with, and what lies between."""
    return [(op, text) for op, text in zip(_OPS, _around_the_edit(old, new), strict=True) if text]


def _around_the_edit(old: str, new: str) -> list[str]:
    was, now = re.findall(r"\S+ ?", old), re.findall(r"\S+ ?", new)
    head = sum(takewhile(bool, map(str.__eq__, was, now)))
    tail = sum(takewhile(bool, map(str.__eq__, was[head:][::-1], now[head:][::-1])))
    parts = now[:head], was[head : len(was) - tail], now[head : len(now) - tail], now[len(now) - tail :]
    return ["".join(part) for part in parts]


def _one_edit(
    old: Sentence, new: Sentence, was: Reading, now: Reading, question: Question
) -> Difference | None:
    """The same sentence but for a word or two, where those may be the finding: "anvils" and "rockets"."""
    if len(old.stems ^ new.stems) > 4:
        return None
    head, *edits, _ = _around_the_edit(old.text, new.text)
    dropped, added = (edit.rstrip(" .,;") for edit in edits)
    if max(dropped.count(" "), added.count(" ")) > 1 or re.search(r"\d", dropped + added):
        return None
    meanings = [
        {STANCES.get(word, word) for word in words(edit)} - FUNCTION_WORDS for edit in (dropped, added)
    ]
    marked = dropped.endswith(("+", "-")) or added.endswith(("+", "-"))
    if text_key(dropped) == text_key(added) or (meanings[0] == meanings[1] and not marked):
        return None
    touched = [
        claim for claim in new.claims if claim.start <= len(head) + len(added) and claim.end >= len(head)
    ]
    if any(claim.aside for claim in touched):
        return None
    if any(was.of_sort(sort) for sort in question.sorts):
        # The finding agrees, so only a longer or shorter name can be news: "York" and "New York".
        names = [each.claim for each in (was.main, now.main) if each and each.claim.sort == "name"]
        edited = (
            len(names) == 2
            and names[1] in touched
            and (names[0].parts < names[1].parts or names[0].parts > names[1].parts or marked)
        )
    else:
        edited = all(meanings) and not new.claims_of("number")
    return Difference((old, dropped), (new, added)) if edited else None


def _may_say_something_else(
    old: Sentence, new: Sentence, was: Reading, now: Reading, question: Question
) -> bool:
    """With no name, figure or side to hold on to, other words may be another finding."""
    english = not FUNCTION_WORDS.isdisjoint([*question.words, *old.words, *new.words]) or len(new.words) < 4
    english = english and all(2 * sum(map(str.isascii, each.words)) >= len(each.words) for each in (old, new))
    anchored = any(each.main and (each.main.sentence.leads or not question.is_open) for each in (was, now))
    if english and (anchored or old.stances.keys() & new.stances.keys()):
        return False
    unheard = [old.stems - stems(now.words) - question.stems, new.stems - stems(was.words) - question.stems]
    return all(unheard) if english else any(unheard)
