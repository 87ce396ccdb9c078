"""Text from users and services, made safe to show."""

import re


def one_line(text: str, limit: int = 500) -> str:
    """Remote text made fit for a log: no line breaks or terminal escapes, and not too long."""
    shown = text[:limit]
    if not shown.isprintable():
        joiners = "\u200c\u200d"  # part of the spelling of Persian words, and of emoji
        shown = "".join(char if char.isprintable() or char in joiners else " " for char in shown)
    return " ".join(shown.split()) + ("…" if len(text) > limit else "")


def without_controls(text: str) -> str:
    """Remote text that keeps its lines and tabs, but cannot steer a terminal or reverse what follows."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", " ", text.replace("\r\n", "\n"))


def without_password(address: object) -> str:
    return re.sub(r"(?<=://)[^/]*:[^/]*@", "", str(address))
