import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import brime_airflow
from harness.airflow_names import VERSION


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


def test_a_dag_file_loads_no_transport_batch_or_ledger():
    script = """
import sys
import brime_airflow.operators, brime_airflow.sensors, brime_airflow.decorators
print(*sys.modules)
"""
    loaded = set(python("-c", script).stdout.split())
    assert "brime_airflow.decorators" in loaded
    heavy = {"batch.batch", "ledger", "http.aiohttp_transport", "http.requests_transport"}
    assert not loaded & {f"brime_common.{name}" for name in heavy}


@pytest.mark.skipif(VERSION == (3, 0) and not find_spec("wtforms"), reason="its forms need the FAB provider")
def test_the_connection_forms():
    if VERSION >= (3, 0):
        # In a new process, as in an API server: 3.1 keeps no fields once something else has loaded the hooks.
        code = (
            "from airflow.api_fastapi.core_api.services.ui.connections import HookMetaService as S;"
            "import json;"
            "print(json.dumps({form.connection_type: form.model_dump() for form in S.hook_meta_data()}))"
        )
        forms = json.loads(python("-c", code).stdout.splitlines()[-1])
        assert forms["brime"]["extra_fields"]["ledger"]["schema"]["title"] == "Ledger"
        assert not forms["brainstormer"]["extra_fields"]
        labels = {
            name: forms[name]["standard_fields"]["password"]["title"] for name in ("brime", "brainstormer")
        }
    else:
        from airflow.providers_manager import ProvidersManager

        manager = ProvidersManager()
        assert "extra__brime__ledger" in manager.connection_form_widgets
        behaviours = manager.field_behaviours
        labels = {name: behaviours[name]["relabeling"]["password"] for name in ("brime", "brainstormer")}
    assert labels == {"brime": "API key", "brainstormer": "API key"}


def test_without_airflow_the_error_says_what_to_install(tmp_path):
    (tmp_path / "airflow").mkdir()  # as in the home folder of someone who once ran Airflow
    only_us = {"PYTHONPATH": str(Path(brime_airflow.__file__).parents[1])}
    failed = python("-S", "-c", "import brime_airflow.operators", env=only_us, cwd=tmp_path)
    assert 'pip install "brime-pipelines[airflow]"' in failed.stderr


@pytest.mark.skipif(VERSION < (3, 0), reason="no DAG bundles")
def test_airflows_search_for_example_dags_logs_no_error():
    script = "from airflow.dag_processing.bundles.manager import DagBundlesManager; DagBundlesManager()"
    done = python("-c", script, env=os.environ | {"AIRFLOW__CORE__LOAD_EXAMPLES": "True"})  # its default
    assert done.returncode == 0
    assert "Traceback" not in done.stdout + done.stderr
