"""Typed, cited values from an answer: how they are declared, asked for, read and compared.

Every task imports this, so the readers, whose patterns are slow to compile, load on first use.
"""

from brime_common.fields.results import (
    IGNORED_WARNING,
    Extractor,
    ExtractorFailed,
    typed_values,
    was_ignored,
    with_fields,
)
from brime_common.fields.specs import (
    Fields,
    Spec,
    Specs,
    Tolerance,
    Value,
    checked_tolerance,
    field_specs,
    instruction,
)

__all__ = [
    "IGNORED_WARNING",
    "Extractor",
    "ExtractorFailed",
    "Fields",
    "Spec",
    "Specs",
    "Tolerance",
    "Value",
    "checked_tolerance",
    "field_specs",
    "instruction",
    "typed_values",
    "was_ignored",
    "with_fields",
]
