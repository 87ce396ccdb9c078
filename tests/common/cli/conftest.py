import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from brime_common.cli import main

PROGRAM = Path(sys.executable).with_name("brime-pipelines")


@pytest.fixture(autouse=True)
def sim(simulated_services, tmp_path, monkeypatch):
    """Every command runs against the simulator, in a folder that holds two questions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}")
    Path("questions.txt").write_text("Why is the sky blue?\nWho makes heat pumps?\n")
    return simulated_services


@pytest.fixture
def cli():
    """Runs a command in this process."""
    runner = CliRunner()
    runner.mix_stderr = False  # for click 8.1; later ones always keep the streams apart
    return lambda *arguments: runner.invoke(main, arguments, catch_exceptions=False)


@pytest.fixture
def spawn():
    """Starts a shell command, and makes sure that it ends."""
    processes = []

    def start(command, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        processes.append(subprocess.Popen(["sh", "-c", command], **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def until():
    def wait(condition):
        while not condition():  # pytest-timeout ends a wait that is in vain
            time.sleep(0.01)

    return wait
