"""Brainstormer's agent builds."""

from operator import itemgetter
from typing import Never

from brime_common import BuildJob, BuildResult
from brime_common.adapter import BUILD, Duration, Follow, arguments

from ..call import Call
from ..credentials import BrainstormerCredentials, brainstormer_client
from ..factory import async_task, sync_task


async def _build_agent(
    url: str,
    *,
    credentials: BrainstormerCredentials | None = None,
    report: bool = True,
    turnstile_token: str | None = None,
    follow: Follow | None = None,
    poll_interval: Duration | None = None,
    max_poll_interval: Duration | None = None,
    wait_timeout: Duration | None = None,
    max_attempts: int | None = None,
    accept_partial: bool | None = None,
    idempotency_key: str | None = None,
    **unknown: Never,
) -> BuildResult:
    """Build a Brainstormer agent from a channel, and wait for it. A retry does not build a second.

    Args:
        url: A YouTube or Instagram channel.
        credentials: The account's block. By default the key comes from `BRAINSTORMER_API_KEY`.
        report: False turns off progress lines, artifacts and events.
        turnstile_token: For an instance that asks for one. It works only once.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `research`.
    """
    keywords = arguments(locals(), "credentials", "report")
    async with Call(brainstormer_client(credentials), "brainstormer.build", url, report) as call:
        await call.prepare(BUILD, keywords)
        result: BuildResult = await call.buy(BUILD)
        return call.completed(result)


async def _wait_for_build(
    build_id: str | BuildJob,
    *,
    credentials: BrainstormerCredentials | None = None,
    report: bool = True,
    follow: Follow | None = None,
    poll_interval: Duration | None = None,
    max_poll_interval: Duration | None = None,
    wait_timeout: Duration | None = None,
    max_attempts: int | None = None,
    accept_partial: bool | None = None,
    idempotency_key: str | None = None,
    **unknown: Never,
) -> BuildResult:
    """Wait for a build that was started elsewhere.

    Args:
        build_id: The build's id, or what a client's `submit` returned.
        credentials: The account's block. By default the key comes from `BRAINSTORMER_API_KEY`.
        report: False turns off progress lines, artifacts and events.
        follow, poll_interval, max_poll_interval, wait_timeout, max_attempts, accept_partial,
            idempotency_key: The waiting options, as for `research`.
    """
    options = arguments(locals(), "build_id", "credentials", "report")
    async with Call(brainstormer_client(credentials), "brainstormer.build", _id_of(build_id), report) as call:
        return call.completed(await call.follow(BUILD, _id_of(build_id), options))


def _id_of(build: str | BuildJob) -> str:
    return build.build_id if isinstance(build, BuildJob) else build


build_agent = sync_task(_build_agent, itemgetter("url"))
abuild_agent = async_task(_build_agent, itemgetter("url"))
wait_for_build = sync_task(_wait_for_build, lambda given: _id_of(given["build_id"]))
await_for_build = async_task(_wait_for_build, lambda given: _id_of(given["build_id"]))
