"""Flows on Dask. As a program, it takes a flow, an address, and JSON files for arguments and result."""

import json
import os
import sys
import time
from pathlib import Path

from prefect import flow
from prefect_dask import DaskTaskRunner

import brime_prefect as tasks
from brime_common import JobError
from brime_common.testing import BRAINSTORMER_KEY, BRIME_KEY


@flow
def campaign(groups: list, urls: dict, ledger: str, folder: str):
    submitted = {group["name"]: [] for group in groups}
    # In turns, so that every kind of job is in flight at any time.
    for position in range(max(len(group["subjects"]) for group in groups)):
        for group in groups:
            if position < (1 if group["kind"] == "batch" else len(group["subjects"])):
                url = urls[group["service"]]
                submitted[group["name"]].append(_submit(group, position, url, ledger, folder))
    return {name: [_outcome(future) for future in futures] for name, futures in submitted.items()}


@flow
def failures(url: str):
    brime = tasks.BrimeCredentials(api_key=BRIME_KEY, base_url=url)
    brainstormer = tasks.BrainstormerCredentials(api_key=BRAINSTORMER_KEY, base_url=url)
    futures = [
        tasks.research.submit("retryable", depth="deep", max_attempts=1, credentials=brime),
        tasks.aresearch.submit("too slow", depth="deep", max_attempts=1, credentials=brime),
        tasks.build_agent.submit("https://youtube.com/@private_or_empty", credentials=brainstormer),
    ]
    return [_outcome(future) for future in futures]


def _submit(group, position, url, ledger, folder):
    def note_try(task, task_run, state):
        # Dask starts a lost task over as a new object, with the same id and count.
        this_try = f"{os.getpid()} {id(task_run)} {task_run.run_count}"
        with Path(folder, "tries.jsonl").open("a") as file:
            file.write(json.dumps([group["name"], position, this_try, time.time()]) + "\n")

    def task(name):
        chosen = getattr(tasks, name if group["blocking"] else f"a{name}").with_options(retries=8)
        chosen.on_running_hooks = [note_try]
        return chosen

    kind, subjects, options = group["kind"], group["subjects"], group["options"]
    if kind == "build":
        account = tasks.BrainstormerCredentials(api_key=BRAINSTORMER_KEY, base_url=url)
        return task("build_agent").submit(subjects[position], credentials=account, **options)
    options = options | {
        "credentials": tasks.BrimeCredentials(api_key=BRIME_KEY, base_url=url, ledger=ledger)
    }
    if kind == "batch":
        return task("research_batch").submit(subjects, f"{folder}/results/{group['name']}", **options)
    return task("research").submit(subjects[position], **options)


def _outcome(future):
    try:
        return {
            "result": future.result().model_dump(mode="json"),
            "ended": future.state.timestamp.timestamp(),
        }
    except JobError as error:
        return {"error": error.to_dict()}
    except Exception as error:  # for the audit to report, with all else that went wrong
        return {"error": {"code": repr(error)}}


if __name__ == "__main__":
    name, address, arguments, result = sys.argv[1:]
    on_dask = globals()[name].with_options(task_runner=DaskTaskRunner(address=address))
    Path(result).write_text(json.dumps(on_dask(**json.loads(Path(arguments).read_text()))))
