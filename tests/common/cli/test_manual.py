"""The examples and defaults in docs/command-line.md."""

import json
import os
import re
import socket
import sys
from pathlib import Path

from brime_common import BrainstormerClient, BrimeClient
from brime_common.cli import main

MANUAL = (Path(__file__).parents[3] / "docs/command-line.md").read_text(encoding="utf-8")


def examples(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL))


def test_the_shell_examples(spawn, monkeypatch):
    with BrimeClient() as brime, BrainstormerClient() as brainstormer:
        monkeypatch.setenv("JOB_ID", brime.submit("Why?").job_id)
        monkeypatch.setenv("BUILD_ID", brainstormer.submit("https://youtube.com/@example").build_id)
    shell = spawn("set -e\n" + examples("sh"))

    assert "2 of them reused" in shell.communicate()[0]
    assert shell.returncode == 0
    assert Path("answer.md").read_text().startswith("[Simulated]")
    assert json.loads(Path("agent.json").read_text())["agent_slug"]


def test_the_cron_line(spawn, sim, tmp_path):
    Path("venv").symlink_to(sys.prefix)
    Path("brime.env").write_text(f"export BRIME_API_KEY={os.environ['BRIME_API_KEY']}")
    command = examples("crontab").split(maxsplit=5)[5].replace("\\%", "%")

    cron = spawn(command, env={"HOME": str(tmp_path), "PATH": os.defpath, "BRIME_BASE_URL": sim.url})

    assert cron.wait() == 0
    assert list(tmp_path.glob("reports/????-??-??/report.html"))


def test_the_simulator_example(spawn):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, *printed = examples("console").replace("8765", str(port)).splitlines(keepends=True)

    server = spawn("exec " + command.removeprefix("$ "))

    assert [server.stdout.readline() for _ in printed] == printed


def test_every_option_is_described():
    commands = [command for name, command in main.commands.items() if name not in ("budget", "spend")]
    options = [p.opts[0] for command in commands for p in command.params if "--" in p.opts[0]]

    assert [option for option in options if option not in MANUAL] == []
