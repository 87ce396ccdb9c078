"""Build a chat agent from a channel, and choose what follows by the error's code."""

from airflow.sdk import Param, dag, task

from brime_airflow.operators import BrainstormerBuildOperator


@dag(params={"channel": Param("https://www.youtube.com/@example", type="string")}, tags=["brainstormer"])
def brainstormer_agent_build():
    build = BrainstormerBuildOperator(task_id="build", url="{{ params.channel }}", deferrable=True, retries=2)

    @task.branch(trigger_rule="all_done")
    def route(ti=None) -> str | None:
        if ti.xcom_pull(task_ids="build"):
            return "announce"
        error = ti.xcom_pull(task_ids="build", key="error") or {}
        if error.get("code") == "insufficient_credits":
            return "ask_for_top_up"
        if error.get("code") == "private_or_empty":
            return None  # nothing to build from: skip the rest
        # A run takes its state from its last tasks, so any other failure must be passed on.
        raise RuntimeError(f"The build failed: {error.get('code', 'see its log')}")

    @task
    def announce(ti=None) -> None:
        # Not an argument: that would tie this task to `build`, whose failure would then fail it too.
        agent = ti.xcom_pull(task_ids="build")
        print(f"{agent['agent_slug']} is live. Ask it: {agent['starter_questions']}")

    @task
    def ask_for_top_up(ti=None) -> None:
        print(ti.xcom_pull(task_ids="build", key="error")["remedy"])

    build >> route() >> [announce(), ask_for_top_up()]


brainstormer_agent_build()
