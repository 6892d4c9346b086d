"""How the library is linked, and its table."""

import ctypes as c
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from binding import ROOT, TOOL
from ort_client import INVALID_ARGUMENT, LAYOUT, NOT_IMPLEMENTED, OURS, THEIRS, VERSION, Client, Status, fails, text
from support import parse

EXPORTS = {"OrtGetApiBase", "OrtSessionOptionsAppendExecutionProvider_CPU"}
SERVED = set(re.findall(r"^ +(\w+): ", (ROOT / "bindings/onnxruntime/src/table.rs").read_text(), re.MULTILINE))
PROGRAM = """
#include <stdio.h>
#include <string.h>
typedef const char *(*Entry)(void);
const struct { const Entry *(*api)(unsigned); } *OrtGetApiBase(void);
int main(void) { return puts(strncmp(OrtGetApiBase()->api(16)[ENTRY](), "Cameo", 5) ? "theirs" : "ours") < 0; }
""".replace("ENTRY", str([*LAYOUT].index("GetBuildInfoString")))


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True, **options).stdout


def test_it_exports_what_onnx_runtime_does():
    for library in OURS, THEIRS:
        symbols = output("nm", "--dynamic", "--defined-only", library)
        assert set(re.findall(r" [^A] (\w+)", symbols)) == EXPORTS
    dynamic = output("readelf", "--dynamic", OURS)
    assert "[libonnxruntime.so.1]" in dynamic and "libcameo" not in dynamic


def test_a_lone_copy_runs_a_model(tmp_path):
    lone = Client(shutil.copy(OURS, tmp_path / "renamed.so"))
    assert lone.run(lone.session(parse("g (float x) => (float y) { y = Neg(x) }")), x=np.array(2, np.float32)) == [-2]


@pytest.mark.parametrize("release", ["1.16.3", "1.19.0", "1.24.4", "wheel"])
def test_a_linked_program_is_switched_by_its_environment(tmp_path, release):
    original = tmp_path / f"libonnxruntime.so.{release if release == '1.16.3' else 1}"
    if release == "wheel":
        original.symlink_to(THEIRS)
    else:
        (tmp_path / "map").write_text(f"VERS_{release} {{ global: OrtGetApiBase; }};")
        options = f"-Wl,-soname,{original.name},--version-script={tmp_path}/map"
        output("cc", "-shared", "-xc", "-", options, "-o", original, input="void OrtGetApiBase(void) {}")
    program = tmp_path / "program"
    output(
        "cc", "-xc", "-", "-xnone", original, f"-Wl,--enable-new-dtags,-rpath,{tmp_path}", "-o", program, input=PROGRAM
    )
    assert output(program, env={**os.environ, "LD_LIBRARY_PATH": str(OURS.parent)}) == "ours\n"
    if release == "wheel":
        assert (
            output(program) == "theirs\n" and output(program, env={**os.environ, "LD_PRELOAD": str(OURS)}) == "ours\n"
        )
    assert output(*TOOL, "exec", "--", program) == "ours\n"


def execute(script):
    return subprocess.run([*TOOL, "exec", "--", sys.executable, "-c", script], capture_output=True, text=True)


def test_exec_switches_a_library_that_is_opened_by_its_path():
    done = execute(f"import ctypes; ctypes.CDLL('{THEIRS}'); print(open('/proc/self/maps').read()); exit(7)")
    assert done.returncode == 7 and "the switch took" in done.stderr and "did not" not in done.stderr
    assert OURS.name in done.stdout and THEIRS.name not in done.stdout


@pytest.mark.parametrize(
    ("script", "words"), [("pass", "did not take"), ("import onnxruntime", "install_as_onnxruntime")]
)
def test_exec_says_what_to_do_where_it_cannot_switch(script, words):
    done = execute(script)
    assert done.returncode == 0 and words in done.stderr and "took" not in done.stderr


def test_exec_passes_a_signal_on():
    done = execute("import os, time; time.sleep(0.2); os.kill(os.getppid(), 15); time.sleep(10)")
    assert done.returncode == 128 + 15


def test_each_version_up_to_the_newest_is_served(ours, capfd):
    assert all(ours.get_api(version) for version in range(1, VERSION + 1))
    assert not ours.get_api(0) and not ours.get_api(VERSION + 1)
    assert f"version {VERSION + 1} was asked for" in capfd.readouterr().err


def test_every_entry_survives_nulls_and_one_that_is_not_served_says_so(ours):
    assert len(LAYOUT) > 400 and all(ours.table.values())
    for name, (parameters, result) in LAYOUT.items():
        if name == "CreateStatus":
            continue
        try:
            returned = getattr(ours, name)(*[0] * len(parameters))
        except Status as status:
            refused = status.code == NOT_IMPLEMENTED and str(status).startswith(f"{name} is not implemented")
            assert status.code == INVALID_ARGUMENT if name in SERVED else refused, name
        else:
            assert name in SERVED or (result != "OrtStatusPtr" and not returned), name


def test_a_status_keeps_its_code_and_message(ort):
    with fails(6, "^Ünusual$"):
        ort.check(ort.CreateStatus(6, "Ünusual"))


def test_the_cpu_is_a_provider_and_others_fail(ort):
    providers, count = ort.GetAvailableProviders()
    assert c.cast(providers, c.POINTER(c.c_char_p))[count - 1] == b"CPUExecutionProvider"
    ort.ReleaseAvailableProviders(providers, count)
    options = ort.CreateSessionOptions()
    assert ort.library.OrtSessionOptionsAppendExecutionProvider_CPU(c.c_void_p(options), 1) == 0
    ort.SessionOptionsAppendExecutionProvider(options, "CPU", None, None, 0)
    with fails(INVALID_ARGUMENT):
        ort.SessionOptionsAppendExecutionProvider(options, "Abacus", None, None, 0)
    with fails(pattern="CUDA"):
        ort.CreateCUDAProviderOptions()

    devices, count = ort.GetEpDevices(ort.environment)
    device = c.c_void_p.from_address(devices)
    assert count == 1 and text(ort.EpDevice_EpName(device)) == "CPUExecutionProvider"
    assert ort.HardwareDevice_Type(ort.EpDevice_Device(device)) == 0
    ort.SessionOptionsAppendExecutionProvider_V2(options, ort.environment, devices, 1, None, None, 0)


def test_pairs_are_replaced_removed_and_listed(ort):
    pairs = ort.CreateKeyValuePairs()
    for key, value in ("b", "1"), ("a", "2"), ("c", "3"), ("b", "4"):
        ort.AddKeyValuePair(pairs, key, value)
    ort.RemoveKeyValuePair(pairs, "a")
    *lists, count = ort.GetKeyValuePairs(pairs)
    keys, values = ((c.c_char_p * count).from_address(address) for address in lists)
    assert dict(zip(keys, values, strict=True)) == {b"b": b"4", b"c": b"3"}
    assert [text(ort.GetKeyValue(pairs, key)) for key in "ab"] == [None, "4"]
