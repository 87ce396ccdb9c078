"""Made-up answers, sources and pages that depend only on the question and the simulated day."""

from datetime import date, timedelta
from random import Random

from ..facts import number, truth
from ..script import Settings
from . import field_answers
from .essays import essay
from .wire import Json, simulated, utf8

ESSAY_SOURCES = 8  # half of them last, and half are new each day
CHANGES = ("nothing", "wording", "figures", "sources", "tracking")
PUBLISHERS = (
    ("Example Journal", "journal.example.com"),
    ("Example Statistics Office", "statistics.example.org"),
    ("Example Newswire", "newswire.example.net"),
    ("Example Institute", "institute.example.org"),
    ("Example Review", "review.example.com"),
)
WORDINGS = (
    ("The sources broadly agree", "Analysts expect the trend to continue"),
    ("Most reports point the same way", "Observers think that the trend will hold"),
    ("The published evidence is consistent", "Commentators see no sign of a reversal"),
)


def research(query: str, settings: Settings) -> tuple[str, str, list[Json]]:
    """An answer's prose, the fields that end it, and its sources."""
    question, fields = field_answers.split_request(query)
    day = settings["day"]
    dice = Random(number(question, f"day {day}"))
    facts = truth(question, day, fields)
    if settings["essays"]:
        seed, half = number(question, "sources"), ESSAY_SOURCES // 2
        articles = [*range(half), *range(half * (day % 1000 + 1), half * (day % 1000 + 2))]
        dice.shuffle(articles)
        found = [_source(seed, rank, article) for rank, article in enumerate(articles)]
        text = simulated(essay(question, facts.finding, day, len(found), dice))
    else:
        text, found = answer(question, day), sources(question, day)
    ending = ""
    if fields and not settings["ignore_fields"]:
        cited = {name: dice.randrange(len(found)) + 1 for name in fields}
        for name, position in cited.items():
            found[position - 1]["content"] += f" It gives {name}."
        ending = "\n\n" + field_answers.block(facts.stated, cited, dice)
    return text, ending, found


def daily_change(question: str) -> str:
    """Which part of this question's result differs from one day to the next."""
    return CHANGES[number(question, "change") % len(CHANGES)]


def answer(question: str, day: int) -> str:
    finding, outlook = WORDINGS[(number(question) + _edition(question, "wording", day)) % len(WORDINGS)]
    seed, edition = number(question, "figures"), _edition(question, "figures", day)
    share = 20 + (seed + 3 * edition) % 60
    growth = 1 + (seed // 100 + 7 * edition) % 80 / 10
    return simulated(
        f"This is a made-up answer to: {question}\n\n"
        f"{finding}, as of {_date(seed, edition)} [1]:\n\n"
        f"- **Adoption** stands at {share}% of the {200 + seed % 700} organisations surveyed [1].\n"
        f"- **Spending** grew by {growth:.1f}% over the year [2].\n\n"
        f"{outlook}, though the samples are small [3]."
    )


def sources(question: str, day: int, count: int = 3) -> list[Json]:
    seed = number(question, "sources")
    found = [_source(seed, rank, rank) for rank in range(count - 1)]
    found.append(_source(seed, count - 1, count - 1 + _edition(question, "sources", day)))
    if daily_change(question) == "tracking":
        found[0]["url"] += f"?utm_source=simulator&utm_campaign=day-{day}"
    return found


def page(url: str) -> str:
    return simulated(f"This is a made-up page for {url}\n\n## Summary\n\nNothing was fetched.")


def resized(text: str, size: int, ending: str = "") -> str:
    """The text, cut or padded so that with its ending, if that fits, it is `size` bytes of UTF-8."""
    if 0 < len(utf8(ending)) <= size:
        return resized(text, size - len(utf8(ending))) + ending
    start = utf8(text)[:size].decode(errors="ignore")
    missing = size - len(start.encode())
    filler = "\n\nThis simulated paragraph is only here to make the answer longer."
    return start + (filler * (missing // len(filler) + 1))[:missing]


def _source(seed: int, rank: int, article: int) -> Json:
    publisher, host = PUBLISHERS[(seed + article) % len(PUBLISHERS)]
    report = 1000 + (seed + 37 * article) % 9000
    return {
        "title": simulated(f"{publisher}, report {report}"),
        "url": f"https://{host}/reports/{report}",
        "content": simulated(f"An excerpt from report {report}."),
        "score": round(0.95 - 0.04 * rank, 2),
        "published_date": _date(seed, -article),
    }


def _edition(question: str, part: str, day: int) -> int:
    return day if daily_change(question) == part else 0


def _date(seed: int, days_later: int) -> str:
    return (date(2026, 3, 1) + timedelta(days=seed % 90 + days_later)).isoformat()
