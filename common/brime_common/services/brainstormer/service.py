"""Brainstormer's address, error codes and paths."""

from brime_common.engine.service import Service

_BACK_OFF = "Try again after a pause."

BRAINSTORMER = Service(
    name="Brainstormer",
    variable_prefix="BRAINSTORMER",
    default_base_url="https://app.brainstormer.io",
    codes={
        "unsupported_url": (False, "Use the URL of a YouTube or Instagram channel."),
        "private_or_empty": (False, "Use a different channel, one that has public content."),
        "scrape_failed": (True, _BACK_OFF),
        "analysis_failed": (True, _BACK_OFF),
        "indexing_failed": (True, _BACK_OFF),
        "turnstile_failed": (False, "Get a fresh Turnstile token and submit again."),
        "rate_limited": (True, "Back off, and try again after Retry-After."),
        "plan_limit": (False, "Remove an agent or knowledge base, or move to a larger plan."),
        "insufficient_credits": (False, "Top up the organisation's credits, or raise its cap."),
        "internal": (True, "Try again, and contact Brainstormer if it persists."),
        # Of requests, not of builds:
        "invalid_request": (False, "Correct the request."),
        "unauthorized": (False, "Check the API key."),
        "insufficient_scope": (False, "Use a key that has the agents:write scope."),
        "forbidden": (False, "Use a key of the build's own organisation, with the agents:write scope."),
        "not_found": (False, "Check the build id and the base URL, and that the key is of the same account."),
        "empty_result": (False, "Look for the agent in Brainstormer before you build it again."),
    },
    codes_by_status={
        400: "invalid_request",
        401: "unauthorized",
        402: "insufficient_credits",
        403: "forbidden",
        404: "not_found",
        429: "rate_limited",
        500: "internal",
    },
)

EVENTS_PATH = "/v1/agents/builds/{}/events"
AGENTS_PATH = "/v1/agents"

# Assumed. The vendor documents only `from-url`, the `bld_…` id and that a snapshot exists.
SUBMIT_PATH = "/v1/agents/from-url"
SUBMIT_FIELDS = {"url": "url", "turnstile_token": "turnstileToken"}
SUBMIT_REPLY_ID = "buildId"
SNAPSHOT_PATH = "/v1/agents/builds/{}"
