import contextlib

import pytest

from ort_client import OURS, THEIRS, Client


@pytest.fixture(scope="session")
def ours():
    return Client(OURS)


@pytest.fixture
def renew_environment(ours):
    """Replaces the environment until the test ends, by calling an entry that makes one."""
    with contextlib.ExitStack() as stack:
        yield lambda *call: stack.enter_context(ours.new_environment(*call))


@pytest.fixture(scope="session", params=["cameo", "onnxruntime"])
def ort(request, ours):
    """Each library in turn, so that what a test expects is known to be what ONNX Runtime does."""
    return ours if request.param == "cameo" else Client(THEIRS)
