"""Reading answers, from fields to the report: `python -m benchmarks.in_reading [FOLDER]`.

It runs beside the first release's comparison and report, which it takes from the git history. Storage is left
out on both sides. The answers are made up, in real sizes, unless FOLDER has real ones: an answers.jsonl with
`id`, `question`, `answer` and `sources`, and a pairs.jsonl with the ids `old` and `new`.
"""

import gc
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace

from benchmarks.rows import Row, print_table

ROOT = Path(__file__).parents[1]
FIRST_RELEASE = "6f5106b"
FIELDS = {"ceo": "text", "funding_usd": "number", "announced": "date", "listed": "boolean"}
NOW = datetime(2026, 5, 1, tzinfo=UTC)


def made_up_pairs():
    """The simulator's essays on two days. As with real answers, half are under 1,000 characters."""
    from brime_common.testing.server.content import research

    def answer(number, day, size):
        question, text = f"Who runs company {number}?", ""
        while len(text) < size:
            essay, _, sources = research(
                question + " More?" * (len(text) // 1000), {"day": day, "essays": True}
            )
            text += essay + "\n\n"
        return {"question": question, "answer": text[: text.find("\n", size)], "sources": sources}

    dice = random.Random(0)
    sizes = (min(max(int(dice.lognormvariate(6.85, 1.6)), 150), 60_000) for _ in range(1000))
    return [(answer(number, 0, size), answer(number, 1, size)) for number, size in enumerate(sizes)]


def real_pairs(folder):
    def lines(name):
        return map(json.loads, Path(folder, name).read_bytes().splitlines())

    answers = {answer["id"]: answer for answer in lines("answers.jsonl")}
    return [(answers[pair["old"]], answers[pair["new"]]) for pair in lines("pairs.jsonl")]


def stored_rows(pairs, count, longer, with_fields):
    """Yesterday's row and today's for each question, of whichever release is on the path."""
    from brime_common.batch import stored

    def row(number, answer, funding):
        values = (
            f"\n\nceo: Ada Lind [1]\nfunding_usd: ${funding} million [2]\nannounced: 3 May 2026\nlisted: no"
        )
        text = "\n\n".join([answer["answer"]] * longer) + (values if with_fields else "")
        given = {"question": answer["question"], "sources": answer["sources"], "answered_at": NOW}
        return stored.Row(id=str(number), status="answered", answer=text, **given)

    numbered = enumerate(islice(cycle(pairs), count))
    return [(row(n, old, 40), row(n, new, 40 if n % 10 else 55)) for n, (old, new) in numbered]


def manifest_of(rows):
    from brime_common.batch.stored import Changes, Manifest

    changes = Changes(**Counter(row.change.kind for row in rows))
    counts = {"questions": len(rows), "answered": len(rows), "reused": 0, "failed": 0, "not_sent": 0}
    rest = {"changed": changes.facts, "errors": {}, "credits_used": 0, "max_credits": None}
    return Manifest.model_construct(
        run="a", started_at=NOW, finished_at=NOW, changes=changes, **counts, **rest
    )


def start():
    gc.freeze()  # a batch does not hold all its rows, so the collector should not walk these
    return time.process_time()


def read_now(rows, fields):
    from brime_common.batch.report import Report
    from brime_common.changes import compare, finding
    from brime_common.fields import with_fields

    rows = [(with_fields(old, fields), new) for old, new in rows]  # yesterday's work
    started = start()
    with Report() as report:
        for old, new in rows:
            row = with_fields(new, fields)
            new.change = row.change = compare(old, row, question=row.question, fields=fields)
            found = next((each.new for each in row.change.findings), None)
            found = found or (None if fields else finding(row, question=row.question))
            past = SimpleNamespace(run="old", answered_at=NOW, fields=old.fields, finding="Ada Lind")
            report.add(row, [past], found.value if found else "")
        manifest = manifest_of([new for _, new in rows])
        report.digest(manifest)
        for _, pieces in report.files(manifest, [manifest]):
            sum(len(piece.encode()) for piece in pieces)
    return time.process_time() - started


def read_at_first(rows, _):
    from brime_common.batch.changes import compare

    from brime_common.batch import report

    started = start()
    for old, new in rows:
        new.change = compare(
            old.answer, [s.url for s in old.sources], new.answer, [s.url for s in new.sources]
        )
    today = sorted((new for _, new in rows), key=lambda row: row.change.kind)
    manifest = manifest_of(today)
    for pieces in (report.markdown(manifest, today), report.html(manifest, today, [manifest])):
        sum(len(piece.encode()) for piece in pieces)
    return time.process_time() - started


def measure(pairs_file, release, count, longer, with_fields):
    rows = stored_rows(json.loads(Path(pairs_file).read_bytes()), count, longer, with_fields)
    return (read_at_first if release else read_now)(rows, FIELDS if with_fields else None)


def rows(folder=None) -> Iterator[Row]:
    pairs = real_pairs(folder) if folder else made_up_pairs()
    size = sum(len(new["answer"]) for _, new in pairs) / len(pairs) / 1000
    with tempfile.TemporaryDirectory() as scratch:
        pairs_file = Path(scratch, "pairs.json")
        pairs_file.write_text(json.dumps(pairs))

        def case(count, longer=1, with_fields=False, release=False):
            """The least CPU of a few fresh processes, so that loading templates counts."""
            given = (str(pairs_file), release, count, longer, with_fields)
            command = [
                sys.executable,
                "-c",
                f"from benchmarks.in_reading import measure as m; print(m{given})",
            ]
            env = os.environ | ({"PYTHONPATH": f"{scratch}/common"} if release else {})
            tries = range(5 if count * longer <= 1000 else 1)
            cpu = min(float(subprocess.check_output(command, cwd=ROOT, env=env)) for _ in tries)
            who = "first release" if release else "ours, with fields" if with_fields else "ours"
            note = f"{cpu:.2f} s, answers of {size * longer:.1f} KB, {'real' if folder else 'made up'}"
            return Row("reading", who, count, mode="", cpu_ms_per_job=1000 * cpu / count, note=note)

        archive = subprocess.run(["git", "archive", FIRST_RELEASE, "common"], cwd=ROOT, capture_output=True)
        if archive.returncode == 0:  # a copy without the history has nothing to compare with
            subprocess.run(["tar", "-x", "-C", scratch], input=archive.stdout, check=True)
            yield case(1000, release=True)
        for with_fields in (False, True):
            for count, longer in ((1000, 1), (10_000, 1), (1000, 10)):
                yield case(count, longer, with_fields)


if __name__ == "__main__":
    print_table(rows(*sys.argv[1:2]))
