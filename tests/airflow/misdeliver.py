"""`misdeliver.py RUN EVENT` wakes a run's deferred task with that event, as a triggerer would."""

import json
import sys

from airflow.models import TaskInstance, Trigger
from airflow.triggers.base import TriggerEvent
from airflow.utils.session import create_session
from sqlalchemy import select

run_id, event = sys.argv[1:]
with create_session() as session:
    trigger_id = session.scalars(select(TaskInstance.trigger_id).where(TaskInstance.run_id == run_id)).one()
Trigger.submit_event(trigger_id, TriggerEvent(json.loads(event)))
