"""Tasks whose answers and errors hold text that PostgreSQL refuses. Each asks for its own id."""

from airflow.sdk import DAG

from brime_airflow.operators import BrainstormerBuildOperator, BrimeResearchOperator

with DAG("bad_text"):
    for end in ("answer", "error"):
        for mode, deferrable in (("blocking", False), ("deferred", True)):
            for depth in ("basic", "deep"):
                name = f"{end}_{mode}_{depth}"
                BrimeResearchOperator(task_id=name, query=name, depth=depth, deferrable=deferrable)
            name = f"{end}_{mode}_build"
            BrainstormerBuildOperator(task_id=name, url=f"https://youtube.com/@{name}", deferrable=deferrable)
