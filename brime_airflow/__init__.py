"""The Airflow provider. Import from `hooks`, `operators` and `sensors`."""

from importlib.util import find_spec

_airflow = find_spec("airflow")
if _airflow is None or _airflow.origin is None:  # no origin: a mere folder, such as ~/airflow
    raise ModuleNotFoundError(
        'brime_airflow needs Apache Airflow. Install it with: pip install "brime-pipelines[airflow]"',
        name="airflow",
    )
