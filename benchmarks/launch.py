"""Run a command; print its exit status, wall seconds and peak resident bytes.

Usage: `python -I -S launch.py MEMORY_CAP_BYTES COMMAND...`, with 0 for no cap. The command's output
goes to the file `stdout`. A child starts with its parent's peak memory, so commands are started
from this tiny process and not from pytest.
"""

import os
import resource
import sys
import time

cap, *command = sys.argv[1:]
if int(cap):
    resource.setrlimit(resource.RLIMIT_DATA, (int(cap), int(cap)))
output = (os.POSIX_SPAWN_OPEN, 1, "stdout", os.O_WRONLY | os.O_CREAT, 0o600)
start = time.perf_counter()
_, status, usage = os.wait4(
    os.posix_spawn(command[0], command, os.environ, file_actions=[output]), 0
)
seconds = time.perf_counter() - start
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(os.waitstatus_to_exitcode(status), seconds, peak)
