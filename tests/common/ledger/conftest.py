import uuid

import pytest
from sqlalchemy import create_engine, text

from brime_common import Ledger
from brime_common.ledger.database import database_url
from harness.postgres import postgres


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "ledger":
            item.add_marker(pytest.mark.xdist_group("ledger"))  # so that they share one server


@pytest.fixture(scope="session")
def postgres_url(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres") / "log") as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Of a ledger that does not exist yet."""
    if request.param == "sqlite":
        return str(tmp_path / "ledger.db")
    server, schema = request.getfixturevalue("postgres_url"), f"s{uuid.uuid4().hex}"
    engine = create_engine(database_url(server))
    with engine.begin() as connection:
        connection.execute(text(f"CREATE SCHEMA {schema}"))
    engine.dispose()
    return f"{server}?options=-csearch_path={schema}"


@pytest.fixture
def ledger(location, simulated_services, monkeypatch):
    """The ledger of every client that the test makes from now on."""
    monkeypatch.setenv("BRIME_LEDGER", location)
    return Ledger(location)
