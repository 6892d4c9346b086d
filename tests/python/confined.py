"""Loads, builds and runs a model in child processes, whose memory is capped or measured.

Each line of input is a JSON list: the path of a model, the N for its one input `n`, and its memory limit. Each line
of output lists what became of the children. Without a limit, each may take more addresses than the last,
until the system refuses nothing.
"""

import json
import os
import re
import resource
import sys
from pathlib import Path

import numpy as np

from binding import CameoError, Model

GROWTH = float(os.environ.get("CAMEO_GROWTH", "1.4"))


def status(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) << 10


def attempt(path, n, limit, allowance):
    feeds, before = {"n": np.int64([n])}, status("VmRSS") - status("RssFile")
    if allowance:
        resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + allowance, resource.RLIM_INFINITY))
    try:
        Model(path, memory_limit=limit).session.run(feeds, ())
        reason = None
    except CameoError as error:
        reason = error.reason
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    # Without the library's code, of which the system maps more or less around each page that is used.
    return {"allowance": allowance, "reason": reason, "peak": status("VmHWM") - status("RssFile") - before}


def in_child(*arguments):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, json.dumps(attempt(*arguments)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        outcome, code = pipe.read(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return json.loads(outcome) if outcome else {"reason": f"the child for {arguments} ended with {code}"}


def outcomes(path, n, limit):
    allowance = 0 if limit else 1 << 20
    while True:
        yield (outcome := in_child(path, n, limit, allowance))
        if outcome["reason"] != "out_of_memory" or not 0 < allowance < 4 << 30:
            return
        allowance = int(allowance * GROWTH)


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(list(outcomes(*json.loads(line)))), flush=True)
