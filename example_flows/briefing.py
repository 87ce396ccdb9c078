"""Ask a list of questions within a budget, and alert only when an answer has changed."""

from prefect import flow, get_run_logger, task

from brime_common import Manifest
from brime_prefect import research_batch

QUESTIONS = [
    "What changed in EU battery regulation this year?",
    "Which carmakers have announced solid-state batteries?",
    "What is the price of lithium carbonate?",
]


@task
def alert(manifest: Manifest) -> None:
    # Send this through a notification block, such as SlackWebhook.load("team").notify(...).
    get_run_logger().warning("%s", manifest.digest)


@flow(retries=2, retry_delay_seconds=60)
def briefing(
    questions: list[str | dict[str, object]] | None = None,
    result_path: str = "briefings",
    max_credits: float | None = 500,
) -> Manifest:
    manifest = research_batch(
        QUESTIONS if questions is None else questions, result_path, max_credits=max_credits
    )
    if manifest.changed:
        alert(manifest)
    return manifest


if __name__ == "__main__":
    print(briefing().report_html)
