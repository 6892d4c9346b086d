import pytest

from ort_client import OURS, THEIRS, Client


@pytest.fixture(scope="session")
def ours():
    return Client(OURS)


@pytest.fixture(scope="session", params=["cameo", "onnxruntime"])
def ort(request, ours):
    """Each library in turn, so that what a test expects is known to be what ONNX Runtime does."""
    return ours if request.param == "cameo" else Client(THEIRS)
