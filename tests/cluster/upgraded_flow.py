"""One task of each kind, as the first release's docs show them. Given a run's id, it continues that run."""

import json
import sys
from pathlib import Path

from prefect import flow, get_client
from prefect.flow_engine import run_flow
from prefect.runtime import flow_run

from brime_prefect import build_agent, research, research_batch


@flow
def upgraded():
    Path("run_id").write_text(flow_run.id)
    questions = ["finished in a batch", "inline in a batch", {"question": "deep in a batch", "depth": "deep"}]
    results = {"finished": research("finished")}
    futures = {
        "inline": research.submit("inline"),
        "deep": research.submit("deep", depth="deep"),
        "build": build_agent.submit("https://youtube.com/@build"),
        "batch": research_batch.submit(questions, "results"),
    }
    results |= {name: future.result() for name, future in futures.items()}
    Path("results.json").write_text(json.dumps({k: v.model_dump(mode="json") for k, v in results.items()}))


if __name__ == "__main__":
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(sys.argv[1]) if sys.argv[1:] else None
    run_flow(upgraded, flow_run=run)
