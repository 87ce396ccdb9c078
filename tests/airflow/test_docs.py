import inspect
import re
import runpy
from pathlib import Path

import pytest

from brime_airflow import operators, sensors

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "airflow.md").read_text()
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE + (ROOT / "README.md").read_text(), re.DOTALL)
EXAMPLES = {re.search(r'DAG\("(\w+)"', code)[1]: code for code in BLOCKS if "brime_prefect" not in code}


@pytest.mark.parametrize("dag_id", EXAMPLES)
def test_each_example_runs(run, sim, tmp_path, dag_id):
    file = tmp_path / "example.py"
    file.write_text(re.sub(r"(with DAG\(.*\)):", r"\1 as dag:", EXAMPLES[dag_id]))
    dag = runpy.run_path(file)["dag"]
    assert run(dag).state == "success"
    assert sim.charges


def test_every_parameter_is_listed():
    public = [getattr(operators, name) for name in operators.__all__]
    public += [sensors.BrimeResearchSensor, sensors.BrainstormerBuildSensor]
    ours = {base for kind in public for base in kind.mro() if base.__module__.startswith("brime_airflow")}
    names = {name for kind in ours for name in inspect.signature(kind.__init__).parameters}
    assert {name for name in names - {"self", "kwargs"} if f"`{name}`" not in PAGE} == set()
