"""Build a chat agent from each of several channels, and choose what follows by each error's code."""

try:
    from airflow.sdk import Param, dag, task, task_group
except ImportError:  # Airflow 2
    from airflow.decorators import dag, task, task_group
    from airflow.models.param import Param

from brime_airflow.operators import BrainstormerBuildOperator


def of_this_channel(ti, key: str) -> dict:
    """Without `map_indexes`, a pull would return the values of every channel."""
    return ti.xcom_pull(task_ids="channel.build", key=key, map_indexes=ti.map_index) or {}


@dag(
    schedule=None,
    params={"channels": Param(["https://www.youtube.com/@example"], type="array")},
    tags=["brainstormer"],
)
def brainstormer_agent_build():
    @task
    def channels(params=None) -> list[str]:
        return params["channels"]

    @task_group
    def channel(url: str):
        build = BrainstormerBuildOperator(task_id="build", url=url, deferrable=True, retries=2)

        # Each decides for itself: in a mapped group, a branch skips nothing on Airflow 3.2 or 3.3.
        @task.run_if(lambda context: bool(of_this_channel(context["ti"], "return_value")))
        @task(trigger_rule="all_done")
        def announce(ti=None) -> None:
            agent = of_this_channel(ti, "return_value")
            print(f"{agent['agent_slug']} is live for {agent['url']}. Ask it: {agent['starter_questions']}")

        @task.skip_if(lambda context: bool(of_this_channel(context["ti"], "return_value")))
        @task(trigger_rule="all_done")
        def handle_failure(ti=None) -> str:
            error = of_this_channel(ti, "error")
            if error.get("code") == "insufficient_credits":
                return f"Ask for a top-up, and then build {error['url']} again."
            if error.get("code") == "private_or_empty":
                return f"There is nothing to build from at {error['url']}."
            # A run takes its state from its last tasks, so any other failure must be passed on.
            raise RuntimeError(f"The build failed: {error.get('code', 'see its log')}")

        build >> [announce(), handle_failure()]

    channel.expand(url=channels())


brainstormer_agent_build()
