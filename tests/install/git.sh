#!/bin/sh
# Builds the checkout's last commit from a git URL, as a user would. Usage: git.sh fetch-content | cargo-install
set -eu
# shellcheck source=tests/install/support.sh
. "$(dirname "$0")/support.sh"

url=file://$checkout
commit=$(git -C "$checkout" rev-parse HEAD)
case $1 in
fetch-content)
    build_with_cmake -DCAMEO_URL="$url" -DCAMEO_COMMIT="$commit" -DCAMEO_TRACT=OFF
    ;;
cargo-install)
    # Cargo never looks for changes in its own checkouts, so it would install any earlier build of Cameo.
    (cd "$checkout" && cargo clean --release --quiet --package cameo --package cameo-kernels)
    cargo install --locked --git "$url" --rev "$commit" --root installed cameo
    tool_reads_the_digit installed/bin/cameo
    ;;
*) fail "there is no route $1" ;;
esac
