"""Holds nothing: import `brime_common`, `brime_airflow` or `brime_prefect`.

Airflow looks for example DAGs in a module named after each provider's distribution, and without one it logs
a traceback in every process that reads DAGs.
"""
