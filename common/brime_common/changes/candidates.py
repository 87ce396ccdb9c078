"""A claim that may be an answer's finding, seen in its sentence."""

import re
from typing import NamedTuple

from brime_common.changes.claims import Claim
from brime_common.changes.sentences import Sentence

_JOINS = re.compile(r"(?: ?\([^()]*\))?(?:[,;] |,? (?:and|or|to|&) | ?[–-] ?)")
_RESULT = re.compile(
    r"[=≈] $|^(?:Therefore|Thus|So|Hence|In total|Of these|This (?:represents|gives|is an?))\b"
    r"|\b(?:[Tt]otal|[Dd]ifference|[Aa]nswer|comes to)\b\D*$"
)


class Candidate(NamedTuple):
    score: float
    claim: Claim
    sentence: Sentence

    @property
    def group(self) -> list[Claim]:
        """The claim with those that are listed beside it: "Acme, Globex and Initech", or "4 to 5"."""
        text, runs = self.sentence.text, list[list[Claim]]()
        for claim in self.sentence.claims_of(self.claim.sort):
            if not claim.given and claim.aside == self.claim.aside:
                last = runs[-1][-1] if runs else None
                if last and last.compared == claim.compared and _JOINS.fullmatch(text, last.end, claim.start):
                    runs[-1].append(claim)
                else:
                    runs.append([claim])
        run = next((run for run in runs if any(claim is self.claim for claim in run)), [self.claim])
        # "Ada Voss, Chair" and "Paris, France" are no lists.
        is_list = len(run) > 2 or (len(run) == 2 and not text.endswith((", ", "; "), 0, run[1].start))
        return run if is_list else [self.claim]

    @property
    def value(self) -> str:
        group = self.group
        return self.sentence.text[group[0].start : group[-1].end]

    @property
    def is_result(self) -> bool:
        """Whether it is in bold, or comes as the outcome of working."""
        before = self.sentence.text[: self.claim.start]
        return any(self.claim.text in span for span in self.sentence.bold) or bool(
            _RESULT.search(before[-90:])
        )

    def also_called(self, other: Claim) -> bool:
        """Whether the other name follows this one in brackets."""
        text, end = self.sentence.text, self.claim.end
        close = text.find(")", end) if text.startswith(" (", end) else 0
        return any(
            end < name.start < close and name.agrees_with(other) for name in self.sentence.claims_of("name")
        )
