"""Long answers that behave like real ones: the same finding in other words, with other side figures."""

from collections.abc import Sequence
from datetime import date, timedelta
from random import Random

from ..facts import Value, number, subject
from .field_answers import spelled, table

_FINDINGS = {
    "person": (
        "The position is held by {}",
        "{} currently holds the position",
        "According to the latest filings, the role belongs to {}",
        "The most recent reports name {} in the role",
    ),
    "place": ("It is in {}", "The latest filings give an address in {}", "The sources place it in {}"),
    "date": ("The date is set for {}", "It is scheduled for {}", "The latest notices give {} as the date"),
    "ruling": (
        "The regulator has {} the plan",
        "The plan has been {} by the regulator",
        "According to the latest filings, the plan was {}",
    ),
    "share": ("It stands at {}", "The latest published figure is {}", "The sources put it at {}"),
    "amount": ("The total comes to {}", "The latest published total is {}", "The sources put it at {}"),
}
# Each point is made every day, in one of its wordings.
_POINTS = {
    ("Background", "Context", "How this came about"): (
        (
            "The subject has drawn steady attention since the first survey was published",
            "Interest in the subject has held up ever since the first survey came out",
        ),
        (
            "Early accounts were thin, and several of them repeated a single press release",
            "The first accounts had little to go on, and many simply repeated one press release",
        ),
        (
            "Coverage has since widened to {n} trade publications and a handful of official bulletins",
            "Some {n} trade publications now follow it, as do a few official bulletins",
        ),
        (
            "Definitions still vary between publishers, so their series should be compared with care",
            "Publishers do not share one definition, which makes their series hard to compare",
        ),
    ),
    ("Evidence", "What the sources say", "Supporting detail"): (
        (
            "The primary documents agree with each other, and the secondary reports follow them closely",
            "Secondary reports stay close to the primary documents, which are consistent",
        ),
        (
            "One survey of {n} organisations points the same way, although its sample is small",
            "A small survey, covering {n} organisations, supports that reading",
        ),
        (
            "An older estimate is still quoted in places, but its authors have withdrawn it",
            "Some pages still quote an older estimate that its authors have since withdrawn",
        ),
        (
            "Regional breakdowns exist for about {n} markets and show the same broad pattern",
            "The same broad pattern appears in the {n} or so markets that have a regional breakdown",
        ),
    ),
    ("Outlook", "What to watch", "Caveats and next steps"): (
        (
            "Analysts expect the present picture to hold until the next scheduled disclosure",
            "Observers see little reason for a shift before the next scheduled disclosure",
        ),
        (
            "Revisions are common in this field, and they usually arrive without much notice",
            "Figures in this field are often revised, usually with little notice",
        ),
        (
            "Readers who need certainty should consult the original filing and not a summary",
            "For anything that matters, the original filing is a safer guide than a summary",
        ),
    ),
}
_INDICATORS = ("Adoption", "Awareness", "Repeat use", "Satisfaction")


def essay(question: str, finding: Value, day: int, sources: int, dice: Random) -> str:
    def cite() -> str:
        first, second = sorted(dice.sample(range(1, sources + 1), 2))
        return dice.choice([f"[{first}]", f"[{second}]", f"[{first}][{second}]", f"[{first}, {second}]"])

    kind = subject(question)
    value = spelled(finding, dice, money="$")
    if kind == "share":
        value = value.replace("%", dice.choice(["%", " percent"]))
    sentence = dice.choice(_FINDINGS[kind]).format(dice.choice([value, f"**{value}**"]))
    today = spelled(date(2026, 6, 1) + timedelta(days=day % 10_000), dice)
    parts = [
        f"This is a made-up answer to: {question}",
        "## " + dice.choice(["Summary", "Executive summary", "Answer", "Key finding"]),
        f"{sentence}{dice.choice([f', as of {today}', ''])} {cite()}. "
        + dice.choice(["The sources broadly agree.", "The published evidence is consistent.", ""]),
    ]
    sections = [
        [f"## {dice.choice(headings)}", _section(points, [cite() for _ in points], dice)]
        for headings, points in _POINTS.items()
    ]
    rows = [[name, f"{20 + number(question, name) % 60}%", cite()] for name in dice.sample(_INDICATORS, k=3)]
    sections.append(
        ["## " + dice.choice(["Indicators", "In figures"]), table(["Measure", "Level", "Source"], *rows)]
    )
    dice.shuffle(sections)
    return "\n\n".join(parts + [part for section in sections for part in section])


def _section(points: Sequence[Sequence[str]], markers: list[str], dice: Random) -> str:
    sentences = [
        f"{dice.choice(wordings).format(n=dice.randrange(12, 90))} {marker}."
        for wordings, marker in zip(points, markers, strict=True)
    ]
    return dice.choice([" ".join(sentences), "\n".join(f"- {sentence}" for sentence in sentences)])
