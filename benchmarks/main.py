"""`make bench`: every interface beside the SDK, in one table. Name parts to run only those."""

import compileall
import json
import sys
from dataclasses import asdict
from importlib import import_module
from itertools import chain
from pathlib import Path

from benchmarks.rows import print_table

ROOT = Path(__file__).parents[1]
PARTS = ("clients", "batches", "reading", "airflow", "prefect")

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    # An installed package has its bytecode, as the SDK does here.
    for package in ("common", "brime_airflow", "brime_prefect"):
        compileall.compile_dir(ROOT / package, quiet=1)
    parts = (import_module(f"benchmarks.in_{part}").rows() for part in sys.argv[1:] or PARTS)
    rows = print_table(chain.from_iterable(parts))

    output = ROOT / ".work" / "bench"
    output.mkdir(parents=True, exist_ok=True)
    (output / "rows.json").write_text(json.dumps([asdict(row) for row in rows], indent=1))
    print(f"\nThe rows are in {output}")
