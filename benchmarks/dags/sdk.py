"""The official SDK in a `@task`, with its defaults. It reads BRIME_API_KEY and BRIME_BASE_URL."""

from airflow.sdk import DAG, PokeReturnValue, task


@task
def ask(question):
    from brime import Brime

    with Brime() as brime:
        return brime.research(query=question).model_dump(mode="json")


@task(task_id="ask")
def ask_all(dag_run=None):
    from benchmarks.sdk_batch import answer_file

    answer_file(dag_run.conf["folder"], dag_run.conf["mode"])


@task.sensor(task_id="ask", poke_interval=5)
def wait(dag_run=None):
    from brime import Brime

    with Brime() as brime:
        status = brime.research_status(dag_run.conf["job_id"])
    return PokeReturnValue(status.status == "complete", status.model_dump(mode="json"))


with DAG("sdk_batch"):
    ask_all()

with DAG("sdk_sensor"):
    wait()

for jobs in (1, 32, 100):
    with DAG(f"sdk_mapped_{jobs}"):
        ask.expand(question=[f"Question {number}?" for number in range(jobs)])
