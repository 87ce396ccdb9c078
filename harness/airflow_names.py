"""What a DAG's author imports, from wherever the installed Airflow has it."""

import airflow

VERSION = tuple(int(part) for part in airflow.__version__.split(".")[:2])

if VERSION >= (3, 0):
    from airflow.sdk import DAG, Asset, Connection, ObjectStoragePath, Param, Variable, task, task_group
else:
    from airflow import DAG
    from airflow.datasets import Dataset as Asset
    from airflow.decorators import task, task_group
    from airflow.io.path import ObjectStoragePath
    from airflow.models import Connection, Param, Variable

__all__ = [
    "DAG",
    "VERSION",
    "Asset",
    "Connection",
    "ObjectStoragePath",
    "Param",
    "Variable",
    "task",
    "task_group",
]
