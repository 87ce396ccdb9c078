"""One question, with live progress. Run it: `python example_flows/ask.py "your question"`."""

import sys

from prefect import flow

from brime_common import ResearchResult
from brime_prefect import research


@flow(retries=2)
def ask(question: str = "What changed in EU battery regulation this year?") -> ResearchResult:
    # The key comes from BRIME_API_KEY. If this flow is retried, the answer is not bought again.
    return research(question)


if __name__ == "__main__":
    result = ask(*sys.argv[1:2])
    print(result.answer)
    for number, source in enumerate(result.sources, 1):
        print(f"[{number}] {source.url}")
