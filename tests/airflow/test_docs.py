import inspect
import re
import runpy
from pathlib import Path

import pytest

from brime_airflow import operators, sensors
from brime_common.adapter import BatchOptions, ExtractOptions, ResearchOptions, SearchOptions, WaitOptions

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "airflow.md").read_text()
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE + (ROOT / "README.md").read_text(), re.DOTALL)
EXAMPLES = {found[1]: code for code in BLOCKS if (found := re.search(r'with DAG\("(\w+)"', code))}


@pytest.mark.parametrize("dag_id", EXAMPLES)
def test_each_example_runs(run, sim, tmp_path, monkeypatch, dag_id):
    sim.configure(job_ids=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    code = EXAMPLES[dag_id].replace("from airflow.sdk import", "from harness.airflow_names import")
    file = tmp_path / "example.py"
    file.write_text(re.sub(r"(with DAG\(.*\)):", r"\1 as dag:", code, count=1))
    assert run(runpy.run_path(file)["dag"]).state == "success"
    assert sim.charges


def test_every_parameter_of_the_providers_own_is_listed():
    public = [getattr(operators, name) for name in operators.__all__]
    public += [sensors.BrimeResearchSensor, sensors.BrainstormerBuildSensor]
    names = {name for kind in public for name in inspect.signature(kind.__init__).parameters}
    for schema in (BatchOptions, ExtractOptions, ResearchOptions, SearchOptions, WaitOptions):
        names -= schema.__annotations__.keys()  # the page links to their tables
    assert {name for name in names - {"self", "kwargs"} if f"`{name}`" not in PAGE} == set()
