"""What each kind of result looks like in the UI.

The UI renders images, HTML and mermaid diagrams, and answers come from the open web, so all text is escaped.
"""

import re
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from prefect.client.schemas.actions import ArtifactCreate
from prefect.utilities.context import get_task_and_flow_run_ids

from brime_common import BuildResult, ExtractResult, Manifest, ResearchResult, SearchResult, Source
from brime_common.adapter import fingerprint, one_line
from brime_common.adapter import markdown as escaping

from .api import prefect_client

# Beyond these the page is slow to draw. The task's result is always whole.
LONGEST_ANSWER = 100_000
LONGEST_LIST = 200


def create_artifact(kind: str, data: Any, description: str, key: str | None, of_task: bool = True) -> UUID:
    """Blocks. Prefect's own helpers would open a client for each call in an async flow."""
    task_run_id, flow_run_id = get_task_and_flow_run_ids()
    artifact = ArtifactCreate(
        type=kind,
        data=data,
        key=key,
        description=_literal(description, 200),  # the UI renders this as markdown too
        task_run_id=task_run_id if of_task else None,
        flow_run_id=flow_run_id,
    )
    return prefect_client().create_artifact(artifact).id


def publish(topic: str, subject: str, result: object) -> None:
    """Blocks. The key is the same each time, so the UI lists the history of an answer."""
    if markdown := _markdown(subject, result):
        words = "-".join(re.findall("[a-z0-9]+", f"{topic} {subject}".lower()))[:60].rstrip("-")
        create_artifact("markdown", markdown, subject, key=f"{words}-{fingerprint(subject)[:6]}")


def _markdown(subject: str, result: object) -> str | None:
    match result:
        case ResearchResult():
            subject, parts = result.query or subject, _research(result)
        case SearchResult():
            parts = [_answer(result.answer or ""), _sources("Results", result.results), _cost(result)]
        case ExtractResult():
            parts = _extract(result)
        case BuildResult():
            parts = _build(result)
        case Manifest():
            parts = _batch(result)
        case _:
            return None
    return "\n\n".join(filter(None, [f"# {_literal(subject)}", *parts]))


def _research(result: ResearchResult) -> list[str]:
    return [
        "**This answer is partial: the service ran out of time.**" if result.partial else "",
        _values(result),
        _answer(result.answer),
        _sources("Sources", result.sources),
        "" if result.sources_complete else "*The full list of sources could not be fetched.*",
        _cost(result, result.job_id),
    ]


def _values(result: ResearchResult) -> str:
    rows = ["| Field | Value | Sources |", "| --- | --- | --- |"]
    for name, value in result.fields.items():
        problem = result.field_problems.get(name, "unknown")
        shown = f"*{_literal(problem)}*" if value is None else _literal(str(value))
        links = ", ".join(_link("", url) for url in result.field_sources.get(name, []))
        rows.append(f"| {_literal(name)} | {shown} | {links} |")
    return "\n".join(rows) if result.fields else ""


def _extract(result: ExtractResult) -> list[str]:
    read = [f"{_link('', page.url)}: {len(page.markdown):,} characters" for page in result.results]
    failed = [
        f"{_link('', page.url)}: {_literal(page.error.message or page.error.code)}" for page in result.failed
    ]
    return [_section("Read", read), _section("Failed", failed), _cost(result)]


def _build(result: BuildResult) -> list[str]:
    return [
        f"The agent **{_literal(result.agent_slug)}** is ready.",
        f"**Warning:** {_literal(result.warning)}" if result.warning else "",
        _section("Starter questions", [_literal(question) for question in result.starter_questions]),
        f"---\n\nBuild {_literal(result.build_id)}",
    ]


def _batch(manifest: Manifest) -> list[str]:
    budget = "" if manifest.max_credits is None else f" of {manifest.max_credits:g}"
    figures = {
        "Changed": manifest.changes.facts,
        "May have changed": manifest.changes.unsure,
        "The same in other words": manifest.changes.text,
        "New": manifest.changes.new,
        "Identical": manifest.changes.identical,
        "Reused at no cost": manifest.reused,
        "Failed": manifest.failed,
        "Not sent": manifest.not_sent,
    }
    return [
        manifest.digest,  # the core has escaped it
        f"{manifest.answered:,} of {manifest.questions:,} questions answered, "
        f"for {manifest.credits_used:g}{budget} credits.",
        "| Outcome | Questions |\n| --- | ---: |\n"
        + "\n".join(f"| {name} | {count:,} |" for name, count in figures.items()),
        f"Report: {_literal(manifest.report_html, 2000)}",
        f"Results: {_literal(manifest.results, 2000)}",
        f"Table: {_literal(manifest.results_csv, 2000)}",
    ]


def _answer(text: str) -> str:
    cut = len(text) > LONGEST_ANSWER
    return escaping.prose(text[:LONGEST_ANSWER]) + (
        "\n\n*Cut here. The task's result has all of it.*" if cut else ""
    )


def _sources(title: str, sources: Sequence[Source]) -> str:
    """An answer cites them by number, so even one with nothing to show keeps its line."""
    return _section(title, [_link(source.title, source.url) or "*No address*" for source in sources])


def _section(title: str, items: Sequence[str]) -> str:
    lines = [f"{number}. {item}" for number, item in enumerate(items[:LONGEST_LIST], 1)]
    if len(items) > LONGEST_LIST:
        lines.append(f"\n*And {len(items) - LONGEST_LIST:,} more.*")
    return "\n".join([f"## {title}\n", *lines]) if lines else ""


def _cost(result: ResearchResult | SearchResult | ExtractResult, job_id: str | None = None) -> str:
    estimate = " at the list price" if result.credits_estimated else ""
    cost = "Reused at no cost" if result.reused else f"{result.credits_used:g} credits{estimate}"
    return f"---\n\n{cost}" + (f" · job {_literal(job_id)}" if job_id else "")


def _link(title: str, url: str) -> str:
    if escaping.is_web_url(url):
        return escaping.link(one_line(title or url), url)
    return _literal(f"{title} {url}")


def _literal(text: str, limit: int = 500) -> str:
    return escaping.literal(one_line(text, limit))
