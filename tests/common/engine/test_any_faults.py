"""Under any sequence of faults, a call ends in the right answer or a typed error, in time and in budget."""

import random

import pytest

from brime_common import JobError
from brime_common.testing import Fault, Plan

CASES = 25
WAIT_TIMEOUT = 60
SILENCES = ["hang", "silent", "heartbeat"]
ROUTES = {
    "inline": ["research"],
    "deep": ["research", "status", "stream", "stream"],
    "deep, answered inline": ["research"],
    "build": ["build", "snapshot", "events", "events"],
}


def any_fault(dice, route):
    times = dice.choice([1, 1, 1, 2, 5, None])
    status = dice.choice([408, 429, 500, 502, 503, 504, 404])
    return dice.choice(
        [
            Fault(route, "error", times, status=status, retry_after=dice.choice([None, 0, 2, 20, 9999])),
            Fault(route, "html", times, status=dice.choice([200, 502]), charged=dice.random() < 0.5),
            Fault(route, "raw", times, body=dice.choice(["", "{}", "event: done\ndata: {}\n\n"])),
            Fault(route, "lose_reply", times, status=dice.choice([None, 504])),
            Fault(route, "cut", times, after=dice.randrange(9), mid_frame=dice.random() < 0.5),
            Fault(route, "close", times, after=dice.randrange(9), mid_frame=dice.random() < 0.5),
            Fault(route, "replay_all", times),
            Fault(route, dice.choice(SILENCES)),
        ]
    )


def any_plan(dice, kind, number):
    return Plan(
        duration=dice.choice([0, 0.01]),
        answer=f"Answer {number}",
        partial_answer="Half",
        outcome=dice.choice(
            ["complete"] * 4 + ["internal" if kind == "build" else "internal_error", "timeout"]
        ),
        terminal_data=dice.choice([None] * 5 + ["{}", "{"]),
    )


@pytest.mark.parametrize("kind", ROUTES)
def test_any_sequence_of_faults(connect, simulator, clock, kind):
    answers = []
    for seed in range(CASES):
        dice, subject = random.Random(f"{kind} {seed}"), f"https://youtube.com/@case{seed}"
        simulator.reset()
        simulator.configure(dedupe_inline=dice.random() < 0.5, snapshot_endpoint=dice.random() < 0.7)
        simulator.configure(job_ids=kind == "deep")
        simulator.plan(*(any_plan(dice, kind, number) for number in range(4)))
        faults = [any_fault(dice, dice.choice(ROUTES[kind])) for _ in range(dice.randrange(5))]
        simulator.fault(*faults)
        # If a slow machine then passes for a silent server, that is one more fault.
        clock.speed_up(300 if any(fault.kind in SILENCES for fault in faults) else 1)
        attempts = dice.randint(1, 3)
        options = {"follow": dice.choice(["auto", "poll", "stream"]), "max_attempts": attempts}
        clock.pauses.clear()
        try:
            if kind == "build":
                answer = (
                    connect("brainstormer").build(subject, wait_timeout=WAIT_TIMEOUT, **options).agent_slug
                )
            else:
                depth = "deep" if kind.startswith("deep") else None
                answer = connect().research(subject, depth=depth, wait_timeout=WAIT_TIMEOUT, **options).answer
        except JobError as error:
            answer, remedy = None, error.remedy
            assert remedy, seed

        charges = [charge for charge in simulator.charges if charge.query == subject]
        assert len(charges) <= attempts, seed
        assert answer in [None, *(each.answer for each in charges if each.outcome == "complete")], seed
        if kind in ("deep", "build"):
            assert all(charge.outcome not in (None, "complete") for charge in charges[:-1]), seed
        # Each attempt has its deadline, a pause before it, and errands after it.
        assert sum(clock.pauses) <= attempts * (2 * WAIT_TIMEOUT + 5) - WAIT_TIMEOUT, seed
        assert len(simulator.requests) < 60 * attempts, seed
        answers.append(answer)
    assert 0 < answers.count(None) < CASES
