"""Compares what two answers find."""

import re
from typing import TYPE_CHECKING, Any

from brime_common.changes.models import Finding, FindingChange
from brime_common.fields.citations import Citations
from brime_common.fields.spelling import QUANTITIES, amount, plain, uncited

if TYPE_CHECKING:
    from brime_common.changes import Answer


def main_finding(question: str, answer: "Answer") -> Finding | None:
    asked = {amount(found) for found in QUANTITIES.finditer(question)}
    citations = Citations(answer.answer or "", answer.sources)
    for line in re.split(r"\n|(?<=\.) ", plain(citations.body[:3000])):
        sentence = uncited(line)
        if found := [found for found in QUANTITIES.finditer(sentence) if amount(found) not in asked]:
            url = next(iter(citations.urls(line)), None)
            source = citations.position_of(url) if url else None
            return Finding(value=found[0][0], sentence=sentence, source=source, url=url)
    return None


def compare_findings(question: str, old: "Answer", new: "Answer") -> dict[str, Any]:
    was, now = main_finding(question, old), main_finding(question, new)
    if was and now and was.value == now.value:
        return {"kind": "text"}
    return {"kind": "facts" if was and now else "unsure", "findings": [FindingChange(old=was, new=now)]}
