#!/bin/sh
# Installs a build, moves the tree, and uses it by each route. Usage: tree.sh BUILD_DIR
set -eu
build=$(realpath "$1")
# shellcheck source=tests/install/support.sh
. "$(dirname "$0")/support.sh"

DESTDIR=$scratch/stage cmake --install "$build" --prefix /opt/cameo >/dev/null
prefix="$scratch/moved tree"
mv stage/opt/cameo "$prefix"
[ -z "$(find stage ! -type d)" ] || fail "installed outside the prefix: $(find stage ! -type d)"
if grep -rIlE "(^|-[IL]|[ \"=,])($checkout|$build|/opt/cameo)\b" "$prefix"; then fail "those files name a fixed path"; fi
libdir=$(dirname "$(find "$prefix" -name libcameo.so.1)")
export PKG_CONFIG_PATH="$libdir/pkgconfig"

compile cameo -o shared
reads_the_digit env LD_LIBRARY_PATH="$libdir" ./shared
compile cameo-static -o static
reads_the_digit_alone ./static
compile "--static cameo" -static -o wholly_static
reads_the_digit_alone ./wholly_static
build_with_cmake -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
echo '#include <cameo/cameo.hpp>' | c++ -std=c++17 -I"$prefix/include" -E -x c++ - >/dev/null

nm --dynamic --defined-only "$libdir/libcameo.so" | sed -n 's/.* T \([^@]*\).*/\1/p' | sort >shared.txt
nm --extern-only --defined-only "$libdir/libcameo.a" | awk 'NF == 3 { print $3 }' | sort >static.txt
diff -u shared.txt static.txt || fail "the static library does not expose what the shared one does"
rustc --edition 2024 --crate-type staticlib neighbour.rs
# With the whole neighbour, every symbol of Rust's standard library is there to clash.
compile cameo-static -o neighbours -Wl,--whole-archive libneighbour.a -Wl,--no-whole-archive -Wl,--strip-debug
reads_the_digit_alone ./neighbours
prints '^the neighbour caught a panic$' ./neighbours digits.onnx

tool_reads_the_digit "$prefix/bin/cameo"
prints 'cameo\\-run\(1\)' cat "$prefix/share/man/man1/cameo.1"
prints '\\-\\-expect' cat "$prefix/share/man/man1/cameo-run.1"
# shellcheck disable=SC2016 # for bash to expand
prints '^tokenize$' bash -c '. "$0"; COMP_WORDS=(cameo tok) COMP_CWORD=1; _cameo cameo tok cameo; echo "$COMPREPLY"' \
    "$prefix/share/bash-completion/completions/cameo"
prints '^#compdef cameo' cat "$prefix/share/zsh/site-functions/_cameo"
prints '^complete -c cameo' cat "$prefix/share/fish/vendor_completions.d/cameo.fish"
prints '^prost [0-9.]+ +Apache-2.0' cat "$prefix/share/doc/cameo/THIRD-PARTY-LICENSES"

if [ -f "$build/Cameo-1.0.typelib" ]; then
    printf '#include <cameo-glib/cameo-glib.h>\nGType (*used)(void) = gcameo_model_get_type;\n' >glib.c
    compile cameo-glib glib.c -o glib
    overrides=$(find "$prefix" -path '*/gi/overrides')
    python_reads_the_digit LD_LIBRARY_PATH="$libdir" GI_TYPELIB_PATH="$libdir/girepository-1.0" \
        PYTHONPATH="${overrides%/gi/overrides}"
fi
