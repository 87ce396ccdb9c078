"""News outside the main finding: a statement that is reversed, or that the old answer never made."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, product
from typing import NamedTuple

from brime_common.changes.claims import Claim
from brime_common.changes.questions import Question, Sort
from brime_common.changes.reading import Reading
from brime_common.changes.sentences import Sentence
from brime_common.changes.words import NEGATION, STANCES, stems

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
    # The fewer words differ, the less likely it is that a difference is only wording.
    near_copy = len(was.words ^ now.words) <= 12 + len(now.words) // 20
    all_matters = question.is_open or question.has_several_findings
    # In an answer written anew, only a word that has changed sides is worth a search.
    turned = None if near_copy or all_matters else _turned(was, now)
    if turned == set():
        return
    old_only, new_only = _unshared(was, now), _unshared(now, was)
    one_edit = len(new_only) <= 1 + len(now.sentences) // 10
    if turned:
        old_only = [sentence for sentence in old_only if not turned.isdisjoint(sentence.words)]
        new_only = [sentence for sentence in new_only if not turned.isdisjoint(sentence.words)]
    for old, new in _pairs(old_only, new_only):
        # Reading claims is the costly part, so only the sorts that could be news are read.
        sorts: list[Sort] = []
        if any(word not in new.raw for word in set(new.words) - was.words) or question.is_open:
            sorts.append("name")
        if all_matters:
            sorts += ["number", "date"]
        elif near_copy and not new.leads and new.relevance >= 0.8:  # it restates the question
            sorts += [sort for sort in question.sorts if sort != "name"]
        if (likeness := _likeness(old, new)) < 0.6:
            continue
        swaps = [
            pair for sort in sorts for pair in product(_surplus(old, new, sort), _surplus(new, old, sort))
        ]
        if difference := opposed(old, new):
            if not (_surplus(old, new, "name") and _surplus(new, old, "name")):  # else it is about another
                yield difference
        elif likeness >= 0.8 and not swaps and _negated(old, new):
            yield Difference((old, ""), (new, ""), certain=old.stems == new.stems)
        if not swaps and old.words == new.words and question.is_open:  # the same figures, for other things
            in_order = zip(old.claims, new.claims, strict=False)
            swaps = [(a, b) for a, b in in_order if not (a.aside or a.agrees_with(b))]
        for a, b in swaps:
            if a.sort == "name":
                matters = (near_copy or not (a.doubtful and b.doubtful)) and not was.states(b)
                matters = matters and (question.is_open or (likeness >= 0.8 and not new.is_row))
            else:
                matters = not all_matters or one_edit or _is_notable(b, new)
            if matters:
                yield Difference((old, a.text), (new, b.text), certain=question.is_open or near_copy)
                break


def additions(was: Reading, now: Reading, question: Question) -> Iterator[Difference]:
    """Sentences with a name, a notable figure or a turn of events that is nowhere in the old answer."""
    only_added = not _unshared(was, now)
    known = stems(was.words) | question.stems
    sides = {STANCES[word] for word in was.words & STANCES.keys()}
    for sentence in _unshared(now, was):
        unheard = len(sentence.stems - known)
        turns = any(STANCES[word] not in sides for word in STANCES.keys() & sentence.words)
        on_subject = only_added or sentence.relevance > 0 or (turns and sentence.leads)
        if novel := next((each for each in sentence.claims if _is_novel(each, sentence, was, now)), None):
            yield Difference(None, (sentence, novel.text))
        elif on_subject and unheard >= max(
            3 - turns - only_added, 0.6 * len(sentence.stems - question.stems)
        ):
            yield Difference(None, (sentence, ""))


def unlisted(one: Reading, other: Reading, question: Question) -> Iterator[tuple[Sentence, str]]:
    """What the opening of one answer lists, and the other answer lacks."""
    for sentence in one.sentences[:12]:
        for sort in (
            question.sorts or ["name"] if sentence.leads or sentence.is_item or sentence.is_row else []
        ):
            for claim in sentence.claims_of(sort):
                if not (claim.given or claim.aside or claim.compared or other.states(claim)):
                    yield sentence, claim.text


def _is_novel(claim: Claim, sentence: Sentence, was: Reading, now: Reading) -> bool:
    if claim.given or claim.aside or claim.compared:
        return False
    if claim.sort == "name":
        return not was.states(claim) and (not claim.doubtful or claim.text in now.mid_sentence)
    return _is_notable(claim, sentence) and not was.states(claim)


def _is_notable(claim: Claim, sentence: Sentence) -> bool:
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
    rare = {stem: at for stem, at in places.items() if len(at) <= _COMMON}
    scored = []
    for position, sentence in enumerate(new):
        shared = Counter(chain.from_iterable(map(rare.__getitem__, sentence.stems & rare.keys())))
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


def _likeness(old: Sentence, new: Sentence) -> float:
    """How alike two sentences are, from 0 to 1, leaving out the names and sides that may differ."""
    shared = set(old.words).intersection(new.words)
    was, now = (
        {"" if word in STANCES else word for word in each.words if word in shared or word in each.raw}
        for each in (old, new)
    )
    return 2 * len(was & now) / (len(was) + len(now) or 1)


def _surplus(one: Sentence, other: Sentence, sort: Sort) -> list[Claim]:
    own = [claim for claim in one.claims_of(sort)[:20] if not (claim.aside or claim.given)]
    return [claim for claim in own if not any(map(claim.agrees_with, other.claims_of(sort)[:40]))]
