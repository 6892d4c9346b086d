# shellcheck shell=sh
# What scripts/test-windows and scripts/test-arm share. They source this after tools.sh.

VERSION=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | head -n1)

# Builds for the platform $1, runs CTest under its emulator, and installs into the folder $installed.
# Further arguments are passed to CMake.
build_test_and_install() {
    platform=$1
    shift
    folder=$PWD/build/$platform
    installed=$folder/cameo-$VERSION-$platform
    need_build_tools
    say "Building for $platform; the first time takes about ten minutes"
    cmake -B "$folder" -DCMAKE_TOOLCHAIN_FILE="$PWD/cmake/toolchains/$platform.cmake" --log-level=WARNING \
        -DCAMEO_TESTS=ON -DCAMEO_GLIB=OFF "$@" >&2
    cmake --build "$folder" --parallel "$(nproc)" >&2
    say "C and C++ tests and examples"
    (cd "$folder" && ctest --output-on-failure)
    rm -rf "$installed"
    cmake --install "$folder" --prefix "$installed" --strip >/dev/null
}

# Tests the tool that the command $1 starts.
test_tool() {
    # The tests' helpers import the Python package of this machine.
    (build_for_python)
    need_python tests/requirements.txt
    say "The tool's tests, and a sample of the standard's node tests through it"
    CAMEO_TOOL_COMMAND=$1 pytest -q tests/python/test_cli*.py tests/python/emulated_node_cases.py -k 'not search_example'
}

# Packs the installed tree into build/package. Arguments are the file's suffix and options of `cmake -E tar`.
pack() {
    archive=$PWD/build/package/${installed##*/}$1
    mkdir -p build/package
    (cd "$folder" && cmake -E tar "$2" "$archive" --format="$3" "${installed##*/}")
    say "Made $archive"
}
