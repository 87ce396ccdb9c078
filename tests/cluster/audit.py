"""Holds what the tasks returned, and what the ledger booked, against the services' own charges."""

import json
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from brime_common import Ledger
from brime_common.testing import truth
from brime_common.testing.server.chaos import Dice


def audit(campaign, outcomes, blows, figures):
    """`outcomes` has, for each group's name, each task's `result` and when it `ended`, or its `error`."""
    counts, wrongs, tries = Counter(), [], _tries(campaign)
    for group in campaign.groups:
        charged = defaultdict(list)
        for charge in campaign.services[group.service].charges:
            charged[charge.query.splitlines()[0]].append(charge)
        ends = _rows(group, outcomes[group.name][0]) if group.kind == "batch" else outcomes[group.name]
        for position, (subject, outcome) in enumerate(zip(group.subjects, ends, strict=True)):
            charges, began = charged[subject], tries[group.name, 0 if group.kind == "batch" else position]
            counts.update(_counts(group, outcome, charges))
            wrongs += [f"{subject}: {wrong}" for wrong in _wrongs(group, subject, outcome, charges, began)]

    charges = [charge for service in campaign.services.values() for charge in service.charges]
    spent, booked = sum(charge.credits for charge in charges), Ledger(campaign.ledger_url).periods()[0].spent
    faults = sum((_faults(campaign.chaos, service) for service in campaign.services.values()), Counter())
    figures |= dict(sorted(counts.items()))
    figures["credits: charged, booked, limit"] = spent, booked, campaign.limit
    figures["faults"] = dict(sorted(faults.items()))
    for blow in blows:
        figures.setdefault(f"{blow.role} {blow.kind}s: connections open at each", []).append(blow.connections)

    assert not wrongs, "\n".join(wrongs)
    assert spent <= booked <= campaign.limit
    assert faults.keys() >= {"429", "5xx", "cut", "close", "lose_reply"}
    assert counts["charges"] == len(charges), "something was bought that nobody asked for"
    assert counts["answered"] > 0.6 * counts["jobs"]


def _wrongs(group, subject, outcome, charges, tries_began):
    if result := outcome.get("result"):
        given = result.get("job_id") or result.get("build_id"), result.get("answer") or result["agent_slug"]
        if given not in [(each.job_id, each.answer) for each in charges if each.outcome == "complete"]:
            yield f"green with a result that the service did not give: {result}"
        fields = group.options.get("fields")
        if fields and result["fields"] != json.loads(
            json.dumps(truth(subject, 0, fields).values, default=str)
        ):
            yield f"green with wrong values: {result['fields']}"
        if charges and charges[-1].at > outcome["ended"]:
            yield f"paid for after its answer was saved: {charges}"
    elif outcome["error"]["code"] != ("submit_uncertain" if group.kind == "build" else "over_budget"):
        yield f"no answer: {outcome['error']}"
    if _bought_again(charges) and (group.service == "deduplicating" or charges[0].job_id):
        yield f"paid for again, though it had not failed: {charges}"
    # A paused try may wake and send after the next has begun, so each bound covers the earlier tries too.
    for count, next_began in enumerate([*tries_began[1:], float("inf")], 1):
        if sum(charge.at < next_began for charge in charges) > count * group.options["max_attempts"]:
            yield f"sent more than max_attempts times in a try: {charges}, tries at {tries_began}"


def _bought_again(charges):
    """Only a job that has ended in failure is a reason to pay for another."""
    return sum(
        earlier.outcome in (None, "complete") or earlier.ended_at > later.at
        for earlier, later in pairwise(charges)
    )


def _counts(group, outcome, charges):
    label = f"{group.kind}, {group.service} service"
    counts = {
        "jobs": 1,
        "answered": int("result" in outcome),
        "charges": len(charges),
        "charges for jobs that the service failed": sum(c.outcome not in (None, "complete") for c in charges),
        f"{label}: asked": 1,
        f"{label}: bought again": _bought_again(charges),
    }
    if "error" in outcome:
        counts[f"ended in {outcome['error']['code']}"] = 1
        if group.kind == "build":
            counts["builds in doubt that were built"] = sum(c.outcome in (None, "complete") for c in charges)
    return counts


def _rows(group, outcome):
    """A batch's outcome, as one for each question."""
    manifest = outcome.get("result") or outcome["error"].get("manifest")
    if not manifest:
        return [outcome] * len(group.subjects)
    rows = [json.loads(line) for line in Path(manifest["results"]).read_text().splitlines()]
    saved = list(Path(manifest["path"], "answers").glob("*.json"))
    assert len(saved) == sum(row["status"] == "answered" for row in rows), (
        "a saved answer is not in the results"
    )
    return [
        {"result": row, "ended": datetime.fromisoformat(row["answered_at"]).timestamp()}
        if row["status"] == "answered"
        # A retry would have cured a retryable error, had the batch's own error allowed one.
        else {"error": (outcome if row["error"]["retryable"] else row)["error"]}
        for row in rows
    ]


def _tries(campaign):
    """When each try began, by group and position."""
    began = defaultdict(dict)
    for group, position, this_try, at in map(json.loads, campaign.tries.read_text().splitlines()):
        began[group, position].setdefault(this_try, at)
    return {task: sorted(times.values()) for task, times in began.items()}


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
