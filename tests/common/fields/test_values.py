from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

STAGES = ["seed", "Series A", "growth", "none"]
MARCH_1 = date(2026, 3, 1)


def cases(name, kind, table):
    return [(name, kind, written, meant) for meant, spellings in table for written in spellings]


VALUES = [
    *cases(
        "funding_usd",
        "number",
        [
            (
                48_000_000_000,
                ["$48 billion", "$48bn", "48B", "USD 48,000 million", "US$ 48 Billion", "4.8e10"],
            ),
            (48_000_000_000, ["**$48\u202fbillion** [1]", "about $48 billion (as of March 2026)", "~$48B."]),
            (48_000_000_000, ["48 billion dollars in 2025", "$48 billion [1]. This includes 3 rounds [2]."]),
            (48_000_000_000, [r"\$48 billion", "$48 billion, as of 1 March 2026", "$48 billion in Q1 2026"]),
            (
                1_200_000,
                ["1,200,000", "1 200 000", "1.200.000", "1,2 million", "$1.2m", "12,00,000", "12 lakh"],
            ),
            (27_754_000, ["$27,754 thousand", "27754 thousand dollars"]),
            (-0.48, ["-$0.48", "−0.48", "$-0.48", "‑0.48", "–0.48", "minus 0.48", "-.48"]),
            (0, ["0", "$0", "zero"]),
        ],
    ),
    *cases("rate", "number", [(2, ["2%", "2 %", "2 percent", "２％", "2.00"]), (1234.5, ["1.234,5"])]),
    *cases("rate", "number", [(4.19, ["4.19 deaths per 1,000 live births"]), (4.91, ["4.91x"])]),
    *cases("sales", "number", [(300_000_000, ["3億円", "€300 million", "300 million EUR"])]),
    *cases("revenue_millions", "number", [(1214, ["1,214", "$1,214 million", "$1.214 billion"])]),
    *cases("plants", "integer", [(21, ["21", "twenty-one", "21 plants", "21.0"]), (2019, ["2019"])]),
    *cases("plants", "integer", [(700, ["seven hundred"])]),
    *cases(
        "announced",
        "date",
        [
            (MARCH_1, ["2026-03-01", "March 1, 2026", "1 March 2026", "1st of March 2026", "Mar. 1, 2026"]),
            (MARCH_1, ["March\u202f1\u202f2026", "2026‑03‑01", "2026/3/1", "2026年3月1日", "01-Mar-2026"]),
            (MARCH_1, ["Sunday, March 1st, 2026", "2026-03-01T09:30:00Z", "on 1 MARCH 2026 (press release)"]),
            (date(2026, 3, 29), ["29/03/2026", "3/29/2026", "29.03.2026", "3 / 29 / 2026"]),
            (date(2026, 9, 9), ["09/09/2026", "Sept. 9, 2026"]),
        ],
    ),
    *cases(
        "listed",
        "boolean",
        [
            (True, ["yes", "Yes.", "TRUE", "Yes, on Nasdaq", "yes (NYSE: ACM)"]),
            (False, ["No – private", "false"]),
        ],
    ),
    *cases(
        "stage",
        STAGES,
        [
            ("Series A", ["series a", "Series-A", "`SERIES_A`"]),
            ("growth", ["Growth stage"]),
            ("none", ["None"]),
        ],
    ),
    *cases(
        "ceo",
        "text",
        [
            ("Ada Voss", ["Ada Voss", "**Ada Voss**.", '"Ada Voss"', "Ada Voss [1], who joined in 2020"]),
            (
                "Ada Voss",
                ["[Ada Voss](https://example.com/1)", "Ada Voss ([Example](https://example.com/1))"],
            ),
            ("Ada Voss", ["Ada Voss (Source: [1])", "Ada Voss ([1], [2])", "<Ada Voss> [1]"]),
            ("Acme, Inc.", ["Acme, Inc. [2]"]),
            ("Unknown Worlds", ["Unknown Worlds"]),
            ("Nan", ["Nan"]),
            ("Ada Voss and Bo Lind", ["Ada Voss [1] and Bo Lind [2]"]),
            ("snake_case", ["snake_case"]),
        ],
    ),
]
NO_VALUES = [
    *cases(
        "ceo", "text", [("unknown", ["unknown", "Unknown [1]", "N/A", "—", "not publicly disclosed", "null"])]
    ),
    *cases("ceo", "text", [("unknown", ["unknown (the sources do not say)", "The sources do not say."])]),
    *cases(
        "ceo", "text", [("unknown", ["UNKNOWN", "Not Available", "Not Publicly Disclosed", "No Data Found"])]
    ),
    *cases(
        "ceo", "text", [("ambiguous", ["Ada Voss [1] or Bo Lind [2]"]), ("invalid", ["<text>", "x" * 3000])]
    ),
    *cases(
        "funding_usd",
        "number",
        [
            (
                "range",
                ["$5-10 million", "5–10M", "$5M to $10M", "between 5 and 10", "over 360", "500+", "<5"],
            ),
            ("range", ["at least $5M", "5 or more", "$5M ± 1M", "$5M [1] – $10M [2]", "up to 5"]),
            (
                "ambiguous",
                ["$5M or $6M", "$5M [1], $6M [2]", "$5M (other sources say $6M)", "(5.2)", "1,2,3"],
            ),
            (
                "ambiguous",
                ["$5 million loss", "$27,754 (in thousands)", "5 dozen", "1/2", "10⁵", "5 zillion"],
            ),
            (
                "ambiguous",
                ["$5M [1]. Others say $6M [2]", "one hundred and five", "$48 (billion)", "48 bill."],
            ),
            ("invalid", ["€5 million", "5 million euros", "C$5M", "5M Canadian dollars", "a lot", "down 5%"]),
            ("invalid", ["Series 3", "yes", "NaN dollars", "inf"]),
        ],
    ),
    *cases("size", "number", [("ambiguous", ["5 m", "€1.200", "1.200 €"])]),
    *cases("plants", "integer", [("invalid", ["2.5"])]),
    *cases("share", {"type": "number", "minimum": 0, "maximum": 100}, [("invalid", ["-1", "101%"])]),
    *cases(
        "announced",
        "date",
        [
            ("ambiguous", ["03/04/2026", "3.4.2026", "13/04/26", "March 2026", "2026", "Q1 2026", "March 1"]),
            ("ambiguous", ["2026-03-01 or 2026-03-02"]),
            ("range", ["March 1–3, 2026", "1-3 March 2026", "2026-03-01 to 2026-03-05", "before 1 May 2026"]),
            ("invalid", ["2026-02-30", "2026-13-01", "yesterday", "31/31/2026"]),
        ],
    ),
    *cases("listed", "boolean", [("invalid", ["maybe", "yes or no", "No longer"]), ("unknown", ["No data"])]),
    *cases("stage", STAGES, [("invalid", ["pre-seed", "seed or growth", "not seed", "Series B"])]),
    *cases("stage", STAGES, [("ambiguous", ["seed, growth"]), ("unknown", ["unknown"])]),
]


@pytest.mark.parametrize(("name", "kind", "written", "value"), VALUES)
def test_a_value_is_read_however_it_is_spelled(read, name, kind, written, value):
    result = read(f"{name}: {written}", {name: kind})
    assert (result.field_problems, result.fields) == ({}, {name: value})
    assert type(result.fields[name]) is type(value)


@pytest.mark.parametrize(("name", "kind", "written", "code"), NO_VALUES, ids=lambda each: str(each)[:40])
def test_nothing_is_guessed(read, name, kind, written, code):
    result = read(f"{name}: {written}", {name: kind})
    assert (result.fields, result.field_sources) == ({name: None}, {name: []})
    assert result.field_problems[name].startswith(f"{code}: ")


KINDS = {"a": "text", "b": "number", "c": "integer", "d": "date", "e": "boolean", "f": ["x", "y"]}
pieces = [
    *'019.,-/ \n[](){}|"*$e%:٣²İſ',
    *(f"\n{name}: " for name in KINDS),
    "million",
    "May",
    "2026",
    "six",
    "ſix",
]
texts = st.lists(st.sampled_from(pieces) | st.characters(), max_size=30).map("".join)


@settings(
    derandomize=True, max_examples=400, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(answer=texts)
def test_any_text_gives_a_value_or_a_reason_for_each_field(read, answer):
    result = read(answer, KINDS)
    assert {name for name, value in result.fields.items() if value is None} == set(result.field_problems)
