"""What every contender asks. It imports nothing that one of them might not need."""

import json
from pathlib import Path

SIZES = (1, 100, 1000)
FIELDS = {"ceo": "text", "funding_usd": "number", "announced": "date", "stage": ["seed", "growth"]}
FULL = "fields, ledger"  # the variant with both turned on


def options(mode: str, variant: str = "") -> dict:
    return {"depth": None if mode == "inline" else "deep", "fields": FIELDS if "fields" in variant else None}


def write_questions(folder: str, jobs: int) -> Path:
    path = Path(folder, "questions.txt")
    path.write_text("".join(f"Question {number}?\n" for number in range(jobs)))
    return path


def saved_at(folder: str) -> dict[str, float]:
    """When a batch saved each question's answer."""
    answers = Path(folder, "run", "answers").iterdir()
    return {json.loads(path.read_bytes())["question"]: path.stat().st_mtime for path in answers}
