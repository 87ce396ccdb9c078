"""`brime-pipelines watch`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from brime_common.cli import output
from brime_common.cli.accounts import require_key
from brime_common.cli.exits import FAILED, INTERRUPTED, OK
from brime_common.cli.progress import display
from brime_common.cli.spelling import as_typed, command_line, keywords
from brime_common.display import one_line, without_controls
from brime_common.engine.service import Event
from brime_common.errors import JobError
from brime_common.services.brainstormer.client import BrainstormerClient
from brime_common.services.brainstormer.models import BuildResult
from brime_common.services.brime.client import BrimeClient
from brime_common.services.brime.results import ResearchResult


def watch_job(job_id: str, as_json: bool, options: Mapping[str, Any]) -> int:
    client_type = BrainstormerClient if job_id.strip().startswith("bld_") else BrimeClient
    require_key(client_type.calls_type.service)
    progress = display()

    def show(event: Event) -> None:
        progress.note(event.describe())
        if event.percent is not None:
            progress.bar("Progress", event.percent, 100, f"{event.percent:.0f}%")

    try:
        with client_type() as client, progress:
            progress.bar("Progress", 0, None, "")
            result = client.wait(job_id, on_event=show, **keywords(options))
    except JobError as error:
        output.note(f"Error: {as_typed(str(error))}")
        return FAILED
    except KeyboardInterrupt:
        output.note(f"Interrupted. The job goes on. To watch it again:\n  {command_line()}")
        return INTERRUPTED
    if as_json:
        output.result(json.dumps(result.model_dump(mode="json")))  # ASCII, so right in any encoding
    else:
        output.result("\n".join(_agent(result) if isinstance(result, BuildResult) else _answer(result)))
    return OK


def _answer(result: ResearchResult) -> Iterator[str]:
    if result.partial:
        yield "Partial answer: the service ran out of time.\n"
    yield without_controls(result.answer)
    if result.sources:
        yield "\nSources:"
    for number, source in enumerate(result.sources, 1):
        yield f"[{number}] {one_line(source.title)} {one_line(source.url, 8000)}"
    if not result.sources_complete:
        yield "\nThe list of sources is incomplete."


def _agent(result: BuildResult) -> Iterator[str]:
    yield f"Agent: {one_line(result.agent_slug)}"
    if result.warning:
        yield f"Warning: {one_line(result.warning)}"
    if result.starter_questions:
        yield "Starter questions:"
    yield from (f"- {one_line(question)}" for question in result.starter_questions)
