"""Research every weekday morning, as a served deployment. It needs a saved block named "default"."""

from prefect import flow

from brime_prefect import BrimeCredentials, research


@flow(retries=2, retry_delay_seconds=60)
def market_watch(question: str = "What moved lithium prices yesterday?") -> str:
    credentials = BrimeCredentials.load("default")
    result = research(question, credentials=credentials, topic="finance", time_range="day")
    return result.answer


if __name__ == "__main__":
    market_watch.serve(name="weekdays", cron="0 7 * * 1-5")
