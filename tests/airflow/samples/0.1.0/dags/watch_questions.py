"""Ask a list of questions every morning within a budget, and alert only when an answer has changed."""

import os
from datetime import datetime

from airflow.sdk import Param, dag, task

from brime_airflow.operators import BrimeResearchBatchOperator

QUESTIONS = [
    "What is the price of battery-grade lithium carbonate?",
    "Which solid-state batteries are in production?",
    "What changed in EU battery regulation this week?",
]


@dag(
    schedule="0 6 * * *",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    max_active_runs=1,
    params={
        "questions": Param(QUESTIONS, type=["array", "string"], description="A list, or the path of a file"),
        # On more than one machine, use an object store: s3://aws_default@bucket/research
        "result_path": Param(os.environ.get("BRIME_RESULT_PATH", "~/brime-results"), type="string"),
        "max_credits": Param(100, type=["number", "null"]),
    },
    render_template_as_native_obj=True,  # so that `questions` arrives as a list
    tags=["brime"],
)
def brime_watch_questions():
    research = BrimeResearchBatchOperator(
        task_id="research",
        questions="{{ params.questions }}",
        result_path="{{ params.result_path }}",
        max_credits="{{ params.max_credits }}",
        depth="deep",
        deferrable=True,
        retries=2,  # a retry resumes the run
    )

    @task.short_circuit
    def anything_changed(manifest: dict) -> bool:
        return manifest["changed"] > 0

    @task
    def alert(manifest: dict) -> None:
        print(f"{manifest['changed']} of {manifest['questions']} answers changed: {manifest['report_html']}")

    anything_changed(research.output) >> alert(research.output)


brime_watch_questions()
