"""The company watch over five simulated days. Both orchestrators share one database and one result folder."""

import sqlite3
from contextlib import closing
from pathlib import Path

from brime_common.testing import Plan, Simulator
from demo.orchestrators import Airflow, DemoFailed, Prefect
from demo.output import heading

NAMES = ["Example Cells", "Sample Storage", "Placeholder Power", "Specimen Grid"]
FAILING_DAY = 2


def watch_companies(airflow: Airflow, prefect: Prefect, simulator: Simulator, work: Path) -> dict:
    """Returns the last day's manifest."""
    database, folder = work / "companies.db", str(work / "companies")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE companies (id TEXT PRIMARY KEY, company TEXT)")
        connection.executemany("INSERT INTO companies VALUES (?, ?)", enumerate(NAMES, 1))

    for day in range(5):
        simulator.configure(day=day, duration=0.5)
        in_airflow = day in (0, 4)
        heading(f"{'Airflow' if in_airflow else 'Prefect'}: {len(NAMES)} companies, day {day + 1} of 5")
        if day == FAILING_DAY:
            simulator.plan(Plan(outcome="timeout"), match=NAMES[0])
        try:
            if in_airflow:
                manifest = airflow.run("brime_watch_companies", database=str(database), result_path=folder)
            else:
                manifest = prefect.run(
                    "watch_companies", database=f"sqlite:///{database}", result_path=folder
                )
        except DemoFailed:
            if day != FAILING_DAY:
                raise
            print("This day's run failed, as planned. The next run reports whatever changed today.")
        else:
            print(f"\n{manifest['digest']}" if manifest["changed"] else "Nothing to alert on.")

    heading("The table company_facts")
    with closing(sqlite3.connect(database)) as connection:
        query = "SELECT company, ceo, funding_usd, last_round FROM companies JOIN company_facts USING (id)"
        for row in connection.execute(query):
            print("{:<20}{:<24}{:>18,.0f}  {}".format(*row))
    return manifest
