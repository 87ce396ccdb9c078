"""One task for each question, a few at a time.

Create the pool first. Without `--include-deferred` it would not count the tasks that are waiting:

    airflow pools set brime 4 "Brime jobs in flight" --include-deferred
"""

from airflow.sdk import dag, task


@dag(tags=["brime"])
def brime_mapped_questions():
    @task
    def materials() -> list[str]:
        return ["lithium", "cobalt", "nickel"]

    @task.brime_research(depth="deep", deferrable=True, pool="brime")
    def outlook(material: str) -> str:
        return f"What is the supply outlook for {material}?"

    @task
    def total_credits(results) -> float:
        return sum(result["credits_used"] for result in results)

    total_credits(outlook.expand(material=materials()))


brime_mapped_questions()
