import pytest


@pytest.mark.parametrize("page", ["batch.md", "clients.md", "retries.md"])
def test_the_examples_run(run_examples, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)
