"""The commands and their options. The rest loads only when a command runs, so `--help` answers at once.

Values go to the core as they were typed: it has the rules and the defaults.
"""

import sys
from collections.abc import Callable
from typing import Any

import click

from brime_common.cli import output
from brime_common.cli.exits import exiting

Command = Callable[..., None]


def _options(*options: tuple[str, str | None, str]) -> Callable[[Command], Command]:
    """Each is a name, its value's name (None for a flag; with dots if it can be repeated) and its help."""

    def decorate(command: Command) -> Command:
        for name, value, text in reversed(options):
            kind: dict[str, Any] = {"default": None} if value else {"default": None, "is_flag": True}
            if value and value.endswith("..."):
                kind = {"multiple": True}
            command = click.option(*name.split(), metavar=value, help=text, **kind)(command)
        return command

    return decorate


_EXTRACTOR = ("--extractor", "MODULE:FUNCTION", "Your own function from a result to the fields' values.")
_batch_options = _options(
    ("--run", "NAME", "The run's name; the same name again resumes it. Default: the current time."),
    ("--concurrency", "N", "Most jobs in flight at once. Default: from 8 to 64, as the service allows."),
    ("--max-credits", "N", "A hard cap on what the run spends."),
    ("--reuse-for", "TIME", "Take an earlier run's answer, at no cost, if it is no older than this."),
    ("--retry-failed", None, "Ask the run's permanently failed questions again."),
    ("--allow-failures", "N|true", "Succeed with up to N questions unanswered, or with any number."),
    ("--template", "TEXT", "Make a question of each row, as in 'Who runs {company}?'."),
    ("--column", "NAME", "The column that holds the questions."),
    (
        "--fields --field",
        "NAME=TYPE,...",
        "Values to ask for: text, number, integer, date, boolean or a|b|c.",
    ),
    ("--tolerance", "NAME=MOVE,...", "How far a number may move and be no change, as in funding=5%."),
    _EXTRACTOR,
    ("--dry-run", None, "Show the questions, the plan and the cost. Sends and writes nothing."),
)
_research_options = _options(
    ("--depth", "basic|deep", "How thoroughly to research."),
    ("--max-rounds", "N", "Most rounds of searching."),
    ("--topic", "general|news|finance", "What kind of sources to search."),
    ("--max-results", "N", "Most results of each search."),
    ("--time-range", "day|week|month|year", "How recent sources must be."),
    ("--fast/--no-fast", None, "Brime's `fast` option."),
    ("--scrape/--no-scrape", None, "Brime's `scrape` option."),
    ("--query-gen/--no-query-gen", None, "Brime's `query_gen` option."),
    ("--max-attempts", "N", "Most paid attempts for one question."),
)
_waiting_options = _options(
    ("--follow", "auto|poll|stream", "How to follow a job."),
    ("--poll-interval", "TIME", "The first pause between polls."),
    ("--max-poll-interval", "TIME", "The longest pause between polls."),
    ("--wait-timeout", "TIME", "How long to wait for one job."),
    ("--accept-partial", None, "Take what research has found if the service runs out of time."),
)
_TIME_HELP = "TIME is seconds, or a number with a unit: 90s, 15m, 12h, 7d."


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="brime-pipelines", prog_name="brime-pipelines")
def main() -> None:
    """Scheduled research with Brime: questions in, a report of what changed out.

    Keys come from the environment: BRIME_API_KEY, and BRAINSTORMER_API_KEY for builds.
    """
    output.tolerate_any_encoding()


@main.command(epilog=_TIME_HELP)
@click.argument("file")
@click.option("--out", metavar="DIR", required=True, help="The folder or object-store URL for all runs.")
@_batch_options
@_research_options
@_waiting_options
def run(file: str, out: str, dry_run: bool | None, **options: Any) -> None:
    """Answer the questions in FILE, and report what changed.

    FILE is text with one question a line, or JSON, JSON Lines or CSV/TSV with a `question` column. The
    results go to DIR/NAME/. The key comes from BRIME_API_KEY.

    Exit status: 0 all answered, 1 some not, 2 refused before sending, 130 interrupted.
    """
    with exiting():
        from brime_common.cli.run import preview, run_batch

        sys.exit((preview if dry_run else run_batch)(file, out, options))


@main.command()
@click.argument("folder", metavar="DIR")
@click.option("--run", metavar="NAME", help="Default: the latest run that has ended.")
@_options(_EXTRACTOR)
def report(folder: str, **options: Any) -> None:
    """Read a run's saved answers again, and write its results and report.

    It costs nothing and needs no key. DIR is the folder that `run` had as --out.
    """
    with exiting():
        from brime_common.cli.run import read_again

        sys.exit(read_again(folder, options))


@main.command(epilog=_TIME_HELP)
@click.argument("job_id", metavar="ID")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@_waiting_options
def watch(job_id: str, as_json: bool, **options: Any) -> None:
    """Follow a research job, or a build (bld_...), to its end.

    Progress goes to stderr and the result to stdout. Watching costs nothing.
    """
    with exiting():
        from brime_common.cli.watch import watch_job

        sys.exit(watch_job(job_id, as_json, options))


@main.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=0, help="Default: any free port.")
@click.option("--day", type=click.IntRange(0, 9999), metavar="N", help="Answers differ from day to day.")
@click.option("--duration", type=click.FloatRange(0, 86400), metavar="SECONDS", help="How long a job takes.")
@click.option("--inline", is_flag=True, help="Answer all research inline, with no job ids.")
@click.option("--max-running", type=click.IntRange(1), metavar="N", help="Answer 429 above N open jobs.")
@click.option("--essays", is_flag=True, help="Answer in essays that are reworded each day.")
@click.option("--ignore-fields", is_flag=True, help="Ignore requests for fields.")
def simulate(port: int, inline: bool, **settings: Any) -> None:
    """Stand in for both services on 127.0.0.1, until Ctrl-C."""
    with exiting():
        from brime_common.cli.simulate import serve_simulator

        serve_simulator(port, {**settings, "job_ids": not inline})
