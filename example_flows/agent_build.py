"""Build an agent from the first channel that has public content."""

import sys

from prefect import flow, get_run_logger

from brime_common import JobError
from brime_prefect import build_agent


@flow
def first_usable_agent(channels: list[str]) -> str:
    for channel in channels:
        try:
            return build_agent(channel).agent_slug
        except JobError as error:
            # Other codes, such as `plan_limit`, would end the same way for every channel.
            if error.code not in ("private_or_empty", "unsupported_url"):
                raise
            get_run_logger().warning("Skipping a channel: %s", error)
    raise ValueError("None of the channels has public content.")


if __name__ == "__main__":
    print(first_usable_agent(sys.argv[1:]))
