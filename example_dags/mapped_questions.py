"""One task for each question, a few at a time.

Create the pool first. Without `--include-deferred` it would not count the tasks that are waiting:

    airflow pools set brime 4 "Brime jobs in flight" --include-deferred
"""

try:
    from airflow.sdk import dag, task
except ImportError:  # Airflow 2
    from airflow.decorators import dag, task


@dag(schedule=None, tags=["brime"])
def brime_mapped_questions():
    @task
    def materials() -> list[str]:
        return ["lithium", "cobalt", "nickel"]

    @task.brime_research(deferrable=True, pool="brime")
    def outlook(material: str) -> str:
        return f"What is the supply outlook for {material}?"

    @task
    def total_credits(results) -> float:
        return sum(result["credits_used"] for result in results)

    total_credits(outlook.expand(material=materials()))


brime_mapped_questions()
