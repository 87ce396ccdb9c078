from airflow.sdk import DAG, task

with DAG("decorated"):

    @task.brime_research(deferrable=True)
    def news(company):
        return {"query": f"What is new at {company}?", "topic": "news", "time_range": "week"}

    news.expand(company=["CATL", "BYD"])
