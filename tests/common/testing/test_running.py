import json
import os
import signal
import ssl
import subprocess
import sys

import psutil
import pytest
import requests
import trustme

from brime_common.testing import BRIME_KEY, Chaos, Fault, Plan, Simulator, SimulatorProcess

both_simulators = pytest.mark.parametrize("simulator_type", [Simulator, SimulatorProcess])


@both_simulators
def test_one_interface(simulator_type, api_of):
    with simulator_type(duration=0.01, chaos=Chaos(rate=0)) as simulator:
        api = api_of(simulator)
        simulator.plan(Plan(answer="\ud800", sources=[{"title": "A", "url": "https://example.com"}]))
        simulator.fault(Fault("research", "raw", body=b"\xff"))
        assert api.deep().content == b"\xff"
        assert api.frames(api.deep().json()["stream_url"])[-1].data["answer"] == "\ud800"

        [charge] = simulator.charges
        assert (charge.idempotency_key, charge.answer) == ("one", "\ud800")
        assert charge.at <= charge.ended_at
        assert simulator.requests[0].headers["authorization"] == f"Bearer {BRIME_KEY}"

        simulator.configure(record_requests=False, credits=0)
        assert api.deep(idempotency_key="two").status_code == 402
        assert (len(simulator.requests), simulator.request_counts) == (3, {"research": 3, "stream": 1})

        simulator.reset()
        assert simulator.charges == simulator.requests == []
        assert api.deep().status_code == 202


@both_simulators
def test_it_stops_with_a_stream_open(simulator_type, api_of):
    with simulator_type(duration=3600) as simulator:
        api = api_of(simulator)
        stream = api.send(api.deep().json()["stream_url"], stream=True)
    with pytest.raises(requests.RequestException):
        list(stream.iter_lines())
    with pytest.raises(RuntimeError, match="not running"):
        simulator.reset()


def test_a_port_that_is_taken(simulator):
    with pytest.raises(OSError, match="bind"), Simulator(port=simulator.port):
        pass


def test_tls(api_of, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Simulator(ssl_context=context) as simulator:
        assert simulator.url.startswith("https://")
        assert api_of(simulator).deep(verify=str(tmp_path / "ca.pem")).status_code == 202


def test_the_child_ends_with_a_killed_parent():
    script = (
        "from brime_common.testing import SimulatorProcess\n"
        "with SimulatorProcess() as simulator: print(simulator.pid, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    try:
        child.wait(timeout=5)
    except psutil.TimeoutExpired:
        assert child.status() == psutil.STATUS_ZOMBIE  # a container may have nothing that reaps orphans


def test_serve_needs_no_pytest_and_ends_on_ctrl_c():
    script = (
        "import signal, sys; sys.modules['pytest'] = None\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from brime_common.testing import serve; serve(0, day=1)"
    )
    with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert (
                requests.get(server.stdout.readline().strip() + "/v1/agents", timeout=30).status_code == 401
            )
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_simulated_services_sets_the_environment(simulated_services):
    assert os.environ["BRIME_BASE_URL"] == os.environ["BRAINSTORMER_BASE_URL"] == simulated_services.url
    assert json.loads(os.environ["AIRFLOW_CONN_BRIME_DEFAULT"]) == {
        "conn_type": "brime",
        "host": simulated_services.url,
        "password": os.environ["BRIME_API_KEY"],
    }


def test_simulated_services_keeps_charges_out_of_a_real_ledger(monkeypatch, request):
    monkeypatch.setenv("BRIME_LEDGER", "real.db")
    request.getfixturevalue("simulated_services")
    assert "BRIME_LEDGER" not in os.environ


def test_the_manuals_examples_run(run_examples):
    run_examples("simulator.md")


@both_simulators
def test_finish_ends_only_the_matching_jobs(simulator_type, api_of):
    with simulator_type(duration=600) as simulator:
        api = api_of(simulator)
        first = api.deep("first?", idempotency_key="one").json()
        api.deep("second?", idempotency_key="two")
        simulator.finish("first")

        assert api.frames(first["stream_url"])[-1].event == "complete"
        assert [charge.outcome for charge in simulator.charges] == ["complete", None]
