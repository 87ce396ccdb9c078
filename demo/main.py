"""`make demo`: the examples in real Airflow and real Prefect, each in a home inside the checkout."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from brime_common import BrimeClient, InvalidInput, JobError, read_questions
from brime_common.services.brime.research import RESEARCH
from brime_common.services.brime.service import RESEARCH_PRICE
from brime_common.testing import BRIME_KEY, Simulator
from demo.companies import watch_companies
from demo.orchestrators import ROOT, Airflow, DemoFailed, Prefect
from demo.output import heading, show_answer, show_manifest

QUESTION = "What changed in EU battery regulation this week?"


def main() -> None:
    live = os.environ.get("LIVE") == "1"
    question = os.environ.get("QUESTION") or QUESTION
    RESEARCH.request({"query": question})
    own_list = os.environ.get("QUESTIONS")
    questions = read_questions(own_list or ROOT / "demo" / "questions.txt")
    work = ROOT / ".work" / "demo" / time.strftime("%Y-%m-%dT%H-%M-%S")
    batch = {
        "questions": questions,
        "result_path": str(work / "research"),
        "max_credits": RESEARCH_PRICE * len(questions),
    }

    with ExitStack() as stack:
        if live:
            with BrimeClient() as brime:
                brime.check()
            url, key = brime.base_url, os.environ["BRIME_API_KEY"]
            credits = RESEARCH_PRICE * (2 + (len(questions) if own_list else 0))
            print(f"Using {url}. At the list price this costs {credits:g} credits.")
        else:
            simulator = stack.enter_context(Simulator(duration=4, job_ids=False, essays=True))
            url, key = simulator.url, BRIME_KEY
            os.environ.pop("BRIME_LEDGER", None)  # simulated charges must not count against real limits
            print("Using the simulator: the answers are made up and cost nothing.")

        print("Starting Airflow and Prefect on 127.0.0.1 (about half a minute)…", flush=True)
        with ThreadPoolExecutor() as threads:
            airflow, prefect = threads.map(
                stack.enter_context,
                [Airflow(work / "airflow", url, key), Prefect(work / "prefect", url, key)],
            )

        heading(f"Airflow: {question}")
        show_answer(airflow.run("brime_daily_research", question=question))
        heading(f"Prefect: {question}")
        show_answer(prefect.run("ask", question=question))

        if live and not own_list:
            return
        if not live:
            simulator.configure(duration=min(2, 20 / len(questions)))
        heading(f"Airflow: {len(questions)} questions" + ("" if live else ", on one day"))
        manifest = show_manifest(airflow.run("brime_watch_questions", **batch))
        if not live:  # for real, a second run within minutes would only double the bill
            simulator.configure(day=1)
            heading("Prefect: the same questions, a day later")
            manifest = show_manifest(prefect.run("briefing", **batch))
        print(f"The report: {manifest['report_html']}")
        if not live and not own_list:
            print(f"\nThe report: {watch_companies(airflow, prefect, simulator, work)['report_html']}")


if __name__ == "__main__":
    try:
        main()
    except (InvalidInput, JobError, DemoFailed) as error:
        sys.exit(f"The demo stopped. {error}")
    except KeyboardInterrupt:
        sys.exit(130)
