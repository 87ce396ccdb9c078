"""How often a change is reported for pairs of real answers that agree, and for pairs that differ.

    python benchmarks/alerts.py FOLDER

FOLDER holds answers.jsonl (id, question, answer, sources) and pairs.jsonl (old, new, differs).
docs/changes.md says where they come from.
"""

import argparse
import hashlib
import json
import random
import time
from collections import Counter
from pathlib import Path

from brime_common import ResearchResult
from brime_common.changes import compare
from brime_common.fields import field_specs, with_fields

FIELDS = field_specs(
    {
        "ceo": "text",
        "funding_usd": "number",
        "announced": "date",
        "listed": "boolean",
        "stage": ["seed", "growth"],
    }
)
FIELD_LINES = """

ceo: Ada Voss [1]
funding_usd: $48 million [2]
announced: March 1, 2026 [1]
listed: no [1]
stage: seed [2]"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    answers = {answer["id"]: answer for answer in read(folder / "answers.jsonl")}
    pairs = [
        (answers[pair["old"]], answers[pair["new"]], pair["differs"]) for pair in read(folder / "pairs.jsonl")
    ]
    random.Random(0).shuffle(pairs)  # so that no reading of an answer is still cached when it comes again

    counts = Counter()
    for old, new, differs in pairs:
        kind = compare(result(old), result(new), question=old["question"]).kind
        counts.update(
            (part, differs, key) for part in (half(old["question"]), "all") for key in (kind, "pairs")
        )
    print("| Questions | Differences that alert | as `facts` | Agreeing pairs that alert | as `facts` |")
    print("| --- | --- | --- | --- | --- |")
    for part in ("tuning half", "held-out half", "all"):
        cells = []
        for differs in (True, False):
            facts, unsure, total = (counts[part, differs, key] for key in ("facts", "unsure", "pairs"))
            cells += [f"{(facts + unsure) / (total or 1):.1%} of {total}", f"{facts / (total or 1):.1%}"]
        print(f"| {part} | {' | '.join(cells)} |")

    plain = [(result(old), result(new), old["question"]) for old, new, _ in pairs]
    asked = [
        (with_fields(result(old, FIELD_LINES), FIELDS), result(new, FIELD_LINES), old["question"])
        for old, new, _ in pairs
    ]
    print("\nCPU for each pair, the best of three rounds:")
    report("without fields", plain, lambda old, new, question: compare(old, new, question=question))
    report(
        "without fields, for an open question", plain, lambda old, new, _: compare(old, new, question="News?")
    )
    report(
        "reading and comparing five fields",
        asked,
        lambda old, new, question: compare(old, with_fields(new, FIELDS), question=question, fields=FIELDS),
    )


def half(question):
    return "held-out half" if hashlib.sha256(question.encode()).digest()[1] % 2 else "tuning half"


def read(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def result(answer, ending=""):
    return ResearchResult(answer=answer["answer"] + ending, sources=answer["sources"], credits_used=0)


def report(label, cases, work):
    seconds = []
    for _ in range(3):
        started = time.process_time()
        for case in cases:
            work(*case)
        seconds.append(time.process_time() - started)
    print(f"  {min(seconds) / len(cases) * 1000:.2f} ms {label}")


if __name__ == "__main__":
    main()
