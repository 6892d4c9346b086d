# shellcheck shell=sh
# Sets up what the other scripts need. They source this from the project's root.
#
# Debian and Ubuntu packages are installed with apt, after saying so; on other systems the script
# names them and stops. Everything else goes into .tools/, and changes nothing outside the project,
# except that a target for cross-compiling joins the Rust toolchain in use.

TOOLS=${CAMEO_TOOLS:-$PWD/.tools}
RUST_VERSION=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
# The one that is installed where there is none: a later clippy might fail code that passes today.
RUST_INSTALLED=1.95.0
# bindings/go needs only what its go.mod says; staticcheck needs this.
GO_VERSION=1.26
GO_INSTALLED=1.26.8
STATICCHECK_VERSION=v0.8.2
CARGO_FUZZ_VERSION=0.13.2
export ORT_DISABLE_TELEMETRY=1

say() {
    printf '==> %s\n' "$*" >&2
}

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

install_packages() {
    has apt-get || fail "please install these (their Debian names), then run this again: $*"
    as_root=
    if [ "$(id -u)" != 0 ]; then
        has sudo || fail "please run as root: apt-get install $*"
        as_root=sudo
    fi
    say "Installing with apt: $*"
    $as_root apt-get update -qq >&2
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >&2
}

# Each argument is COMMAND:PACKAGE.
need_commands() {
    missing=
    for pair in "$@"; do
        has "${pair%%:*}" || missing="$missing ${pair#*:}"
    done
    # shellcheck disable=SC2086 # a list of words
    [ -z "$missing" ] || install_packages $missing
}

rust_is_recent() {
    found=$(rustc --version 2>/dev/null | cut -d' ' -f2) && [ -n "$found" ] && has cargo &&
        [ "$(printf '%s\n' "$RUST_VERSION" "$found" | sort -V | head -n1)" = "$RUST_VERSION" ]
}

# Arguments are the subcommands of Cargo that are needed too, such as clippy.
rust_is_usable() {
    rust_is_recent || return 1
    for subcommand in "$@"; do
        cargo "$subcommand" --version >/dev/null 2>&1 || return 1
    done
}

# shellcheck disable=SC2120 # the arguments are optional
need_rust() {
    need_commands cc:build-essential
    rust_is_usable "$@" && return
    export RUSTUP_HOME="$TOOLS/rustup" PATH="$TOOLS/cargo/bin:$PATH"
    rust_is_usable "$@" && return
    has apt-get || fail "please install Rust $RUST_VERSION or later, with clippy and rustfmt, then run this again"
    need_commands curl:curl update-ca-certificates:ca-certificates
    say "Installing Rust into $TOOLS, since it must be $RUST_VERSION or later"
    curl --proto '=https' --tlsv1.2 -fsS https://sh.rustup.rs |
        CARGO_HOME="$TOOLS/cargo" RUSTUP_INIT_SKIP_PATH_CHECK=yes \
            sh -s -- -y --no-modify-path --default-toolchain "$RUST_INSTALLED" --profile minimal --component clippy,rustfmt >&2
    rust_is_usable "$@" || fail "could not install Rust; please install $RUST_VERSION or later"
}

# The standard library for the target $1. It has to join the toolchain, wherever that is.
need_rust_target() {
    [ ! -d "$(rustc --print target-libdir --target "$1")" ] || return 0
    has rustup || fail "please install Rust's standard library for $1, then run this again"
    say "Installing with rustup: the target $1"
    rustup target add "$1" >&2
}

need_cargo_fuzz() {
    need_rust
    root=$TOOLS/cargo-fuzz-$CARGO_FUZZ_VERSION
    export PATH="$root/bin:$PATH"
    [ ! -x "$root/bin/cargo-fuzz" ] || return 0
    say "Installing cargo-fuzz into $TOOLS"
    cargo install --quiet --debug --locked --root "$root" "cargo-fuzz@$CARGO_FUZZ_VERSION" >&2
}

need_build_tools() {
    need_commands cc:build-essential c++:build-essential make:build-essential cmake:cmake pkg-config:pkg-config
    need_rust
}

# What bindings/glib and its tests need. Debian's PyGObject serves only the system's Python.
need_glib() {
    need_commands pkg-config:pkg-config gjs:gjs valac:valac
    pkg-config --exists gio-2.0 gobject-introspection-1.0 &&
        /usr/bin/python3 -c 'import gi, numpy, pytest; gi.require_version("GdkPixbuf", "2.0")' 2>/dev/null && return
    install_packages libglib2.0-dev libgirepository1.0-dev python3-gi python3-numpy python3-pytest gir1.2-gdkpixbuf-2.0
}

go_is_recent() {
    found=$(go env GOVERSION 2>/dev/null) && has gofmt &&
        [ "$(printf '%s\n' "$GO_VERSION" "${found#go}" | sort -V | head -n1)" = "$GO_VERSION" ]
}

need_go() {
    need_commands cc:build-essential pkg-config:pkg-config
    go_is_recent && return
    export PATH="$TOOLS/go/bin:$PATH"
    go_is_recent && return
    has apt-get || fail "please install Go $GO_VERSION or later, then run this again"
    need_commands curl:curl update-ca-certificates:ca-certificates
    say "Installing Go into $TOOLS, since it must be $GO_VERSION or later"
    rm -rf "$TOOLS/go"
    mkdir -p "$TOOLS"
    curl --proto '=https' --tlsv1.2 -fsSL "https://go.dev/dl/go$GO_INSTALLED.linux-$(dpkg --print-architecture).tar.gz" |
        tar -xz -C "$TOOLS" || rm -rf "$TOOLS/go"
    hash -r
    go_is_recent || fail "could not install Go; please install $GO_VERSION or later"
}

# Sets $staticcheck to its path.
need_staticcheck() {
    need_go
    staticcheck=$TOOLS/staticcheck-$STATICCHECK_VERSION/staticcheck
    [ ! -x "$staticcheck" ] || return 0
    say "Installing staticcheck into $TOOLS"
    GOBIN=${staticcheck%/*} nice go install "honnef.co/go/tools/cmd/staticcheck@$STATICCHECK_VERSION" >&2
}

# Runs a command in bindings/go, with the library of build/.
in_go_module() {
    env --chdir=bindings/go PKG_CONFIG_PATH="$PWD/build" LD_LIBRARY_PATH="$PWD/build" "$@"
}

# Puts a virtual environment on the PATH.
need_venv() {
    venv=$TOOLS/venv
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python=python3
        has python3 || install_packages python3
        # Ubuntu 22.04 has the version that the peers need only under this name.
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || python=python3.11
        "$python" -c 'import ensurepip' 2>/dev/null || install_packages "$python" "$python-venv"
        "$python" -m venv --clear "$venv"
    fi
    export PATH="$venv/bin:$PATH"
}

need_python_headers() {
    need_venv
    [ -f "$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
        install_packages "$(python -c 'import sys; print("python%d.%d-dev" % sys.version_info[:2])')"
}

# Puts on the PATH a Python that has the packages of a requirements file.
need_python() {
    need_venv
    stamp=$venv/$(printf '%s' "$1" | tr / -).installed
    if ! cmp -s "$1" "$stamp"; then
        say "Installing the Python packages of $1 into $venv"
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$1" >&2
        cp "$1" "$stamp"
    fi
}

# Arguments are passed to CMake.
# shellcheck disable=SC2120 # they are optional
build() {
    need_build_tools
    say "Building; the first time takes several minutes"
    cmake -B build --log-level=WARNING "$@" >&2
    cmake --build build --parallel >&2
}

# Like build, with the package cameo_onnx in build/python.
# shellcheck disable=SC2120 # the arguments are optional
build_for_python() {
    need_python_headers
    build -DCAMEO_PYTHON_PACKAGE=ON -DPython_EXECUTABLE="$venv/bin/python" "$@"
}

# Writes the text $2 to the file $1; or, if $3 is --check, fails unless the file has that text.
write_or_check() {
    if [ "$3" != --check ]; then
        printf '%s\n' "$2" >"$1"
    elif ! printf '%s\n' "$2" | diff -u "$1" -; then
        fail "$1 is stale: run $0"
    fi
}
