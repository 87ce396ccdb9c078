import pytest

from brime_common.fields import field_specs, instruction, was_ignored

FIELDS = {"ceo": "text", "funding_usd": {"type": "number", "description": "Total raised"}}
LAYOUTS = [
    "ceo: Ada Voss [1]\nfunding_usd: $5M [2]",
    "ceo: Ada Voss [1]\r\nfunding_usd: $5M [2]\r\n",
    "**CEO:** Ada Voss [1]\n\n**Funding (USD)**: $5M **[2]**",
    "- **Ceo** – Ada Voss[1]\n* funding usd = $5M【2】",
    "1. `ceo`: Ada Voss [^1]\n2) FUNDING-USD: $5M [^2]",
    "> **ceo: Ada Voss [1]**\n> funding\\_usd: $5M [2]",
    "```\nceo: Ada Voss [1]\nfundingUsd (number): $5M [2]\n```",
    "`ceo: Ada Voss [1]`\n`funding_usd (Total raised): $5M [2]`",
    "ceo: Ada Voss [1]; funding_usd: $5M [2]",
    "ceo: Ada Voss [1] | funding_usd: $5M [2]",
    "ceo: Ada Voss [1]<br>funding_usd: $5M [2]",
    "Acme is private. ceo: Ada Voss [1] funding_usd: $5M [2]",
    "CEO：Ada Voss [1]\nFunding USD：$5M [2]",
    "### CEO\nAda Voss [1]\n\n**Funding USD:**\n- $5M [2]",
    "ceo: Ada Voss [1](https://example.com/1)\nfunding_usd: $5M (https://example.com/2)",
    "| Field | Value |\n|---|---|\n| CEO | Ada Voss [1] |\n| Funding USD | $5M [2] |",
    "Name | Value | Source | Notes\n:-|:-|:-|:-\n**ceo** | Ada Voss | 1 | New\nfunding_usd|$5M|[2]|3",
    "|#|Item|Answer|Citation|\n|-|-|-|-|\n| 1 | ceo | Ada Voss | [1] |\n| 2 | funding_usd | $5M | [2] |",
    "| ceo | Ada Voss [1] |\n| funding_usd | $5M [2] |",
    "| ceo | Ada Voss [1] |\n|---|---|\n| funding_usd | $5M [2] |",
    "| CEO | Funding (USD) |\n|---|---|\n| Ada Voss [1] | $5M [2] |",
    "| Company | CEO | Funding USD |\n|---|---|---|\n| Acme | Ada Voss | $5M |\n| Source | [1] | [2] |",
    '```json\n{"ceo": "Ada Voss [1]", "funding_usd": "$5M [2]"}\n```',
    'Here: {"CEO": {"value": "Ada Voss", "source": 1}, "funding usd": {"value": 5e6, "citations": ["[2]"]}}',
    '{"fields": {"ceo": "Ada Voss", "funding_usd": 5000000, "sources": {"ceo": [1], "funding_usd": [2]}}}',
    '[{"name": "ceo", "value": "Ada Voss", "source": 1}, {"name": "funding_usd", "value": 5e6, "source": 2}]',
    '```json\n{\n  "ceo": "Ada Voss" [1],\n  "funding_usd": 5000000 [2]\n}\n```',
    "Sources:\n1. https://example.com/1\n2. https://example.com/2\n\n"
    "1. ceo: Ada Voss [1]\n2. funding_usd: 5M [2]",
]
ESSAY = """# Acme

Ada Voss leads Acme [3].

| Year | CEO | Funding USD |
|---|---|---|
| 2019 | Bo Lind | $1M |
| 2021 | Bo Lind | $2M |

## CEO
A change at the top

- **Funding USD:** the firm has raised money in three rounds [4].

"""


@pytest.mark.parametrize("before", ["", ESSAY], ids=["alone", "after an essay"])
@pytest.mark.parametrize("answer", LAYOUTS)
def test_values_are_read_with_their_sources_from_any_layout(read, before, answer):
    if before and answer.startswith("### CEO"):
        before = "# Acme\n\n"  # two headings for one field are two values
    result = read(before + answer, FIELDS)
    assert (result.field_problems, result.fields) == ({}, {"ceo": "Ada Voss", "funding_usd": 5_000_000})
    assert result.field_sources == {
        "ceo": ["https://example.com/1"],
        "funding_usd": ["https://example.com/2"],
    }


@pytest.mark.parametrize(
    "answer",
    [
        "ceo: Ada Voss\nCEO: Bo Lind",
        '{"ceo": "Ada Voss", "ceo": "Bo Lind"}',
        "| Firm | CEO |\n|---|---|\n| Acme | Ada Voss |\n| Globex | Bo Lind |",
        "| | 2024 | 2025 |\n|---|---|---|\n| CEO | Ada Voss | Bo Lind |",
        "ceo:\n- Ada Voss\n- Bo Lind",
    ],
)
def test_two_different_values_are_none(read, answer):
    result = read(answer, {"ceo": "text"})
    assert result.fields == {"ceo": None}
    assert result.field_problems["ceo"].startswith("ambiguous: two different values")


def test_one_value_given_twice_has_both_sources(read):
    result = read("**CEO:** Ada Voss, who joined in May [1]\nceo: Ada Voss [2]", {"ceo": "text"})
    assert (result.fields, len(result.field_sources["ceo"])) == ({"ceo": "Ada Voss"}, 2)


@pytest.mark.parametrize(
    "answer",
    [
        "Ada Voss is the CEO.",
        "Former CEO: Bo Lind",
        "CEO (2019): Bo Lind",
        "<think>\nceo: Bo Lind\n</think>\nHm.",
        "",
    ],
)
def test_an_answer_that_sets_out_no_field_ignored_the_request(read, answer):
    result = read(answer, FIELDS)
    assert (set(result.fields.values()), was_ignored(result.field_problems)) == ({None}, True)


def test_a_repeated_request_is_no_value_and_no_rival_to_one(read):
    echo = instruction(field_specs(FIELDS))
    assert read(echo, FIELDS).fields == {"ceo": None, "funding_usd": None}
    assert read(f"{echo}\n\n{LAYOUTS[0]}", FIELDS).fields == {"ceo": "Ada Voss", "funding_usd": 5_000_000}


def test_unknown_and_missing_values_are_not_an_ignored_request(read):
    problems = read("ceo: unknown", FIELDS).field_problems
    assert [problem.partition(":")[0] for problem in problems.values()] == ["unknown", "missing"]
    assert not was_ignored(problems)


def test_the_cut_off_line_of_a_partial_answer_is_not_read(read):
    result = read("ceo: Ada Voss [1]\nfunding_usd: $48", FIELDS, partial=True)
    assert result.fields == {"ceo": "Ada Voss", "funding_usd": None}


def test_fields_may_be_named_like_the_parts_of_a_table(read):
    fields = {"name": "text", "value": "number", "source": "text", "city": "text"}
    expected = {"name": "Acme", "value": 5, "source": "Wire", "city": "Leeds"}
    rows = "".join(f"| {name} | {value} |\n" for name, value in expected.items())
    for answer in (
        "| Name | Value |\n|---|---|\n" + rows,
        "| name | value | source | city |\n|-|-|-|-|\n| Acme | 5 | Wire | Leeds |",
        '{"name": "Acme", "value": 5, "source": "Wire", "city": "Leeds"}',
        "name: Acme\nvalue: 5\nsource: Wire [1]\ncity: Leeds",
    ):
        assert read(answer, fields).fields == expected
