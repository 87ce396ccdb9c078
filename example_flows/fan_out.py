"""Many questions at once, under a limit that every flow on the server shares.

Create the limit first: `prefect global-concurrency-limit create brime --limit 5`.
"""

from prefect import flow, task
from prefect.concurrency.sync import concurrency

from brime_prefect import research


@task(task_run_name="{company}")
def profile(company: str) -> str:
    with concurrency("brime", strict=True):
        return research(f"What did {company} announce this month?").answer


@flow(retries=1)
def company_profiles(companies: list[str]) -> dict[str, str]:
    return dict(zip(companies, profile.map(companies).result(), strict=True))


if __name__ == "__main__":
    for company, answer in company_profiles(["CATL", "LG Energy Solution", "Panasonic"]).items():
        print(f"# {company}\n\n{answer}\n")
