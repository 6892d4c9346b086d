"""The cuda backend without a GPU. CUDA is started once in a process, so each test starts a process."""

import ctypes.util
import json
import subprocess
import sys

import pytest

import mock_cuda
from binding import RESOURCE_EXHAUSTED, ROOT, UNAVAILABLE
from support import why_unusable

if "this build lacks" in (problem := why_unusable("cuda") or ""):
    pytest.skip(problem, allow_module_level=True)

HOST = """
import json, sys
from binding import ROOT, CameoError, Model
from c_api import call

def outcome(action):
    try:
        action()
    except CameoError as error:
        return error.code, str(error)

build = lambda: Model(ROOT / "examples-c/digits.onnx", backend="cuda", device=sys.argv[1])
print(json.dumps([outcome(lambda: call("check_backend", "cuda")), outcome(build), outcome(build)]))
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return mock_cuda.build(tmp_path_factory.mktemp("mock"))


@pytest.fixture
def outcomes(library, tmp_path):
    """The errors of checking the backend and of building a model, which must print nothing and fail alike again."""

    def of(device=0, **machine):
        environment = mock_cuda.machine(library, tmp_path, RUST_BACKTRACE=1, **machine)
        command = [sys.executable, "-c", HOST, str(device)]
        done = subprocess.run(command, env=environment, cwd=ROOT / "tests/python", capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        checked, built, built_again = json.loads(done.stdout)
        assert built == built_again
        return checked, built

    return of


def test_a_whole_machine_is_usable(outcomes):
    assert outcomes() == (None, None)


@pytest.mark.parametrize(
    "machine, words",
    [
        ({"without": "libcuda.so"}, "the NVIDIA driver could not be loaded: libcuda.so.1"),
        ({"without": "libcudart.so"}, "the CUDA runtime could not be loaded: libcudart.so.13"),
        ({"without": "libnvrtc.so"}, "NVRTC could not be loaded: libnvrtc.so.13"),
        ({"without": "libcublas.so"}, "cuBLAS could not be loaded: libcublas.so.13"),
        ({"without": "libcudnn.so"}, "cuDNN could not be loaded: libcudnn.so.9"),
        ({"without": "libcudnn_graph.so.9"}, "a part of cuDNN 9 could not be loaded: libcudnn_graph.so.9"),
        ({"without": "cuda_fp16.h"}, "header cuda_fp16.h is not in"),
        ({"without": "cccl/cuda/std/cstdint"}, "header cuda/std/cstdint is not in"),
        ({"MOCK_GPUS": 0}, "finds no GPU"),
        ({"MOCK_GPUS": 0, "MOCK_INIT_STATUS": 0}, "finds no GPU"),
        ({"MOCK_INIT_STATUS": 34}, "failed with CUDA_ERROR_STUB_LIBRARY"),
        ({"MOCK_INIT_STATUS": 1234}, "failed with an unknown error (1234)"),
        ({"MOCK_DRIVER_VERSION": 12080}, "driver is too old: it is for CUDA 12.8, and 13 is needed"),
        ({"MOCK_CAPABILITY": 75}, "GPU is too old: its compute capability is 7.5"),
        ({"MOCK_RUNTIME_VERSION": 12040}, "(libcudart.so) is of CUDA 12.4"),
        ({"MOCK_NVRTC_VERSION": 12000}, "(libnvrtc.so) is of CUDA 12.0"),
        ({"MOCK_CUBLAS_VERSION": 14000}, "(libcublas.so) is of CUDA 14.0"),
        ({"MOCK_CUDNN_VERSION": 12090}, "(libcudnn.so) is of CUDA 12.9"),
    ],
)
def test_what_is_missing_is_named(outcomes, machine, words):
    missing = machine.get("without", "")
    if missing.startswith("lib") and ctypes.util.find_library(missing.removeprefix("lib").split(".")[0]):
        pytest.skip(f"this machine has a real {missing}")
    checked, (code, message) = outcomes(**machine)
    assert checked == [code, message] and code == UNAVAILABLE and words in message


@pytest.mark.parametrize(
    "machine, code, words",
    [
        ({"device": 2, "MOCK_GPUS": 2}, UNAVAILABLE, "there is no GPU 2: the NVIDIA driver finds 2"),
        ({"device": 1, "MOCK_GPUS": 2}, UNAVAILABLE, "CUDA_VISIBLE_DEVICES"),
        ({"XDG_CACHE_HOME": __file__}, UNAVAILABLE, f"Failed to create {__file__}"),
        ({"MOCK_CUBLAS_STATUS": 1}, UNAVAILABLE, "CUBLAS_STATUS_NOT_INITIALIZED"),
        ({"MOCK_CUBLAS_STATUS": 3}, RESOURCE_EXHAUSTED, "the GPU is out of memory"),
    ],
)
def test_what_only_building_a_model_finds(outcomes, machine, code, words):
    checked, built = outcomes(**machine)
    assert checked is None and built[0] == code and words in built[1] and "backtrace" not in built[1]


def test_the_tests_that_need_a_gpu_pass_on_the_mock(library, tmp_path):
    files = ["tests/cuda", "tests/python/test_tract_backend.py", "tests/python/test_cuda.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "cuda", *files]
    done = subprocess.run(command, env=mock_cuda.machine(library, tmp_path), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr
