#!/bin/sh
# Installs a cross-build, and uses it by each route. Usage: cross.sh BUILD_DIR TOOLCHAIN_FILE RUST_TARGET
set -eu
build=$1 toolchain=$2 target=$3
# shellcheck source=tests/install/support.sh
. "$(dirname "$0")/support.sh"

prefix=$scratch/tree
cmake --install "$build" --prefix "$prefix" >/dev/null
export PKG_CONFIG_PATH="$prefix/lib/pkgconfig"
unset WINEPATH
case $target in
*-windows-*) suffix=.exe found="WINEPATH=$prefix/bin" ;;
*) suffix='' found="LD_LIBRARY_PATH=$prefix/lib" ;;
esac

# Only the first of these lets the program $1 find the shared library.
with_library() {
    # shellcheck disable=SC2086 # a list of words
    env "$found" $EMULATOR "./$1$suffix" "$2"
}

alone() {
    $EMULATOR "./$1$suffix" "$2"
}

compile cameo -o shared
reads_the_digit with_library shared
if alone shared digits.onnx >/dev/null 2>&1; then fail "the shared library is found where it should not be"; fi
compile cameo-static -o static
reads_the_digit alone static

cmake -B consumer --log-level=WARNING -DCMAKE_TOOLCHAIN_FILE="$toolchain" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build consumer >/dev/null
reads_the_digit with_library consumer/first_shared
reads_the_digit alone consumer/first_static

rustc --edition 2024 --crate-type staticlib --target "$target" neighbour.rs
compile cameo-static -o neighbours -Wl,--whole-archive libneighbour.a -Wl,--no-whole-archive -Wl,--strip-debug
reads_the_digit alone neighbours
prints '^the neighbour caught a panic$' alone neighbours digits.onnx
