#!/bin/sh
# Checks that cameo.hpp reaches all of cameo.h. Usage: whole.sh SOURCE_DIR TEST_PROGRAM
#
# The compiler keeps only the inline functions that are used, and the tests call no C function
# themselves. So their program imports a function only if a test reaches it through the C++ API.
set -eu
cd "$1"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Fails if the file $1 has a line that $2 lacks.
require() {
    lacking=$(grep -vxFf "$2" "$1") || return 0
    printf '%s:\n%s\n' "$3" "$lacking" >&2
    exit 1
}

cc -E -P include/cameo/cameo.h | grep -o 'cameo_[a-z0-9_]*(' | tr -d '(' >"$scratch/functions"
test -s "$scratch/functions"
if grep -nwFf "$scratch/functions" tests/cpp/*pp >&2; then
    echo "those tests name a C function" >&2
    exit 1
fi
nm --dynamic --undefined-only "$2" | awk '{ sub(/@.*/, "", $2); print $2 }' >"$scratch/imported"
require "$scratch/functions" "$scratch/imported" "these need a wrapper in include/cameo/cpp, and its use in tests/cpp"

sed -n '/^#define CAMEO_VERSION/d; s/^#define \(CAMEO_[A-Z0-9_]*\) .*/\1/p' include/cameo/cameo.h >"$scratch/constants"
grep -oh 'CAMEO_[A-Z0-9_]*' include/cameo/cameo.hpp include/cameo/cpp/* >"$scratch/named"
require "$scratch/constants" "$scratch/named" "these need a name in include/cameo/cpp"
