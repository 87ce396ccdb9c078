import json

import pytest

from brime_common import BrainstormerClient, BrimeClient
from brime_common.testing import Plan


def submitted(sim, **plan):
    sim.plan(Plan(**plan))
    with BrimeClient() as client:
        return client.submit("Why is the sky blue?").job_id


def test_progress_goes_to_stderr_and_the_answer_to_stdout(cli, sim):
    sources = [{"title": "Optics\x1b[2J", "url": "https://example.org/optics"}]

    result = cli("watch", submitted(sim, answer="Scattering.\r\n\x1b]0;title\x07Mostly.", sources=sources))

    assert result.exit_code == 0
    assert "Round 1" in result.stderr
    assert result.stdout == (
        "Scattering.\n ]0;title Mostly.\n\nSources:\n[1] Optics [2J https://example.org/optics\n"
    )


def test_json_keeps_the_answer_as_it_came(cli, sim):
    result = cli("watch", submitted(sim, answer="空\x1b"), "--json")

    assert json.loads(result.stdout)["answer"] == "空\x1b"


def test_a_build_is_known_by_its_id(cli, sim):
    sim.plan(Plan(warning="Thin content"))
    with BrainstormerClient() as client:
        build_id = client.submit("https://youtube.com/@example").build_id
        result = cli("watch", build_id)
        slug = client.status(build_id).agent_slug

    assert result.exit_code == 0
    assert result.stdout.startswith(f"Agent: {slug}\nWarning: Thin content\nStarter questions:\n- ")


def test_a_timeout_fails_unless_a_partial_answer_will_do(cli, sim):
    job_id = submitted(sim, outcome="timeout", partial_answer="So far")

    refused, accepted = cli("watch", job_id), cli("watch", job_id, "--accept-partial")

    assert (refused.exit_code, refused.stdout) == (1, "")
    assert "with --accept-partial" in refused.stderr
    assert accepted.exit_code == 0
    assert accepted.stdout.startswith("Partial answer: the service ran out of time.\n\nSo far")


@pytest.mark.parametrize(
    ("job_id", "status", "message"), [("rsh_unknown", 1, "not_found"), ("..", 2, "ID: is not a job id")]
)
def test_a_wrong_id_is_explained(cli, job_id, status, message):
    result = cli("watch", job_id)

    assert result.exit_code == status
    assert message in result.stderr


def test_a_build_needs_its_own_key(cli, monkeypatch):
    monkeypatch.delenv("BRAINSTORMER_API_KEY")

    result = cli("watch", "bld_1")

    assert result.exit_code == 2
    assert "BRAINSTORMER_API_KEY is not set" in result.stderr
