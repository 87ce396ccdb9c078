"""Realistic days. The simulator and the readers share no code, so each is a check on the other."""

from itertools import pairwise

import pytest

from brime_common import ResearchResult
from brime_common.changes import compare
from brime_common.fields import field_specs, instruction, was_ignored, with_fields
from brime_common.testing import Plan, truth
from brime_common.testing.server.content import daily_change

FIELDS = {
    "ceo": "text",
    "funding_usd": "number",
    "staff": {"type": "integer", "description": "Full-time (or equivalent) staff"},
    "announced": "date",
    "listed": "boolean",
    "stage": ["seed", "Series A", "growth"],
}
FORMS = [
    "Who runs {}?",
    "When does {} report?",
    "Is {}'s merger cleared?",
    "What is {}'s share?",
    "{} sales?",
    "Where is {} based?",
    "What is new at {}?",
    "Topic {}?",
]
QUESTIONS = [form.format(name) for form in FORMS for name in ("Acme", "Globex", "Initech")]


@pytest.fixture
def ask(api, simulator):
    def ask(question, day, fields=None):
        simulator.configure(day=day, duration=0)
        query = question + (instruction(field_specs(fields)) if fields else "")
        return with_fields(ResearchResult(**api.send("/v1/research", {"query": query}).json()), fields)

    return ask


def test_a_known_minority_changes_each_day():
    for question in QUESTIONS:
        days = [truth(question, day, FIELDS) for day in range(61)]
        assert (days[0].changed, sum(day.changed for day in days)) == (False, 10)
        for before, after in pairwise(days):
            assert after.changed == (before.finding != after.finding) == bool(after.changed_fields)
            assert after.changed_fields == [n for n in FIELDS if before.values[n] != after.values[n]]


@pytest.mark.parametrize("essays", [False, True])
def test_fields_are_read_as_they_are_true_and_alert_once_for_each_change(ask, simulator, essays):
    simulator.configure(essays=essays)
    unknowns = 0
    for question in QUESTIONS[::2]:
        old = baseline = None
        for day in range(7):
            new, facts = ask(question, day, FIELDS), truth(question, day, FIELDS)
            assert new.fields == facts.stated
            excerpts = {source.url: source.content for source in new.sources}
            for name in FIELDS.keys() - facts.unknown:
                [url] = new.field_sources[name]
                assert f"It gives {name}." in excerpts[url]
            change = compare(old, new, question=question, fields=FIELDS, baseline=baseline)
            assert [field.name for field in change.fields] == facts.changed_fields
            old, baseline = new, change.baseline
            unknowns += len(facts.unknown)
    assert unknowns


def test_essays_are_reworded_daily_and_only_real_changes_are_news(ask, simulator):
    simulator.configure(essays=True)
    for question in QUESTIONS:
        days = [ask(question, day) for day in range(7)]
        assert days[0].answer == ask(question, 0).answer
        for day, (old, new) in enumerate(pairwise(days), 1):
            assert new.answer.startswith("[Simulated]")
            assert "\n## " in new.answer
            assert "\n| --- |" in new.answer
            change = compare(old, new, question=question)
            assert len(change.sources_added) == len(change.sources_dropped) == len(new.sources) / 2
            assert change.kind == ("facts" if truth(question, day).changed else "text"), change.findings


def test_of_the_short_answers_only_those_with_new_figures_are_news(ask):
    for question in [form.format(number) for form in FORMS for number in range(12)]:
        kind = compare(ask(question, 0), ask(question, 1), question=question).kind
        assert kind == {"figures": "facts", "wording": "text"}.get(daily_change(question), "identical"), (
            question
        )


def test_a_request_for_fields_can_be_ignored(ask, simulator):
    simulator.configure(essays=True, ignore_fields=True)
    assert was_ignored(ask("Who runs Acme?", 0, FIELDS).field_problems)


def test_an_answer_of_a_set_size_keeps_its_fields(ask, simulator):
    simulator.plan(Plan(answer_bytes=9000))
    result = ask("Who runs Acme?", 0, FIELDS)
    assert (len(result.answer.encode()), result.fields) == (9000, truth("Who runs Acme?", 0, FIELDS).values)
