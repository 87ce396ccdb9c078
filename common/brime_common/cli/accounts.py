"""Keys come from the environment only: other users of a machine can read a command's arguments."""

import os

from brime_common.engine.service import Service
from brime_common.errors import InvalidInput


def has_key(service: Service) -> bool:
    return bool(os.environ.get(f"{service.variable_prefix}_API_KEY", "").strip())


def require_key(service: Service) -> None:
    if not has_key(service):
        raise InvalidInput(
            f"{service.variable_prefix}_API_KEY is not set. "
            "To try things without a key, see `brime-pipelines simulate`."
        )
