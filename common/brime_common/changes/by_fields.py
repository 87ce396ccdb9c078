"""Compares the values of fields with the ones that were last reported."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from brime_common.changes.models import FieldChange, Stored
from brime_common.fields import Fields, Spec, Tolerance, checked_tolerance, field_specs
from brime_common.fields.sameness import same_value
from brime_common.fields.values import NoValue, read_value


def known_values(values: Mapping[str, Any], problems: Mapping[str, str]) -> dict[str, Stored]:
    """The values as JSON. None stays only where the answer said "unknown": an unread value tells nothing."""
    return {
        name: value.isoformat() if isinstance(value, date) else value
        for name, value in values.items()
        if value is not None or problems.get(name, "").startswith("unknown")
    }


def compare_values(
    baseline: Mapping[str, Stored], values: Mapping[str, Stored], fields: Fields, tolerance: Tolerance | None
) -> tuple[list[FieldChange], dict[str, Stored]]:
    """The fields that changed, and the next baseline. A known value leaves the baseline only by a change."""
    specs = field_specs(fields)
    allowed = checked_tolerance(tolerance or None, specs)
    kept = {name: old for name, old in baseline.items() if name in specs and _fits(name, specs[name], old)}
    changes = []
    for name, spec in specs.items():
        if name not in values:
            continue
        new = values[name]
        old = kept.setdefault(name, new)
        if new is not None and (old is None or _moved(spec, old, new, allowed.get(name, 0))):
            changes.append(FieldChange(name=name, old=old, new=new))
            kept[name] = new
    return changes, kept


def _fits(name: str, spec: Spec, old: Stored) -> bool:
    """False if the field has been given another type since."""
    match spec["type"]:
        case _ if old is None:
            return True
        case "number" | "integer":
            return type(old) in (int, float)
        case "boolean":
            return isinstance(old, bool)
        case "date":
            try:
                return str(read_value(name, spec, old)) == old
            except NoValue:
                return False
    return isinstance(old, str)


def _moved(spec: Spec, old: Stored, new: Stored, allowed: str | float) -> bool:
    if old == new:
        return False
    if spec["type"] == "date":
        return abs(date.fromisoformat(str(new)) - date.fromisoformat(str(old))).days > float(allowed)
    if spec["type"] not in ("number", "integer"):
        return not same_value(old, new)
    was, now = Decimal(str(old)), Decimal(str(new))  # in floats, 1.05 is more than 5% above 1
    limit = abs(was) * Decimal(allowed[:-1]) / 100 if isinstance(allowed, str) else Decimal(str(allowed))
    return abs(now - was) > limit
