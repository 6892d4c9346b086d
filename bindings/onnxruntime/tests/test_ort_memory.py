"""When a session gives its working memory back."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from confined import status
from support import parse

TEXT = "g (int64[1] n) => (float y) { a = Expand(one, n) b = Erf(a) y = ReduceMax <keepdims = 0> (b) }"
FILL, LARGE = parse(TEXT, one=np.float32(1)), 200 << 20


@pytest.mark.parametrize("switch", [None, "session", "run"])
def test_a_run_keeps_its_memory_unless_told_not_to(ours, switch):
    options, run_options, before = ours.CreateSessionOptions(), ours.CreateRunOptions(), status("VmRSS")
    if switch == "session":
        ours.DisableCpuMemArena(options)
    if switch == "run":
        ours.AddRunConfigEntry(run_options, "memory.enable_memory_arena_shrinkage", "gpu:0;cpu:0")
    session = ours.session(FILL, options)
    ours.run(session, options=run_options, n=np.int64([LARGE // 4]))
    assert (status("VmRSS") - before > LARGE // 2) == (switch is None)
    ours.ReleaseSession(session)


def test_the_clones_of_a_burst_are_freed(ours):
    session, before = ours.session(FILL), status("VmRSS")
    with ThreadPoolExecutor(3) as threads:
        while status("VmRSS") - before < 3 * LARGE // 2:
            list(threads.map(lambda _: ours.run(session, n=np.int64([LARGE // 4])), range(3)))
    for _ in range(20):
        ours.run(session, n=np.int64([1]))
    assert status("VmRSS") - before < LARGE // 2
    ours.ReleaseSession(session)
