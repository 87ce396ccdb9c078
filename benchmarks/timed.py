"""`python -m benchmarks.timed REPORT COMMAND…` writes the command's wall seconds, CPU seconds and peak MB."""

import os
import resource
import sys
import time

report, *command = sys.argv[1:]
_, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))

began = time.time()
_, status, used = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
with open(report, "w") as file:  # noqa: PTH123
    print(time.time() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
