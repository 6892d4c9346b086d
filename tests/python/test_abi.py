"""The ABI against its baseline, and that the check notices each kind of break."""

import re
import subprocess
import sys

import pytest

from binding import LIBRARY, ROOT

HEADER = (ROOT / "include/cameo/cameo.h").read_text()


def check(*arguments):
    command = [sys.executable, ROOT / "scripts/abi.py", "--library", LIBRARY, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def check_changed_header(tmp_path, pattern, replacement):
    changed = re.sub(pattern, replacement, HEADER)
    assert changed != HEADER
    (tmp_path / "cameo.h").write_text(changed)
    return check("--header", tmp_path / "cameo.h")


def test_the_abi_has_only_grown():
    done = check()
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("pattern", "replacement", "broken"),
    [
        (r"void cameo_delete_model\(.*;", "", "declaration void cameo_delete_model("),
        (r"int32_t cameo_error_get_code", "int64_t cameo_error_get_code", "cameo_error_get_code"),
        (r"cameo_get_api\(uint32_t", "cameo_get_api(uint64_t", "cameo_get_api(uint32_t)"),
        (r"cameo_model_clone\(const ", "cameo_model_clone(", "cameo_model_clone(const cameo_model *,"),
        (r"CAMEO_NOT_FOUND 5", "CAMEO_NOT_FOUND 55", "constant CAMEO_NOT_FOUND 5"),
        (r"CAMEO_API_VERSION \d+", "CAMEO_API_VERSION 0", "table version 1"),
        (r"typedef int32_t cameo_dtype", "typedef int8_t cameo_dtype", "cameo_dtype"),
        (
            r"\(\*cameo_release_callback\)\(",
            "(*cameo_release_callback)(int first, ",
            "(*cameo_release_callback)(void *)",
        ),
        (r"(.*\(\*error_get_message\).*\n)(.*\n)", r"\2\1", "field cameo_api[1]"),
        (r"struct cameo_api \{", r"\g<0> void (*first)(void);", "field cameo_api[0]"),
    ],
)
def test_a_changed_header_is_refused(tmp_path, pattern, replacement, broken):
    done = check_changed_header(tmp_path, pattern, replacement)
    assert done.returncode == 1 and broken in done.stderr


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"\n\};", "\n    void (*later)(void);\n};\nvoid cameo_later(void);\n#define CAMEO_LATER 1"),
        (r"CAMEO_API_VERSION \d+", "CAMEO_API_VERSION 99"),
        (r"CAMEO_VERSION_MINOR \d+", "CAMEO_VERSION_MINOR 99"),
        (r"\bsize_t rank\b", "size_t dim_count"),
    ],
)
def test_growth_and_new_names_of_parameters_pass(tmp_path, pattern, replacement):
    done = check_changed_header(tmp_path, pattern, replacement)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("script", ["CAMEO_1 { local: cameo_model_run; *; };", "CAMEO_2 { cameo_model_run; };"])
def test_an_export_that_is_gone_or_has_another_version_is_refused(tmp_path, script):
    (tmp_path / "stub.c").write_text("void cameo_model_run(void) {}")
    (tmp_path / "stub.map").write_text(script)
    subprocess.run(["cc", "-shared", "stub.c", "-Wl,--version-script=stub.map"], cwd=tmp_path, check=True)
    done = check("--library", tmp_path / "a.out")
    assert done.returncode == 1 and "export cameo_model_run@CAMEO_1" in done.stderr
