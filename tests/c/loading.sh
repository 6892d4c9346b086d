#!/bin/sh
# Checks what examples-c/load.c says of each kind of file. Usage: loading.sh SOURCE_DIR LOAD LIBRARY
set -eu
source=$1 load=$2 library=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "$*" >&2
    exit 1
}

# expect STATUS PATTERN COMMAND...
expect() {
    status=$1 pattern=$2
    shift 2
    said=$($EMULATOR "$@" 2>&1) && got=0 || got=$?
    [ "$got" = "$status" ] || fail "$* ended with $got: $said"
    printf '%s\n' "$said" | tr -d '\r' | tail -n 1 | grep -Eq "$pattern" || fail "$* did not end with /$pattern/: $said"
}

if "$OBJDUMP" -p "$load" | grep -Eq '(NEEDED|DLL Name:) .*cameo'; then fail "the example is linked to the library"; fi

echo "not a library" >"$scratch/text.so"
echo "int answer = 42;" | "$CC" -shared -fPIC -x c - -o "$scratch/other.so"
echo "void *cameo_get_api(unsigned version) { return 0; }" | "$CC" -shared -fPIC -x c - -o "$scratch/tableless.so"
# The same program from the future, for which the real library is too old.
version=$(sed -n 's/^#define CAMEO_API_VERSION //p' "$source/include/cameo/cameo.h")
mkdir "$scratch/cameo"
sed -e "s/^\(#define CAMEO_API_VERSION\) .*/\1 $((version + 2))/" -e 's/^\(#define CAMEO_VERSION\) .*/\1 "99.0.0"/' \
    "$source/include/cameo/cameo.h" >"$scratch/cameo/cameo.h"
case $load in
*.exe) future=$scratch/future.exe dl=-lshell32 ;;
*) future=$scratch/future dl=-ldl ;;
esac
"$CC" -I"$scratch" "$source/examples-c/load.c" $dl -o "$future"
ln -s "$library" "$scratch/камея 1.so"

expect 0 "of 49 is 7$" "$load" "$scratch/камея 1.so"
expect 1 "missing.so: no such file" "$load" "$scratch/missing.so"
expect 1 "text.so: cannot be loaded" "$load" "$scratch/text.so"
expect 1 "other.so: not Cameo" "$load" "$scratch/other.so"
expect 1 "too old: it has API version 0 .* needs $version " "$load" "$scratch/tableless.so"
expect 1 "too old: it has API version $version \(Cameo [0-9.]+\), .* needs $((version + 2)) \(Cameo 99.0.0\)" \
    "$future" "$library"
expect 0 "of 49 is 7$" "$load" "$scratch/missing.so" "$scratch/other.so" "$scratch/tableless.so" "$library"
