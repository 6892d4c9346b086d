#!/bin/sh
# Checks libmenoh as a linker and a loader see it, built and installed. Usage: linking.sh BUILD_DIR DESTINATION
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset LD_LIBRARY_PATH

cat >"$scratch/program.c" <<'END'
#include <menoh/menoh.h>
#include <menoh/version.h>
int main(void) {
    int32_t size = 0;
    return menoh_dtype_size(menoh_dtype_int64, &size) || size != 8 || MENOH_MINOR_VERSION != 2;
}
END

# Through the menoh.pc of the folder $1, as C and as C++. The output of pkg-config is quoted for a shell.
check_folder() {
    flags=$(PKG_CONFIG_PATH=$1 pkg-config --cflags --libs 'menoh = 1.2.0')
    for compiler in 'cc -std=c99' 'c++ -x c++ -std=c++11'; do
        eval "$compiler -Wall -Wpedantic -Werror \"\$scratch/program.c\" -o \"\$scratch/program\" $flags"
        "$scratch/program"
    done
    readelf --dynamic "$scratch/program" | grep -F '[libmenoh.so]'
    # shellcheck disable=SC2016 # the loader expands it
    readelf --dynamic "$1/libmenoh.so" | grep -F 'path: [$ORIGIN/..:$ORIGIN/../..]'
}

check_folder "$1/menoh"
grep -oE 'menoh_[a-z0-9_]+\(' "${0%/*}/../include/menoh/menoh.h" | tr -d '(' | sort >"$scratch/declared"
nm --dynamic --defined-only "$1/menoh/libmenoh.so" | awk '{ print $3 }' | sort | diff -u "$scratch/declared" -

DESTDIR=$scratch/staged cmake --install "$1" --prefix /prefix --component menoh
mv "$scratch/staged" "$scratch/moved"
case $2 in
/*) installed=$scratch/moved$2 ;;
*) installed=$scratch/moved/prefix/$2 ;;
esac
ln -s "$1/libcameo.so.1" "$installed/../.."
check_folder "$installed"
