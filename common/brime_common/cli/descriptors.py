"""Each job in flight holds a connection, and the usual soft limit on open files is 256 or 1,024."""

import sys
from contextlib import suppress

SPARE = 128  # for storage and Python itself


def make_room_for(jobs: int) -> None:
    """Raise the soft limit as far as it needs to go, and can. A batch fits itself to the result."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * jobs + SPARE  # a job may ask for its status while its stream is open
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a lower ceiling than it reports
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
