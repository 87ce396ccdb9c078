import subprocess
import sys

PROGRAM = """
import sys
from airflow.sdk.listener import get_listener_manager

def loaded():
    return [name in sys.modules for name in ("brime_common.wire.requests_transport", "aiohttp")]

get_listener_manager().hook.on_starting(component=object())
in_a_task = loaded()
from airflow.jobs.job import Job
Job()
print(in_a_task, loaded())
"""


def test_the_scheduler_loads_the_client_and_other_peoples_tasks_do_not():
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert output.splitlines()[-1] == "[False, False] [True, False]"
