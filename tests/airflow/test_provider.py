import json
import os
import subprocess
import sys
from pathlib import Path

import brime_airflow


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=False, **options
    )


def test_airflow_lists_the_provider_its_hooks_and_its_triggers():
    script = """
from airflow.cli.cli_parser import get_parser
for command in ("list", "hooks", "triggers"):
    arguments = get_parser().parse_args(["providers", command, "--output", "json"])
    arguments.func(arguments)
"""
    printed = python("-c", script).stdout.splitlines()
    providers, hooks, triggers = [json.loads(line) for line in printed if line.startswith("[{")]
    assert "brime-pipelines" in {provider["package_name"] for provider in providers}
    assert {"brime", "brainstormer"} <= {hook["connection_type"] for hook in hooks}
    assert "brime_airflow.triggers" in str(triggers)


def test_a_dag_file_loads_no_http_library_and_no_engine():
    script = """
import sys
from airflow.sdk import BaseOperator, BaseSensorOperator, task
before = set(sys.modules)
import brime_airflow.operators, brime_airflow.sensors
task.brime_research
print(*set(sys.modules) - before)
"""
    loaded = set(python("-c", script).stdout.split())
    assert "brime_airflow.decorators" in loaded
    assert not loaded & {"aiohttp", "requests", "tenacity", "brime_common.engine"}


def test_without_airflow_the_error_says_what_to_install(tmp_path):
    (tmp_path / "airflow").mkdir()  # as in the home folder of someone who once ran Airflow
    only_us = {"PYTHONPATH": str(Path(brime_airflow.__file__).parents[1])}
    failed = python("-S", "-c", "import brime_airflow.operators", env=only_us, cwd=tmp_path)
    assert 'pip install "brime-pipelines[airflow]"' in failed.stderr


def test_airflows_search_for_example_dags_logs_no_error():
    script = "from airflow.dag_processing.bundles.manager import DagBundlesManager; DagBundlesManager()"
    done = python("-c", script, env=os.environ | {"AIRFLOW__CORE__LOAD_EXAMPLES": "True"})  # its default
    assert done.returncode == 0
    assert "Traceback" not in done.stdout + done.stderr
