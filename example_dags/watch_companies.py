"""Watch the companies in one SQL table, load their typed values into another, and alert on each change."""

import os
from datetime import datetime

import sqlalchemy as sa

try:
    from airflow.sdk import Param, dag, task
except ImportError:  # Airflow 2
    from airflow.decorators import dag, task
    from airflow.models.param import Param

from brime_airflow.operators import BrimeResearchBatchOperator
from brime_airflow.storage import read_results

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


def connect(params: dict) -> sa.engine.Engine:
    # For a database with a password, use a connection: PostgresHook("warehouse").get_sqlalchemy_engine()
    return sa.create_engine(f"sqlite:///{os.path.expanduser(params['database'])}")  # noqa: PTH111


@dag(
    schedule="0 7 * * *",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    max_active_runs=1,
    params={
        "database": Param("~/companies.db", type="string"),
        # On more than one machine, use an object store: s3://aws_default@bucket/companies
        "result_path": Param("~/company-watch", type="string"),
    },
    tags=["brime"],
)
def brime_watch_companies():
    @task
    def read_companies(params=None) -> list[dict]:
        with connect(params).begin() as connection:
            tables.create_all(connection)
            return [dict(row) for row in connection.execute(companies.select()).mappings()]

    research = BrimeResearchBatchOperator(
        task_id="research",
        questions=read_companies(),
        template="Who runs {company}, how much has it raised, and when was its last round?",
        fields={"ceo": "text", "funding_usd": "number", "last_round": "date"},
        tolerance={"funding_usd": "5%"},
        result_path="{{ params.result_path }}",
        max_credits=500,
        deferrable=True,
        retries=2,  # a retry resumes the run
    )

    @task
    def load_facts(manifest: dict, params=None) -> None:
        with connect(params).begin() as connection:
            for row in read_results(manifest):
                # A value that is unknown today keeps the last known one.
                values = {"id": row.id} | {
                    name: value for name, value in row.fields.items() if value is not None
                }
                if not connection.execute(facts.update().where(facts.c.id == row.id).values(values)).rowcount:
                    connection.execute(facts.insert().values(values))

    @task
    def changes(manifest: dict) -> list[dict]:
        return [
            {
                "company": row.data["company"],
                **change.model_dump(),
                "sources": row.field_sources.get(change.name),
            }
            for row in read_results(manifest)
            for change in row.change.fields
        ]

    @task
    def alert(change: dict) -> str:
        # Send this with a notifier. For one message a day instead, send research.output["digest"].
        return "{company}: {name} went from {old} to {new}. Sources: {sources}".format(**change)

    load_facts(research.output)
    alert.expand(change=changes(research.output))


brime_watch_companies()
