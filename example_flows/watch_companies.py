"""Watch the companies in one SQL table, load their typed values into another, and alert on each change."""

import sqlalchemy as sa
from prefect import flow, get_run_logger, task
from prefect.cache_policies import RUN_ID, TASK_SOURCE

from brime_common import Manifest, read_results
from brime_prefect import research_batch

FIELDS = {"ceo": "text", "funding_usd": "number", "last_round": "date"}

tables = sa.MetaData()
companies = sa.Table(
    "companies", tables, sa.Column("id", sa.Text, primary_key=True), sa.Column("company", sa.Text)
)
facts = sa.Table(
    "company_facts",
    tables,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("ceo", sa.Text),
    sa.Column("funding_usd", sa.Float),
    sa.Column("last_round", sa.Date),
)


def connect(url: str) -> sa.engine.Engine:
    return sa.create_engine(url, poolclass=sa.pool.NullPool)


@task
def read_companies(database: str) -> list[dict[str, str]]:
    with connect(database).begin() as connection:
        tables.create_all(connection)
        return [dict(row) for row in connection.execute(companies.select()).mappings()]


# Cached for the flow run, so that a retry after a later failure does not alert again.
@task(cache_policy=TASK_SOURCE + RUN_ID, persist_result=True)
def alert(digest: str) -> None:
    # Send this through a notification block, such as SlackWebhook.load("team").notify(digest).
    get_run_logger().warning("%s", digest)


@task
def load_facts(database: str, manifest: Manifest) -> None:
    with connect(database).begin() as connection:
        for row in read_results(manifest):
            # A value that is unknown today keeps the last known one.
            values = {name: value for name, value in (row.fields or {}).items() if value is not None}
            if not connection.execute(
                facts.update().where(facts.c.id == row.id), {"id": row.id, **values}
            ).rowcount:
                connection.execute(facts.insert(), {"id": row.id, **values})


@flow(retries=2, retry_delay_seconds=60)
def watch_companies(database: str = "sqlite:///companies.db", result_path: str = "company-watch") -> Manifest:
    manifest = research_batch(
        read_companies(database),
        result_path,
        template="Who runs {company}, how much has it raised, and when was its last round?",
        fields=FIELDS,
        tolerance={"funding_usd": "5%"},
        max_credits=500,
    )
    if manifest.changed:
        alert(manifest.digest)
    load_facts(database, manifest)
    return manifest


if __name__ == "__main__":
    watch_companies.serve(name="daily", cron="0 7 * * *")
