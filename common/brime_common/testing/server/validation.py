"""The request bodies that the services accept. Unknown fields are refused, to catch a client's typos."""

import re
from collections.abc import Callable
from typing import Any

from .wire import Json, Refusal, simulated

Rule = Callable[[Any], bool]


def research(body: object) -> Json:
    deep = isinstance(body, dict) and body.get("depth") == "deep"
    return _validated(
        body,
        "query",
        query=_text,
        depth=_one_of("basic", "deep"),
        max_rounds=_between(1, 8 if deep else 3),
        topic=_topic,
        max_results=_positive,
        time_range=_time_range,
        fast=_flag,
        scrape=_flag,
        query_gen=_flag,
        stream=_flag,
    )


def search(body: object) -> Json:
    return _validated(
        body,
        "query",
        query=_text,
        depth=_one_of("instant", "basic", "advanced"),
        topic=_topic,
        max_results=_between(1, 20),
        time_range=_time_range,
        start_date=_text,
        end_date=_text,
        include_answer=lambda value: _flag(value) or value in ("basic", "advanced"),
        include_images=_flag,
        domains=_texts,
        exclude_domains=_texts,
    )


def extract(body: object) -> Json:
    return _validated(
        body,
        "urls",
        urls=lambda urls: _texts(urls) and 1 <= len(urls) <= 10 and all(map(_web_address, urls)),
        include_metadata=_flag,
        per_url_timeout_ms=_positive,
    )


def build(body: object) -> Json:
    return _validated(body, "url", url=_text, turnstileToken=_text)


def _validated(body: object, required: str, /, **rules: Rule) -> Json:
    if not isinstance(body, dict) or required not in body:
        raise Refusal("invalid_request", simulated(f"The body must be a JSON object with `{required}`."))
    for name, value in body.items():
        if name not in rules:
            raise Refusal("invalid_request", simulated(f"Unknown field `{name}`."))
        if not rules[name](value):
            raise Refusal("invalid_request", simulated(f"Invalid `{name}`: {value!r:.200}"))
    return body


def _one_of(*choices: str) -> Rule:
    return lambda value: value in choices


def _between(lowest: int, highest: float) -> Rule:
    return lambda value: type(value) is int and lowest <= value <= highest


def _flag(value: object) -> bool:
    return isinstance(value, bool)


def _text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _texts(value: object) -> bool:
    return isinstance(value, list) and all(map(_text, value))


def _web_address(value: str) -> bool:
    return re.match(r"https?://\S", value, re.IGNORECASE) is not None


_positive = _between(1, float("inf"))
_topic = _one_of("general", "news", "finance")
_time_range = _one_of("day", "week", "month", "year")
