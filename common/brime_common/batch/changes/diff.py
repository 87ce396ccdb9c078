"""A word diff whose work is bounded, on repetitive text too."""

import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Literal, NamedTuple

Op = Literal["same", "added", "dropped"]

_CONTEXT = 60  # characters kept on each side of a change
_WINDOW = 4096  # tokens aligned at a time
_WORD_BUDGET = 400_000  # past this many words, changed sentences are shown whole
_SHORTEST_ISLAND = 4  # a shorter match between two changes is chance, and hard to read

_SENTENCE = re.compile(r"(?:[^\n.!?。！？]++|[.!?](?!\s))*+(?:[.!?。！？]|\n++)?")
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\s*+(?:\d++(?:[.,]\d++)*+%?|[^\W{_UNSPACED}]++|.)|\s++")


class _Stretch(NamedTuple):
    """Text before and after. Both sides are equal where nothing changed."""

    old: str
    new: str


def word_diff(old: str, new: str) -> list[tuple[Op, str]]:
    pieces: list[tuple[Op, str]] = []
    stretches = _merged(list(_stretches(old, new)))
    stretches = _merged(list(_without_islands(stretches)))
    for index, (was, now) in enumerate(stretches):
        if was == now:
            pieces.append(("same", _elided(was, first=index == 0, last=index == len(stretches) - 1)))
        else:
            pieces += [("dropped", was), ("added", now)]
    return [(op, text) for op, text in pieces if text]


def _stretches(old: str, new: str) -> Iterator[_Stretch]:
    """Align sentences, then the words of those that changed."""
    budget = _WORD_BUDGET
    for stretch in _align(_SENTENCE.findall(old), _SENTENCE.findall(new)):
        if all(stretch) and stretch.old != stretch.new and budget >= 0:
            old_words, new_words = _WORD.findall(stretch.old), _WORD.findall(stretch.new)
            yield from _align(old_words, new_words, give_up_past=budget)
            budget -= len(old_words) + len(new_words)
        else:
            yield stretch


def _align(old: list[str], new: list[str], give_up_past: float = float("inf")) -> Iterator[_Stretch]:
    head, old, new, tail = common_ends(old, new)
    matches = _matches(old, new) if len(old) + len(new) <= give_up_past else iter(())
    same = head
    old_at = new_at = 0
    for i, j in chain(matches, [(len(old), len(new))]):
        if i > old_at or j > new_at:
            was, now = "".join(old[old_at:i]), "".join(new[new_at:j])
            if was[:1] == now[:1] == " ":  # words carry the space before them, which did not change
                same.append(" ")
                was, now = was[1:], now[1:]
            yield from (_unchanged(same), _Stretch(was, now))
            same = []
        same += old[i : i + 1]
        old_at, new_at = i + 1, j + 1
    yield _unchanged(same + tail)


def _unchanged(tokens: list[str]) -> _Stretch:
    text = "".join(tokens)
    return _Stretch(text, text)


def common_ends(old: list[str], new: list[str]) -> tuple[list[str], list[str], list[str], list[str]]:
    """The shared head, the middle of each, and the shared tail."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    return old[:head], old[head : len(old) - tail], new[head : len(new) - tail], old[len(old) - tail :]


def _common_length(old: list[str], new: list[str]) -> int:
    differences = (index for index, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differences, min(len(old), len(new)))


def _matches(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Positions of matching tokens, found a window at a time so that the cost stays linear."""
    old_at = new_at = 0
    while old_at < len(old) and new_at < len(new):
        pairs = _common_subsequence(old[old_at : old_at + _WINDOW], new[new_at : new_at + _WINDOW])
        if max(len(old) - old_at, len(new) - new_at) <= _WINDOW:
            yield from ((old_at + i, new_at + j) for i, j in pairs)
            return
        # Matches near the window's edge may be wrong, so the next window looks at them again.
        step = next((pair for pair in pairs if max(pair) >= _WINDOW // 2), (_WINDOW // 2, _WINDOW // 2))
        yield from ((old_at + i, new_at + j) for i, j in pairs if i < step[0])
        old_at, new_at = old_at + step[0], new_at + step[1]


def _common_subsequence(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """A longest common subsequence, by the bit-vector method.

    Unlike difflib's, its cost does not depend on how repetitive the text is. Bit k of a row stands for the
    k-th old token from the end, and is clear where that token lengthens the subsequence.
    """
    places: dict[str, int] = {}
    for bit, token in enumerate(reversed(old)):
        places[token] = places.get(token, 0) | 1 << bit
    row = all_bits = (1 << len(old)) - 1
    rows = []
    for token in reversed(new):
        hits = row & places.get(token, 0)
        row = ((row + hits) | (row - hits)) & all_bits
        rows.append(row)
    pairs = []
    i = j = 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            pairs.append((i, j))
            i, j = i + 1, j + 1
        elif rows[-1 - j] >> (len(old) - 1 - i) & 1:
            i += 1
        else:
            j += 1
    return pairs


def _merged(stretches: list[_Stretch]) -> list[_Stretch]:
    runs = groupby(filter(any, stretches), key=lambda stretch: stretch.old == stretch.new)
    return [_Stretch(*map("".join, zip(*run, strict=True))) for _, run in runs]


def _without_islands(stretches: list[_Stretch]) -> Iterator[_Stretch]:
    for index, (was, now) in enumerate(stretches):
        if was == now and len(was) < _SHORTEST_ISLAND and 0 < index < len(stretches) - 1:
            yield from (_Stretch(was, ""), _Stretch("", now))
        else:
            yield _Stretch(was, now)


def _elided(text: str, *, first: bool, last: bool) -> str:
    # Cut at a space where there is one, so that no half word or half figure is shown.
    head = "" if first else text[: text.rfind(" ", 0, _CONTEXT) + 1 or _CONTEXT]
    space = text.find(" ", -_CONTEXT)
    tail = "" if last else text[space if space >= 0 else -_CONTEXT :]
    return f"{head}…{tail}" if len(text) > _CONTEXT * (3 - first - last) else text
