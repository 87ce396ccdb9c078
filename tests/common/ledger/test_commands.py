import json

from click.testing import CliRunner

from brime_common import BrimeClient
from brime_common.cli import main


def command(*words, status=0):
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def cells(table):
    return [line.split()[:4] for line in table.splitlines()[1:]]


def test_limits_are_set_shown_and_removed(ledger, simulated_services):
    command("budget", "--monthly", "2000", "--daily", "200")
    with BrimeClient() as brime:
        brime.search("Why?")
    assert cells(command("budget")) == [
        ["monthly", "2,000", "0.5", "1,999.5"],
        ["daily", "200", "0.5", "199.5"],
    ]
    assert [row[1] for row in cells(command("budget", "--daily", "none"))] == ["2,000", "none"]
    assert "--monthly" in command("budget", "--monthly", "-1", status=2)


def test_spend_says_how_much_and_on_what(ledger, simulated_services):
    for pipeline, task in [("digest", "ask"), ("watch", "ask"), ("watch", "check")]:
        with BrimeClient(pipeline=pipeline, task=task) as brime:
            brime.research("Why?")
    assert cells(command("spend"))[:2] == [["watch", "2", "10"], ["digest", "1", "5"]]
    for by, rows in {"pipeline": 2, "task": 3, "day": 1, "tariff": 1}.items():
        shown = json.loads(command("spend", "--by", by, "--json"))
        assert (shown["total"], len(shown["rows"])) == (15, rows)
    assert cells(command("spend", "--month", "2020-01")) == [["Total,", "2020-01", "0", "0"]]


def test_a_missing_ledger_is_named_and_not_created(tmp_path, monkeypatch):
    monkeypatch.delenv("BRIME_LEDGER", raising=False)
    assert "BRIME_LEDGER" in command("spend", status=2)
    assert "no ledger at" in command("spend", "--ledger", str(tmp_path / "typo.db"), status=2)
    assert "cannot be used" in command("budget", "--daily", "1", "--ledger", str(tmp_path / "a/b"), status=1)
    assert list(tmp_path.iterdir()) == []
