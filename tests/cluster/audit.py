"""Holds what the tasks returned against the services' ledgers."""

import json
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from brime_common.testing.server.chaos import Dice


def audit(campaign, outcomes, blows, figures):
    """`outcomes` has, for each group's name, each task's `{"result": ...}` or `{"error": ...}`."""
    counts, wrongs = Counter(), []
    for group in campaign.groups:
        ledger = defaultdict(list)
        for charge in campaign.services[group.service].charges:
            ledger[charge.query].append(charge)
        ends = _rows(outcomes[group.name][0]) if group.kind == "batch" else outcomes[group.name]
        for subject, outcome in zip(group.subjects, ends, strict=True):
            charges = ledger[subject]
            counts.update(_counts(group, outcome, charges))
            wrongs += [f"{subject}: {wrong}" for wrong in _wrongs(group, outcome, charges)]

    faults = sum((_faults(campaign.chaos, service) for service in campaign.services.values()), Counter())
    figures |= dict(sorted(counts.items()))
    figures["faults"] = dict(sorted(faults.items()))
    for blow in blows:
        figures.setdefault(f"{blow.role} {blow.kind}s: connections open at each", []).append(blow.connections)

    assert not wrongs, "\n".join(wrongs)
    assert faults.keys() >= {"429", "5xx", "cut", "close", "lose_reply"}
    charges = sum(len(service.charges) for service in campaign.services.values())
    assert counts["charges"] == charges, "something was bought that nobody asked for"


def _wrongs(group, outcome, charges):
    if result := outcome.get("result"):
        given = result.get("job_id") or result.get("build_id"), result.get("answer") or result["agent_slug"]
        if given not in [
            (charge.job_id, charge.answer) for charge in charges if charge.outcome == "complete"
        ]:
            yield f"green with a result that the service did not give: {result}"
    elif not (group.kind == "build" and outcome["error"]["code"] == "submit_uncertain"):
        yield f"no answer: {outcome['error']}"
    if (group.kind != "inline" or group.service == "deduplicating") and _bought_again(charges):
        yield f"paid for again, though it had not failed: {charges}"


def _bought_again(charges):
    """Only a job that has ended in failure is a reason to pay for another."""
    return sum(
        earlier.outcome in (None, "complete") or earlier.ended_at > later.at
        for earlier, later in pairwise(charges)
    )


def _counts(group, outcome, charges):
    label = f"inline, {group.service} service" if group.kind == "inline" else group.kind
    counts = {
        "jobs": 1,
        "charges": len(charges),
        "charges for jobs that the service failed": sum(c.outcome not in (None, "complete") for c in charges),
        f"{label}: asked": 1,
        f"{label}: answered": int("result" in outcome),
        f"{label}: bought again": _bought_again(charges),
    }
    if group.kind == "build" and "error" in outcome:
        counts[f"build: {outcome['error']['code']}"] = 1
        counts["build: of those, built all the same"] = sum(c.outcome in (None, "complete") for c in charges)
    return counts


def _rows(outcome):
    """A batch's outcome, as one for each question."""
    assert "result" in outcome, outcome
    rows = map(json.loads, Path(outcome["result"]["results"]).read_text().splitlines())
    return [{"result": row} if row["status"] == "answered" else {"error": row["error"]} for row in rows]


def _faults(chaos, service):
    """The faults that requests met: the same dice, thrown again for the same requests."""
    dice, faults = Dice(chaos), Counter()
    subjects = {charge.job_id: charge.query for charge in service.charges}
    for request in service.requests:
        if request.body:
            subject = request.body.get("query") or request.body["url"]
        else:
            subject = next((subjects[part] for part in request.path.split("/") if part in subjects), "")
        if fault := dice.fault(request.route, subject):
            faults[{429: "429"}.get(fault.status, "5xx") if fault.kind == "error" else fault.kind] += 1
    return faults
