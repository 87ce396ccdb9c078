"""Keys come from the environment only: other users of a machine can read a command's arguments."""

import os

from brime_common.engine.facts import Api
from brime_common.errors import InvalidInput


def has_key(api: Api) -> bool:
    return bool(os.environ.get(f"{api.variable_prefix}_API_KEY", "").strip())


def require_key(api: Api) -> None:
    if not has_key(api):
        raise InvalidInput(
            f"{api.variable_prefix}_API_KEY is not set. "
            "To try things without a key, see `brime-pipelines simulate`."
        )
