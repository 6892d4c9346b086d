"""Threads, signals, forks, and memory over many calls."""

import copy
import gc
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from binding import ROOT, cameo_onnx
from confined import status
from support import assert_agree, noise, parse

W = noise(64, 64)
DENSE = parse("g (float[N, 64] x) => (y) { y = MatMul(x, w) }", w=W).SerializeToString()
ENDLESS = parse("""g (bool go, float[9] x) => (y) {
    y = Loop("", go, x) <body = b (int64 i, bool on, float[9] h) => (on, next) { next = Sin(h) }>
}""").SerializeToString()


def test_four_threads_share_a_model():
    model = cameo_onnx.Model(DENSE, threads=2)

    def serve(thread):
        for run in range(300):
            x = noise(1 + (thread + run) % 40, 64, seed=thread)
            assert_agree(model.run({"x": x})["y"], x @ W)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(serve, range(4)))
    for _ in range(100):
        model.run({"x": W})
    assert len(model._idle) == 1


def test_a_million_calls_leak_nothing():
    model, x = cameo_onnx.Model(DENSE, threads=1), noise(1, 64)

    def calls(count):
        for number in range(count):
            model.run({"x": x})
            if number % 100 == 0:
                model.run({"x": x.tolist()})
                with pytest.raises(ValueError):
                    model.run({"x": x[0]})

    calls(10_000)
    gc.collect()
    memory, references = status("VmRSS"), sys.getrefcount(x)
    calls(1_000_000)
    gc.collect()
    assert status("VmRSS") - memory < 1 << 20
    assert sys.getrefcount(x) == references


def test_python_goes_on_during_a_run_and_cannot_enter_its_session():
    session, options = cameo_onnx.Model(ENDLESS).session(), cameo_onnx.RunOptions()
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(session.run, {"go": True, "x": noise(9)}, None, options)
        while not session._lock.locked():
            pass
        with pytest.raises(cameo_onnx.FailedPreconditionError, match="in use"):
            session.reset()
        options.cancel()
        assert isinstance(run.exception(), cameo_onnx.CancelledError)


@pytest.mark.parametrize("method", ["run", "profile"])
def test_ctrl_c_stops_a_run_and_the_model_goes_on(method, tmp_path):
    program = f"""
import os, signal, sys, threading
from binding import cameo_onnx
signal.signal(signal.SIGINT, signal.default_int_handler)
model = cameo_onnx.Model(sys.stdin.buffer.read())
try:
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    model.{method}({{"go": True, "x": [0] * 9}})
except KeyboardInterrupt:
    print(model.run({{"go": False, "x": [1] * 9}})["y"].sum())
"""
    done = subprocess.run(
        [sys.executable, "-c", program], input=ENDLESS, cwd=ROOT / "tests/python", capture_output=True, timeout=60
    )
    assert (done.stdout, done.stderr) == (b"9.0\n", b"")


forked_model = None


def run_in_child(rows):
    return forked_model.run({"x": noise(rows, 64 if rows else 1)})["y"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_multiprocessing_works_after_a_fork():
    global forked_model
    forked_model = cameo_onnx.Model(DENSE, threads=2)
    run_in_child(500)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_agree(pool.map(run_in_child, [1, 500, 900]), [noise(rows, 64) @ W for rows in (1, 500, 900)])
        with pytest.raises(cameo_onnx.InvalidArgumentError) as caught:
            pool.apply(run_in_child, [0])
    assert (caught.value.code, caught.value.reason) == (3, "shape_mismatch")


def test_a_timeout_is_a_timeout_error_that_can_be_pickled():
    with pytest.raises(TimeoutError) as caught:
        cameo_onnx.Model(ENDLESS).run({"go": True, "x": noise(9)}, run_options=cameo_onnx.RunOptions(timeout=0))
    again = pickle.loads(pickle.dumps(caught.value))
    assert (str(again), again.reason) == (str(caught.value), "timeout")


def test_a_model_cannot_be_copied_into_a_double_free():
    with pytest.raises(TypeError, match="cannot be pickled"):
        copy.deepcopy(cameo_onnx.Model(DENSE))


def test_the_package_holds_the_tool():
    command = [sys.executable, "-m", "cameo_onnx", "info"]
    folder = cameo_onnx.__path__[0] + "/.."
    good, bad = (
        subprocess.run([*command, ROOT / path], cwd=folder, capture_output=True, text=True)
        for path in ("examples-c/digits.onnx", "none")
    )
    assert (good.returncode, bad.returncode) == (0, 1) and "pixels" in good.stdout and bad.stderr.startswith("cameo: ")
