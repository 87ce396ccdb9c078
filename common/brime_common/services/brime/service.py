"""Brime's address, error codes and prices."""

from brime_common.engine.service import Service

_TRY_LATER = "Try again later."

BRIME = Service(
    name="Brime",
    variable_prefix="BRIME",
    default_base_url="https://api.brime.dev",
    codes={
        "invalid_request": (False, "Correct the request."),
        "unauthorized": (False, "Check the API key."),
        "forbidden": (False, "Check that the API key may make this call."),
        "insufficient_credits": (False, "Top up the account's credits, then run again."),
        "not_found": (False, "Check the job id and the base URL, and that the key is of the same account."),
        "rate_limited": (True, "Send fewer requests at once, or try again later."),
        "internal_error": (True, _TRY_LATER),
        "upstream_error": (True, _TRY_LATER),
        "timeout": (False, "Ask a narrower question, or lower max_rounds."),
        "empty_answer": (False, "Rephrase the question."),
    },
    codes_by_status={
        400: "invalid_request",
        401: "unauthorized",
        402: "insufficient_credits",
        403: "forbidden",
        404: "not_found",
        422: "invalid_request",
        429: "rate_limited",
        500: "internal_error",
    },
)

RESEARCH_PRICE = 5.0
SEARCH_PRICE = 0.5
EXTRACT_PRICE = 1.0  # for each URL
