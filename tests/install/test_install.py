"""`make test-install`: the built package, in clean environments outside the checkout."""

import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness.airflow_cluster import airflow_settings
from harness.prefect_server import prefect_server

ROOT = Path(__file__).parents[2]
UV = str(ROOT / ".work" / "uv" / "bin" / "uv")

DAG = """
from airflow.sdk import dag, task
from common.wording import QUESTION

from brime_airflow.operators import BrimeResearchOperator

@dag
def installed():
    @task
    def show(result):
        print("ANSWER", result["answer"])

    show(BrimeResearchOperator(task_id="research", query=QUESTION, deferrable=True).output)

installed()
"""
FLOW = """
from prefect import flow
from brime_prefect import research

print("ANSWER", flow(lambda: research("Why?"))().answer)
"""

pytestmark = pytest.mark.timeout(900)


def run(*command, cwd, env=None, check=True):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert done.returncode == 0 or not check, output
    return output


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, cwd=ROOT)  # the wheel, from the sdist
    return folder


@pytest.fixture(params=["wheel", "git"])
def install(request, dist, tmp_path):
    """Installs with the newest versions that our ranges allow. Returns the environment's `bin`."""
    url = next(dist.glob("*.whl")).as_uri() if request.param == "wheel" else f"git+{ROOT.as_uri()}"

    def install(extra=""):
        run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
        run(UV, "pip", "install", "-p", "env", f"brime-pipelines{extra} @ {url}", cwd=tmp_path)
        return tmp_path / "env" / "bin"

    return install


def test_the_archives_hold_the_packages_and_no_common_folder(dist):
    wheel = zipfile.ZipFile(next(dist.glob("*.whl"))).namelist()
    packages = {name.split("/")[0] for name in wheel if ".dist-info" not in name}
    typed = {"brime_common", "brime_airflow", "brime_prefect"}
    assert packages == {*typed, "brime_pipelines"}
    assert {f"{package}/py.typed" for package in typed} <= set(wheel)
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        assert not [name for name in sdist.getnames() if "/.venv" in name or "/.work" in name]


def test_the_core_alone(install, simulated_services, tmp_path):
    tools = install()
    (tmp_path / "questions.txt").write_text("Why?\nHow?\n")

    run(tools / "brime-pipelines", "run", "questions.txt", "--out", "out", "--run", "r", cwd=tmp_path)

    assert "[Simulated]" in (tmp_path / "out" / "r" / "report.html").read_text()
    for module, extra in (("brime_airflow.operators", "[airflow]"), ("brime_prefect", "[prefect]")):
        assert extra in run(tools / "python", "-c", f"import {module}", cwd=tmp_path, check=False)


def test_airflow_alone_beside_a_users_own_common_package(install, simulated_services, tmp_path):
    tools = install("[airflow]")
    dags = tmp_path / "dags"
    (dags / "common").mkdir(parents=True)
    (dags / "common" / "__init__.py").touch()
    (dags / "common" / "wording.py").write_text('QUESTION = "From my own package?"')
    (dags / "installed.py").write_text(DAG)
    env = os.environ | airflow_settings(tmp_path / "home", dags)

    run(tools / "airflow", "db", "migrate", cwd=tmp_path, env=env)
    output = run(tools / "airflow", "dags", "test", "installed", cwd=tmp_path, env=env)

    assert "ANSWER [Simulated]" in output
    assert [charge.query for charge in simulated_services.charges] == ["From my own package?"]


def test_prefect_alone(install, simulated_services, tmp_path):
    tools = install("[prefect]")
    with prefect_server(tmp_path / "home") as server:
        assert "ANSWER [Simulated]" in run(tools / "python", "-c", FLOW, cwd=tmp_path, env=server.env)
    assert len(simulated_services.charges) == 1
