"""Digests are stored, so how they are made must never change."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    """A stable digest of JSON-like values, fit for an idempotency key or a file name."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
