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

        @task.branch(trigger_rule="all_done")
        def route(ti=None) -> str | list[str]:
            if of_this_channel(ti, "return_value"):
                return "channel.announce"
            code = of_this_channel(ti, "error").get("code", "see its log")
            if code == "insufficient_credits":
                return "channel.ask_for_top_up"
            if code == "private_or_empty":
                return []  # nothing to build from: skip the rest
            # A run takes its state from its last tasks, so any other failure must be passed on.
            raise RuntimeError(f"The build failed: {code}")

        @task
        def announce(ti=None) -> None:
            # Not an argument: that would tie this task to `build`, whose failure would then fail it too.
            agent = of_this_channel(ti, "return_value")
            print(f"{agent['agent_slug']} is live for {agent['url']}. Ask it: {agent['starter_questions']}")

        @task
        def ask_for_top_up(ti=None) -> None:
            error = of_this_channel(ti, "error")
            print(f"{error['url']}: {error['remedy']}")

        build >> route() >> [announce(), ask_for_top_up()]

    channel.expand(url=channels())


brainstormer_agent_build()
