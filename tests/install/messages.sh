#!/bin/sh
# Checks what the configure step says when a tool is missing or too old.
set -eu
# shellcheck source=tests/install/support.sh
. "$(dirname "$0")/support.sh"

# configure STATUS PATTERN CMAKE_ARGUMENTS...
configure() {
    status=$1 pattern=$2
    shift 2
    cmake -S "$checkout" -B build -DCAMEO_EXAMPLES=OFF -DCAMEO_GLIB=OFF "$@" >said 2>&1 && got=0 || got=$?
    [ "$got" = "$status" ] || fail "cmake $* ended with $got: $(cat said)"
    # CMake wraps its errors.
    tr -s '\n ' ' ' <said | grep -Eq -- "$pattern" || fail "cmake $* did not say /$pattern/: $(cat said)"
}

printf '#!/bin/sh\necho "rustc 1.63.0"\n' >old-rustc
chmod +x old-rustc
advice='Cameo needs Rust [0-9.]+ or later\. Install it'

configure 1 "old-rustc is version 1.63.0. $advice" -DCAMEO_RUSTC="$scratch/old-rustc"
configure 1 "no-cargo does not give its version .*$advice" -DCAMEO_CARGO="$scratch/no-cargo"
configure 1 "cargo was not found. $advice" -DCAMEO_CARGO=
configure 1 "Rust has no target z80-cpm" -UCAMEO_CARGO -DCAMEO_RUST_TARGET=z80-cpm
configure 1 "rustup target add sparc64-unknown-linux-gnu" -DCAMEO_RUST_TARGET=sparc64-unknown-linux-gnu
configure 0 "THIRD-PARTY-LICENSES is off: python3 was not found" -DCAMEO_RUST_TARGET= -DCAMEO_PYTHON=
configure 0 "cameo-glib is off: the development files" -DCAMEO_GLIB=ON -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON
