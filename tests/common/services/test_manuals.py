import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = ["batch.md", "budget.md", "clients.md", "retries.md"]
DOCUMENTED_VALUES = """
from datetime import date, timedelta

from brime_common import AsyncBrimeClient, BrimeClient

brime = BrimeClient()
brime.research("Why?", wait_timeout=timedelta(minutes=5), poll_interval=2, topic=None).answer.strip()
brime.research_batch(["Why?"], "out", reuse_for=timedelta(hours=6), topic=None).changed + 1
brime.search("Why?", start_date=date(2026, 1, 2), domains=("example.com",))
brime.research("Why?", dept="deep")  # type: ignore[arg-type]
brime.research("Why?", depth="deeper")  # type: ignore[call-overload,arg-type,unused-ignore]


async def main() -> str:
    return (await AsyncBrimeClient().research("Why?", wait_timeout=timedelta(minutes=5))).answer
"""


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(run_examples, simulated_services, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated_services.configure(job_ids=False)
    run_examples(page)


def test_the_examples_and_the_documented_values_type_check(tmp_path):
    pytest.importorskip("mypy")
    pages = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in PAGES)
    for number, example in enumerate(
        [DOCUMENTED_VALUES, *re.findall(r"```python\n(.*?)```", pages, re.DOTALL)]
    ):
        (tmp_path / f"example_{number}.py").write_text(example, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", "--warn-unused-ignores", "--follow-imports=silent", "."]
    env = os.environ | {"MYPYPATH": str(ROOT / "common")}
    checked = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
