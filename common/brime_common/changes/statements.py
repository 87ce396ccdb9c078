"""News outside the main finding: a statement that is reversed, or that the old answer never made."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from brime_common.changes.claims import Claim
from brime_common.changes.questions import Question
from brime_common.changes.reading import Reading
from brime_common.changes.sentences import Sentence
from brime_common.changes.words import NEGATION, STANCES, stems, words

_COMMON = (
    12  # a word in more sentences than this does not help to pair them, and would make pairing quadratic
)


class Difference(NamedTuple):
    """Each side is a sentence and the part of it that differs."""

    old: tuple[Sentence, str] | None
    new: tuple[Sentence, str] | None
    certain: bool = False


def opposed(old: Sentence, new: Sentence) -> Difference | None:
    """The two take different sides on one matter: "approved" and "blocked", or "not approved"."""
    for matter in sorted(old.stances.keys() & new.stances.keys()):
        was, now = old.stances[matter], new.stances[matter]
        if was.keys().isdisjoint(now):
            return Difference((old, next(iter(was.values()))), (new, next(iter(now.values()))), certain=True)
    return None


def reversals(was: Reading, now: Reading, question: Question) -> Iterator[Difference]:
    """Sentences that are much as they were, but for a side taken, a name or a figure that matters."""
    old_only, new_only = _unshared(was, now), _unshared(now, was)
    near_copy = len(new_only) <= max(1, len(now.sentences) // 2)
    if not (near_copy or question.is_open or question.has_several_findings):
        # In an answer written anew, only a word that has changed sides is worth a search.
        turned = _turned(was, now)
        old_only, new_only = (
            [s for s in each if turned and not turned.isdisjoint(s.words)] for each in (old_only, new_only)
        )
    for old, new in _pairs(old_only, new_only):
        figures_matter = (
            question.is_open or question.has_several_findings or new.relevance >= 0.8 <= old.relevance
        )
        likeness = _likeness(old, new) if _may_be_alike(old, new) else 0
        if likeness < 0.6:
            continue
        gone, come = _surplus(old, new), _surplus(new, old)
        swaps = [(a, b) for b in come for a in gone if a.sort == b.sort]
        renamed = [(a, b) for a, b in swaps if a.sort == "name"]
        if not renamed and (difference := opposed(old, new)):
            yield difference
        elif likeness >= 0.8 and not swaps and _negated(old, new) and len(old.stems ^ new.stems) <= 2:
            yield Difference((old, ""), (new, ""), certain=old.stems == new.stems)
        if not swaps and old.words == new.words and question.is_open:  # the same figures, for other things
            swaps = [
                (a, b)
                for a, b in zip(old.claims, new.claims, strict=False)
                if not (a.aside or a.agrees_with(b))
            ]
        for a, b in swaps:
            if a.sort == "name":
                matters = not (a.doubtful and b.doubtful and not near_copy) and not b.parts <= was.words
                matters = matters and (question.is_open or (likeness >= 0.8 and not new.is_row))
            elif question.is_open or question.has_several_findings:
                matters = len(new_only) <= 1 + len(now.sentences) // 10 or _is_notable(b, new, question)
            else:
                matters = figures_matter and near_copy and a.sort in question.sorts and not new.leads
            if matters:
                yield Difference((old, a.text), (new, b.text), certain=question.is_open or near_copy)
                break


def additions(was: Reading, now: Reading, question: Question) -> Iterator[Difference]:
    """Sentences with a name, a notable figure or a turn of events that is nowhere in the old answer."""
    new_only = _unshared(now, was)
    only_added = not _unshared(was, now)
    known = was.words
    known_stems = stems(list(known))
    sides = {STANCES[word] for word in known & STANCES.keys()}
    opening = {
        id(sentence)
        for sentence in now.sentences[:12]
        if sentence.leads or sentence.is_item or sentence.is_row
    }
    for sentence in new_only:
        if not (question.is_open or id(sentence) in opening):
            continue
        novel = [
            claim.text
            for claim in sentence.claims
            if not (claim.given or claim.aside or claim.compared or was.states(claim))
            and (
                question.is_open
                or claim.sort in question.sorts
                or (claim.sort == "name" and not question.sorts)
            )
            and (
                not claim.doubtful or claim.text in now.mid_sentence or not question.is_open
                if claim.sort == "name"
                else _is_notable(claim, sentence, question)
            )
        ]
        if question.is_open and not novel:
            unheard = len(sentence.stems - known_stems - question.stems)
            turns = any(STANCES[word] not in sides for word in STANCES.keys() & sentence.words)
            on_subject = only_added or sentence.relevance > 0 or (turns and sentence.leads)
            if on_subject and unheard >= max(
                3 - turns - only_added, 0.6 * len(sentence.stems - question.stems)
            ):
                novel = [""]
        if novel:
            yield Difference(None, (sentence, novel[0]))


def _is_notable(claim: Claim, sentence: Sentence, question: Question) -> bool:
    """Whether it is more than a side figure: money, a share, a full date, or one that is made much of."""
    if claim.doubtful:
        return False
    marked = claim.unscaled is not None or "currency" in claim.units or len(claim.parts) > 1
    marked = marked or (claim.text.endswith(("%", "cent")) and not sentence.is_row)
    return (
        marked
        or sentence.leads
        or sentence.relevance > 0
        or any(claim.text in span for span in sentence.bold)
    )


def _turned(was: Reading, now: Reading) -> set[str]:
    """The words on matters in which both answers take sides, and not the same ones."""
    old, new = (each.words & STANCES.keys() for each in (was, now))
    old_sides, new_sides = ({STANCES[word] for word in each} for each in (old, new))
    matters = {matter for matter, _ in old_sides} & {matter for matter, _ in new_sides}
    matters &= {matter for matter, _ in old_sides ^ new_sides}
    return {word for word in old | new if STANCES[word][0] in matters}


def _unshared(one: Reading, other: Reading) -> list[Sentence]:
    shared = {sentence.key for sentence in other.sentences}
    return list({each.key: each for each in one.sentences if each.key not in shared}.values())


def _pairs(old: list[Sentence], new: list[Sentence]) -> Iterator[tuple[Sentence, Sentence]]:
    """Each new sentence with the old one that is most like it. No old one is used twice."""
    places = defaultdict(list)
    for at, sentence in enumerate(old):
        for stem in sentence.stems:
            places[stem].append(at)
    scored = []
    for position, sentence in enumerate(new):
        shared = Counter(
            at
            for stem in sentence.stems
            if len(places.get(stem, ())) <= _COMMON
            for at in places.get(stem, ())
        )
        for at, count in shared.items():
            share = count / (len(sentence.stems) + len(old[at].stems))
            if share >= 0.15:
                scored.append((-share, position, at))
    old_taken, new_taken = set(), set()
    for _, position, at in sorted(scored):
        if at not in old_taken and position not in new_taken:
            old_taken.add(at)
            new_taken.add(position)
            yield old[at], new[position]


def _negated(old: Sentence, new: Sentence) -> bool:
    return len(old.stems ^ new.stems) <= 2 and bool(NEGATION.search(old.text)) != bool(
        NEGATION.search(new.text)
    )


def _may_be_alike(old: Sentence, new: Sentence) -> bool:
    """A quick test on the words in lower case, which spares most pairs a closer reading."""
    was, now = ({word for word in each.words if word in each.raw} - STANCES.keys() for each in (old, new))
    return 4 * len(was & now) >= len(was) + len(now) - 4


def _likeness(old: Sentence, new: Sentence) -> float:
    """How alike two sentences are, from 0 to 1, leaving out the claims and sides that may differ."""
    claimed = [{word for claim in each.claims for word in words(claim.text)} for each in (old, new)]
    open_to_change = claimed[0] ^ claimed[1]
    was, now = (
        {"" if word in STANCES else word for word in each.words if word not in open_to_change}
        for each in (old, new)
    )
    return 2 * len(was & now) / (len(was) + len(now) or 1)


def _surplus(one: Sentence, other: Sentence) -> list[Claim]:
    return [
        claim
        for claim in one.claims[:20]
        if not (claim.aside or claim.given or any(map(claim.agrees_with, other.claims[:40])))
    ]
