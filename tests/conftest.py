import os
import signal

import pytest

pytest_plugins = ["brime_common.testing.fixtures"]

# A shell starts a background job with SIGINT ignored, which the processes that tests interrupt inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

if not os.environ.get("BRIME_PIPELINES_SPEND_CREDITS"):
    os.environ.pop("BRIME_LEDGER", None)  # simulated charges must not reach a real ledger


@pytest.fixture(params=[False, True], ids=["inline", "job_ids"])
def job_ids(request):
    """Whether the simulator gives deep research a job id. Every money guarantee must hold either way."""
    return request.param
