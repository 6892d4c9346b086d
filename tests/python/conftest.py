import pytest

from support import why_unusable


@pytest.fixture(params=["tract", "cuda"])
def backend(request):
    """Each of those that hand the whole graph to tract."""
    if request.param == "cuda" and (problem := why_unusable("cuda")):
        pytest.skip(f"no GPU: {problem}")
    return request.param
