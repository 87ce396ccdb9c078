"""From everything that an answer says of a field to one value with its sources, or the reason for none."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from brime_common.display import one_line
from brime_common.fields.citations import Citations, Source
from brime_common.fields.layouts import Layouts, Mention
from brime_common.fields.sameness import same_value
from brime_common.fields.specs import Spec, Specs, Value
from brime_common.fields.spelling import DATES, QUANTITIES, amount, days, folded, plain, uncited
from brime_common.fields.values import NoValue, read_value

_MOST_MENTIONS = 100


class Reading(NamedTuple):
    value: Value = None
    urls: Sequence[str] = ()
    problem: str | None = None


def read_answer(answer: str, sources: Sequence[Source], specs: Specs, *, cut_off: bool) -> dict[str, Reading]:
    citations = Citations(answer, sources)
    body = citations.body.rpartition("</think>")[2]  # some models show their drafts
    if cut_off and not body.rstrip(" ").endswith(("]", "|", "}", "`")):
        body = body.rpartition("\n")[0]  # "48" may be the start of "48 billion"
    mentions: dict[str, list[Mention]] = {name: [] for name in specs}
    for mention in Layouts(specs).mentions(body):
        mentions[mention.name].append(mention)
    return {name: _agreed(name, spec, mentions[name], citations) for name, spec in specs.items()}


def read_extracted(
    values: Mapping[str, object], answer: str, sources: Sequence[Source], specs: Specs
) -> dict[str, Reading]:
    """An extractor's values, validated, with the sources that the answer cites where it states each."""
    ours = read_answer(answer, sources, specs, cut_off=False)
    citations, layouts = Citations(answer, sources), Layouts(specs)
    given = {layouts.name(str(label)): value for label, value in values.items()}
    readings = {}
    for name, spec in specs.items():
        try:
            if name not in given:
                raise NoValue("missing", "the extractor did not return it")
            value = read_value(name, spec, given[name])
        except NoValue as problem:
            readings[name] = Reading(problem=str(problem))
            continue
        urls: Sequence[str] = citations.urls(written) if isinstance(written := given[name], str) else []
        if not urls and same_value(value, ours[name].value):
            urls = ours[name].urls
        elif not urls and spec["type"] not in ("boolean", "choice"):  # such a word may be there by chance
            urls = _cited_for(value, citations)
        readings[name] = Reading(value, urls)
    return readings


def _cited_for(value: Value, citations: Citations) -> list[str]:
    """The sources of the first cited sentence that states a value."""
    for sentence in re.split(r"\n|(?:(?<=\]\.|\d\])|(?<=[a-z]{3}\.)) (?=[A-Z*])", citations.body):
        text = uncited(plain(sentence))
        if isinstance(value, str):
            stated = len(value) > 2 and folded(value) in folded(text)
        elif isinstance(value, date):
            stated = any(days(found[0]) == {value} for found in DATES.finditer(text))
        else:
            amounts = (amount(found) for found in QUANTITIES.finditer(DATES.sub("", text)))
            stated = Decimal(str(value)) in amounts
        if stated and (urls := citations.urls(sentence)):
            return urls
    return []


def _agreed(name: str, spec: Spec, mentions: list[Mention], citations: Citations) -> Reading:
    mentions = [mention for mention in mentions if mention.direct] or mentions
    if len(mentions) > _MOST_MENTIONS:
        return Reading(problem=f"ambiguous: the answer gives it more than {_MOST_MENTIONS} times")
    found: list[tuple[Value, str]] = []
    problems = []
    for mention in mentions:
        try:
            found.append((read_value(name, spec, mention.written), mention.cited))
        except NoValue as problem:
            problems.append(str(problem))
    # Prose after a field's name ("Funding: the firm has raised…") is no rival to a value. A range is.
    doubts = [problem for problem in problems if not problem.startswith("invalid")]
    if doubts or not found:
        return Reading(problem=(doubts or problems or ["missing: the answer does not set it out"])[-1])
    value = min((value for value, _ in reversed(found)), key=lambda value: len(str(value)))
    for other, _ in found:
        if not same_value(value, other) and not _goes_on_from(value, other):
            both = " and ".join(f'"{one_line(str(each), 60)}"' for each in (value, other))
            return Reading(problem=f"ambiguous: two different values ({both})")
    return Reading(value, list(dict.fromkeys(url for _, cited in found for url in citations.urls(cited))))


def _goes_on_from(value: Value, sentence: Value) -> bool:
    """Whether the second is a sentence about the first: "Ada Voss, who joined in May"."""
    if not isinstance(value, str) or not isinstance(sentence, str) or not sentence.startswith(value):
        return False
    return (
        sentence[len(value) :].lstrip(",").startswith((" who", " has ", " is ", " since ", " (", " –", " —"))
    )
