"""Runs one example flow: parameters on stdin, our log lines on stdout, the result in a file."""

import json
import logging
import sys
from importlib import import_module
from pathlib import Path

name, result_path = sys.argv[1:]
flow = getattr(import_module(f"example_flows.{name}"), name)

ours = logging.StreamHandler(sys.stdout)
ours.setFormatter(logging.Formatter("   %(message)s"))
ours.addFilter(lambda record: "brime_prefect" in Path(record.pathname).parts)
logging.getLogger("prefect.task_runs").addHandler(ours)

result = flow.with_options(retries=0)(**json.load(sys.stdin))
Path(result_path).write_text(result.model_dump_json(), encoding="utf-8")
