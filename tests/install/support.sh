# shellcheck shell=sh
# What the scripts beside this one share. Each works in a new folder outside the checkout, as a user's project.

checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$checkout/examples-c/first.c" "$checkout/examples-c/digits.onnx" "$checkout/tests/install/consumer/"* "$scratch"
cd "$scratch" || exit
unset LD_LIBRARY_PATH PKG_CONFIG_PATH GI_TYPELIB_PATH PYTHONPATH

fail() {
    echo "$*" >&2
    exit 1
}

# prints PATTERN COMMAND...
prints() {
    pattern=$1
    shift
    said=$("$@" 2>&1) || fail "$* failed: $said"
    printf '%s\n' "$said" | grep -Eq -- "$pattern" || fail "$* did not print /$pattern/: $said"
}

# The command is a build of first.c, which draws a 1.
reads_the_digit() {
    prints '^1: (1\.00|0\.9)' "$@" digits.onnx
}

# The same, for a program that must not need the shared library.
reads_the_digit_alone() {
    if readelf --dynamic "$1" | grep -q libcameo; then fail "$1 needs the shared library"; fi
    reads_the_digit "$1"
}

tool_reads_the_digit() {
    python3 -c 'import struct, sys
header = repr({"descr": "<f4", "fortran_order": False, "shape": (1, 1, 28, 28)}).ljust(117).encode() + b"\n"
stroke = [5 <= row < 23 and column in (13, 14) for row in range(28) for column in range(28)]
sys.stdout.buffer.write(b"\x93NUMPY\1\0" + struct.pack("<H118s784f", 118, header, *stroke))' >stroke.npy
    "$1" run digits.onnx stroke.npy --json >result.json
    prints '^1$' python3 -c 'import json
scores = json.load(open("result.json"))["outputs"][0]["values"]
print(scores.index(max(scores)))'
}

# compile PKG_CONFIG_ARGUMENTS CC_ARGUMENTS...
compile() {
    # shellcheck disable=SC2086 # a list of words
    flags=$(pkg-config --cflags --libs $1)
    shift
    # pkg-config quotes its output for a shell.
    eval "\"\${CC:-cc}\" first.c \"\$@\" $flags"
}

# Builds the user's CMake project with these arguments, and runs its programs.
build_with_cmake() {
    cmake -B consumer --log-level=WARNING "$@"
    cmake --build consumer
    reads_the_digit consumer/first_shared
    reads_the_digit_alone consumer/first_static
}

python_reads_the_digit() {
    cp "$checkout/bindings/glib/examples/classify.py" .
    prints '^class 1: ' env PYTHONDONTWRITEBYTECODE=1 "$@" /usr/bin/python3 classify.py digits.onnx
}
