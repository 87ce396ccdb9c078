from datetime import date, datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel

from brime_common import BrimeClient, JobError
from brime_common.fields import was_ignored

FIELDS = {"ceo": "text", "funding_usd": "number", "announced": "date", "stage": ["seed", "growth"]}


def test_an_extractors_values_replace_ours_and_are_validated(read):
    values = {"CEO": "Bo Lind", "funding_usd": float("inf"), "announced": datetime(2026, 3, 1, 9), "other": 1}
    result = read("ceo: Ada Voss [1]\nstage: seed", FIELDS, lambda result: values)
    assert result.fields == {
        "ceo": "Bo Lind",
        "funding_usd": None,
        "announced": date(2026, 3, 1),
        "stage": None,
    }
    assert [problem.partition(":")[0] for problem in result.field_problems.values()] == ["invalid", "missing"]
    assert result.field_sources["ceo"] == []


@pytest.mark.parametrize("bad", [True, "lots", [5], {"value": 5}, 10**5000, Decimal("NaN")], ids=type)
def test_a_value_of_another_type_is_none(read, bad):
    assert read("", FIELDS, lambda result: {"funding_usd": bad}).fields["funding_usd"] is None


def test_a_value_gets_the_sources_that_the_answer_cites_for_it(read):
    class Values(BaseModel):
        ceo: str = "Ada Voss"
        funding_usd: float = 5e6
        stage: str = "seed [4]"

    async def extractor(result):
        return Values()

    result = read(
        "Acme makes anvils [1]. It is run by Ada Voss [2]. It has raised $5M [3].", FIELDS, extractor
    )
    assert not was_ignored(result.field_problems)
    assert {name: [url[-1] for url in urls] for name, urls in result.field_sources.items()} == {
        "ceo": ["2"],
        "funding_usd": ["3"],
        "announced": [],
        "stage": ["4"],
    }


@pytest.mark.parametrize(
    "extractor", [lambda result: 1 / 0, lambda result: None], ids=["raises", "returns None"]
)
def test_a_failing_extractor_raises_with_the_paid_result(simulated_services, extractor):
    with BrimeClient() as client, pytest.raises(JobError) as caught:
        client.research("Who runs Acme?", fields=FIELDS, extractor=extractor)
    [charge] = simulated_services.charges
    assert caught.value.code == "extractor_failed"
    assert caught.value.result.answer == caught.value.to_dict()["partial_answer"] == charge.answer


@pytest.mark.parametrize("page", ["fields.md", "changes.md"])
def test_the_manuals_examples_run(run_examples, page):
    run_examples(page)
