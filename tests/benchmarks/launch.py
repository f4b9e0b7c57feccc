"""`launch.py REPORT [NAME=VALUE ...] -- COMMAND ...` writes the command's exit status, seconds and peak KiB to REPORT.

Linux counts the peak memory of a process's parent into its own. So each command starts from this small process, and
not from the benchmark, which grows while it makes inputs.
"""

import os
import sys
import time

end = sys.argv.index("--")
report, *settings = sys.argv[1:end]
command = sys.argv[end + 1 :]
environment = os.environ | dict(setting.split("=", 1) for setting in settings)
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, environment), 0)
seconds = time.perf_counter() - start
with open(report, "w") as file:
    print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss, file=file)
