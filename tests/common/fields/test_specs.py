import json
import subprocess
import sys
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model

from brime_common import InvalidInput
from brime_common.fields import checked_tolerance, field_specs, instruction, typed_values


class Stage(Enum):
    SEED = "seed"
    GROWTH = "growth"


class Company(BaseModel):
    ceo: str | None = Field(None, description="The chief\n executive")
    funding_usd: Decimal | None = Field(ge=0)
    margin: int | float
    staff: int = Field(gt=0)
    announced: date
    listed: bool
    stage: Stage | None
    size: Literal["small", "large"]


def test_a_model_becomes_json_that_is_accepted_again():
    specs = field_specs(Company)
    assert specs == {
        "ceo": {"type": "text", "description": "The chief executive"},
        "funding_usd": {"type": "number", "minimum": 0},
        "margin": {"type": "number"},
        "staff": {"type": "integer", "exclusiveMinimum": 0},
        "announced": {"type": "date"},
        "listed": {"type": "boolean"},
        "stage": {"type": "choice", "choices": ["seed", "growth"]},
        "size": {"type": "choice", "choices": ["small", "large"]},
    }
    assert field_specs(json.loads(json.dumps(specs))) == specs


def test_the_instruction_names_each_field_with_its_form():
    lines = instruction(field_specs(Company)).split("\n")
    assert {"ceo: <text> (The chief executive)", "stage: <one of seed | growth>"} < set(lines)
    assert "`name: value [n]`" in lines[2]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "give a dict"),
        (["ceo"], "give a dict"),
        ({"ceo": "string"}, "fields.ceo: the type is text, number"),
        ({"ceo": {"type": "text", "colour": "red"}}, "'colour'"),
        ({"stage": []}, "choices"),
        ({"stage": ["a", "A"]}, "choices"),
        ({"stage": [1, 2]}, "choices"),
        ({"a\nb": "text"}, "a name is"),
        ({"a: b": "text"}, "colon"),
        ({3: "text"}, "a name is"),
        ({"first name": "text", "first_name": "text"}, "differ only in"),
        ({f"f{n}": "text" for n in range(51)}, "at most 50"),
        (create_model("Nested", owner=(Company, ...)), "fields.owner: the type"),
        (create_model("Many", owners=(list[str], ...)), "fields.owners: the type"),
        (create_model("Either", size=(int | str, ...)), "fields.size: the type"),
        (create_model("Coded", code=(str, Field(pattern="^a"))), "'pattern' cannot be checked"),
    ],
)
def test_bad_fields_are_refused_with_the_cause(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        field_specs(fields)


def test_a_tolerance_becomes_json_that_is_accepted_again():
    checked = checked_tolerance({"funding_usd": " 5 %", "staff": "10", "announced": 3}, Company)
    assert (
        checked == checked_tolerance(checked, Company) == {"funding_usd": "5 %", "staff": 10, "announced": 3}
    )


@pytest.mark.parametrize(
    ("tolerance", "cause"),
    [
        ("5%", "give a dict"),
        ({"funding": "5%"}, "not among the fields"),
        ({"staff": "-5%"}, "give a share"),
        ({"staff": "nan"}, "give a share"),
        ({"staff": True}, "give a share"),
        ({"ceo": 1}, "only a number"),
        ({"announced": "5%"}, "in days"),
    ],
)
def test_a_bad_tolerance_is_refused_with_the_cause(tolerance, cause):
    with pytest.raises(InvalidInput, match=cause):
        checked_tolerance(tolerance, Company)


def test_only_date_fields_become_dates_again():
    stored = {"announced": "2026-03-01", "ceo": "2026-03-01"}
    assert typed_values(stored, Company) == {"announced": date(2026, 3, 1), "ceo": "2026-03-01"}


def test_importing_loads_no_reader():
    script = "import sys, brime_common.fields, brime_common.changes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"dateutil", "brime_common.fields.spelling", "brime_common.fields.citations"} & set(loaded)
