"""What only a real process shows: signals, pipes, terminals, limits and imports."""

import json
import os
import pty
import signal
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from brime_common import BrimeClient
from brime_common.testing import Fault, Plan

RUN = "brime-pipelines run questions.txt --out out"


def imported_by(spawn, command):
    _, log = spawn(f"PYTHONPROFILEIMPORTTIME=1 {command}").communicate()
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_loads_only_click(spawn):
    modules = imported_by(spawn, "brime-pipelines run --help")

    assert "click" in modules
    assert not modules & {"pydantic", "rich", "aiohttp", "requests", "jinja2", "asyncio"}


def test_a_run_off_a_terminal_loads_neither_rich_nor_requests(spawn):
    modules = imported_by(spawn, RUN)

    assert "jinja2" in modules
    assert not modules & {"rich", "requests", "fsspec"}


def test_version(cli):
    assert cli("--version").stdout == f"brime-pipelines, version {version('brime-pipelines')}\n"


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_resumes_without_paying_again(spawn, sim, until, interrupt):
    sim.fault(Fault("stream", "hang", times=2))
    first = spawn("exec brime-pipelines run questions.txt --out 'my $reports' --depth deep")
    until(lambda: sim.request_counts["stream"] == 2)

    first.send_signal(interrupt)
    command = first.communicate()[1].splitlines()[-1].strip()
    output, _ = spawn(command, cwd="/").communicate()

    (report,) = Path.cwd().glob("my $reports/*/report.html")
    assert first.returncode == 130
    assert command.startswith("brime-pipelines run ")
    assert output.startswith("2 of 2 questions answered")
    assert output.endswith(f"Report: {report}\n")
    assert len(sim.charges) == 2


def test_an_interrupted_watch_says_how_to_go_on(spawn, sim):
    sim.plan(Plan(duration=600))
    with BrimeClient() as client:
        job_id = client.submit("Why?").job_id
    watch = spawn(f"exec brime-pipelines watch {job_id} --json")
    watch.stderr.readline()

    watch.send_signal(signal.SIGINT)

    assert watch.wait() == 130
    assert watch.stderr.read().endswith(f"  brime-pipelines watch {job_id} --json\n")


def test_a_closed_pipe_does_not_lose_the_run(spawn):
    reader, writer = os.pipe()
    os.close(reader)
    run = spawn(f"{RUN} --run today", stdout=writer, stderr=writer)
    os.close(writer)

    assert run.wait() == 0
    assert json.loads(Path("out/today/manifest.json").read_text())["answered"] == 2


def test_an_ascii_stdout_gets_escapes(spawn):
    Path("questions.txt").write_text("空はなぜ青い?", encoding="utf-8")
    run = spawn(f"PYTHONIOENCODING=ascii {RUN} --run 空")

    assert "out/\\u7a7a/report.html" in run.communicate()[0]
    assert run.returncode == 0


def test_a_terminal_gets_bars_and_no_markup_from_questions(spawn, sim):
    Path("questions.txt").write_text("Is [/bold] :smile: [red]red?\n")
    sim.plan(Plan(outcome="timeout"))
    ours, theirs = pty.openpty()
    run = spawn(f"TERM=xterm COLUMNS=100 {RUN} --max-credits 20", stderr=theirs)
    os.close(theirs)
    screen = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:  # Linux ends a pty with EIO
        while chunk := terminal.read(4096):
            screen += chunk

    assert run.wait() == 1
    for shown in ("Questions", "1 of 1", "Credits", "5 of 20", "Is [/bold] :smile: [red]red?"):
        assert shown.encode() in screen


def test_the_limit_on_open_files_is_raised_or_kept_to(spawn, sim):
    Path("questions.txt").write_text("".join(f"Question {number}?\n" for number in range(60)))
    sim.configure(duration=0.5)

    fitted = spawn(f"ulimit -n 100; {RUN} --concurrency 60")
    raised = spawn(f"ulimit -Sn 40; {RUN} --concurrency 60 --max-attempts 1")

    assert "leaves room for only" in fitted.communicate()[1]
    assert fitted.returncode == 0
    assert raised.communicate()[0].startswith("60 of 60 questions answered")


def test_simulate_prints_the_lines_that_use_it(spawn, sim):
    server = spawn("exec brime-pipelines simulate --duration 0 --day 1")
    exports = "".join(server.stdout.readline() for _ in range(3))

    assert spawn(exports + RUN).communicate()[0].startswith("2 of 2 questions answered")
    assert not sim.requests
    server.terminate()
    assert server.wait() == 0


def test_simulate_explains_a_taken_port(cli, sim):
    result = cli("simulate", "--port", str(sim.port))

    assert result.exit_code == 2
    assert f"--port: {sim.port} is already in use" in result.stderr


def test_a_warning_is_printed_once(spawn, simulated_services):
    simulated_services.configure(ignore_fields=True)
    _, log = spawn(f"{RUN} --fields ceo=text").communicate()
    assert log.count("ignored the request for fields") == 1
