from airflow.sdk import DAG, task

from brime_airflow.hooks import BrimeHook

with DAG("with_a_hook"):

    @task
    def top_hit():
        with BrimeHook(brime_conn_id="brime_default").get_conn() as brime:
            return brime.search("sodium-ion cells").results[0].url

    top_hit()
