"""What each route does and answers when nothing goes wrong on the wire."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from ..script import Plan, Route
from . import content, validation
from .builds import Build
from .jobs import Job
from .research import PRICE, Research
from .wire import Json, Refusal, simulated
from .world import Call, World

SEARCH_PRICE = 0.5
EXTRACT_PRICE = 1
BUILD_PRICE = 0  # the vendor publishes none

J = TypeVar("J", bound=Job)


@dataclass(frozen=True)
class Document:
    body: Json | Callable[[], Awaitable[Json]]  # a callable when the reply has to wait for the work
    status: int = 200


@dataclass(frozen=True)
class Stream:
    job: Job
    last_event_id: str | None = None


Reply = Document | Stream


def research(world: World, call: Call) -> Reply:
    options = validation.research(call.body)
    if options.get("depth") == "deep":
        _require_idempotency_key(call)
    key = (call.account, call.idempotency_key)
    job = world.research_by_key.get(key)
    last_event_id = call.headers.get("last-event-id")
    if not isinstance(job, Research):
        world.require_room(call.account)
        world.require_credits(call.account, PRICE)
        plan = world.next_plan("research", options["query"])
        inline = _reply_form(world, plan, call) != "job"
        job = Research(call.account, options, plan, inline=inline, settings=world.settings)
        world.launch(call, "inline" if inline else "deep", job, PRICE)
        last_event_id = None  # new work numbers its events from 1, whatever the client saw before
        if call.idempotency_key and (not inline or world.settings["dedupe_inline"]):
            world.research_by_key[key] = job

    if not job.inline:
        return Document(job.receipt(call.request_id), 202)
    if _reply_form(world, job.plan, call) == "stream":
        return Stream(job, last_event_id)
    return Document(lambda: job.inline_reply(call.request_id))


def status(world: World, call: Call) -> Reply:
    job = _own_job(world, call, Research)
    return Document(job.status(), 200 if job.ended.is_set() else 202)


def stream(world: World, call: Call) -> Reply:
    return Stream(_own_job(world, call, Research), call.headers.get("last-event-id"))


def search(world: World, call: Call) -> Reply:
    options = validation.search(call.body)
    world.require_credits(call.account, SEARCH_PRICE)
    query, day = options["query"], world.settings["day"]
    answer = content.answer(query, day) if options.get("include_answer", True) else None
    results = content.sources(query, day, options.get("max_results", 5))
    world.settle(world.charge(call, "search", query, SEARCH_PRICE), answer=answer)
    return Document({"query": query, "answer": answer, "results": results, **_usage(call, SEARCH_PRICE)})


def extract(world: World, call: Call) -> Reply:
    urls = validation.extract(call.body)["urls"]
    _require_idempotency_key(call)
    key = (call.account, call.idempotency_key)
    if key not in world.extracts_by_key:
        price = EXTRACT_PRICE * len(urls)
        world.require_credits(call.account, price)
        world.settle(world.charge(call, "extract", " ".join(urls), price))
        message = simulated("The page could not be fetched.")
        error = {"code": "fetch_failed", "message": message, "needs_browser": True}
        world.extracts_by_key[key] = {
            "results": [_extracted(url) for url in urls if "fail" not in url],
            "failed": [{"url": url, "error": error} for url in urls if "fail" in url],
            **_usage(call, price),
        }
    return Document(world.extracts_by_key[key])


def build(world: World, call: Call) -> Reply:
    url = validation.build(call.body)["url"]
    world.require_room(call.account)
    plan = world.next_plan("build", url)
    if world.balance(call.account) <= 0:
        plan = replace(plan, outcome="insufficient_credits")  # documented as a failed build, not a 402
    job = Build(call.account, url, plan)
    world.launch(call, "build", job, BUILD_PRICE)
    return Document(job.receipt(), 202)


def snapshot(world: World, call: Call) -> Reply:
    if not world.settings["snapshot_endpoint"]:
        raise Refusal("not_found", simulated("No such route."))
    return Document(_own_job(world, call, Build).snapshot)


def events(world: World, call: Call) -> Reply:
    return Stream(_own_job(world, call, Build))


def agents(world: World, call: Call) -> Reply:
    builds = [job for job in world.jobs.values() if isinstance(job, Build) and job.account == call.account]
    bots = [{"slug": job.answer(), "name": job.title} for job in builds if job.answer()]
    return Document({"bots": bots, "pagination": {"limit": len(bots), "offset": 0, "total": len(bots)}})


ENDPOINTS: dict[Route, tuple[str, str, Callable[[World, Call], Reply]]] = {
    "research": ("POST", "/v1/research", research),
    "status": ("GET", "/v1/research/{id}", status),
    "stream": ("GET", "/v1/research/{id}/stream", stream),
    "search": ("POST", "/v1/search", search),
    "extract": ("POST", "/v1/extract", extract),
    "build": ("POST", "/v1/agents/from-url", build),
    "snapshot": ("GET", "/v1/agents/builds/{id}", snapshot),
    "events": ("GET", "/v1/agents/builds/{id}/events", events),
    "agents": ("GET", "/v1/agents", agents),
}


def _reply_form(world: World, plan: Plan, call: Call) -> str:
    if plan.reply != "auto":
        return plan.reply
    if call.body.get("depth") == "deep" and world.settings["job_ids"]:
        return "job"
    wants_stream = call.body.get("stream") or "text/event-stream" in call.headers.get("accept", "")
    return "stream" if wants_stream else "json"


def _own_job(world: World, call: Call, kind: type[J]) -> J:
    job = world.jobs.get(call.job_id)
    if kind is Build and isinstance(job, Build) and job.account != call.account:
        raise Refusal("forbidden", simulated("This build belongs to another organisation."), 403)
    if not isinstance(job, kind) or job.account != call.account:
        raise Refusal("not_found", simulated(f"This account has no job {call.job_id}."))
    return job


def _require_idempotency_key(call: Call) -> None:
    if not call.idempotency_key:
        raise Refusal("invalid_request", simulated("This call needs an Idempotency-Key header."))


def _usage(call: Call, price: float) -> Json:
    return {"request_id": call.request_id, "credits_used": price, "latency_ms": 1}


def _extracted(url: str) -> Json:
    return {
        "url": url,
        "markdown": content.page(url),
        "method": "simulated",
        "content_type": "text/html",
        "status": 200,
        "metadata": {"title": simulated("A made-up page"), "canonical": url, "language": "en"},
    }
