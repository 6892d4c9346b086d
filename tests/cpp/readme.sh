#!/bin/sh
# Checks that each line of the README's C++ is one of first.cpp, which the tests run. Usage: readme.sh SOURCE_DIR
set -eu
cd "$1"
# shellcheck disable=SC2016 # the backticks are Markdown's
shown=$(sed -n '/^```cpp/,/^```$/{/^```/!p;}' README.md)
test -n "$shown"
! printf '%s\n' "$shown" | grep -vxF "$(sed 's/^ *//' examples-cpp/first.cpp)"
