#!/bin/sh
# Checks the shared library as a linker and a loader see it. Usage: linking.sh SOURCE_DIR BUILD_DIR
set -eu
library=$2/libcameo.so
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "$*" >&2
    exit 1
}

cc -E -P "$1/include/cameo/cameo.h" | grep -o 'cameo_[a-z0-9_]*(' | tr -d '(' | sort -u >"$scratch/declared"
# A version is a symbol too, of type A. A name without a version keeps its type, and so differs.
nm --dynamic --defined-only --with-symbol-versions "$library" | awk '$2 != "A" { print $2, $3 }' |
    sed 's/^T \(.*\)@@CAMEO_[0-9]*$/\1/' | sort >"$scratch/exported"
diff -u "$scratch/declared" "$scratch/exported" || fail "the exports are not the header's functions, each with a version"

readelf --dynamic "$library" | grep -q 'SONAME.*\[libcameo\.so\.1\]' || fail "the SONAME is not libcameo.so.1"
readelf --wide --program-headers "$library" | grep -q 'GNU_STACK.* RW ' || fail "the stack is executable"
if readelf --dynamic "$library" | grep NEEDED | grep -Ev '\[(lib(c|m|dl|rt|util|pthread|gcc_s)\.so|ld-linux)'; then
    fail "it needs more than the C library and libgcc"
fi

# Through pkg-config, without installing. Its output is quoted for a shell.
flags=$(PKG_CONFIG_PATH=$2 pkg-config --cflags --libs cameo)
eval "\"\${CC:-cc}\" \"\$1/examples-c/first.c\" -o \"\$scratch/first\" $flags"
${EMULATOR:-} "$scratch/first" "$1/examples-c/digits.onnx" >/dev/null
