# shellcheck shell=sh

# Checks the log $1 of onnxruntime_go's tests: all but those that docs/migrating.md explains must pass, and those must
# end as it says.
check_onnxruntime_go() {
    sed -n 's/^--- \(FAIL\|SKIP\): \(Test[^ ]*\).*/\1 \2/p' "$1" | sort >"$1.found"
    for outcome in Fail:FAIL Skip:SKIP; do
        grep "^| ${outcome%:*} |" docs/migrating.md | grep -o 'Test[A-Za-z0-9]*' | sed "s/^/${outcome#*:} /"
    done | sort | diff -u - "$1.found" || fail "that differs from docs/migrating.md; see $1"
    passed=$(grep -c '^--- PASS' "$1") || true
    grep -q "^$passed of the " docs/migrating.md || fail "$passed passed, unlike in docs/migrating.md; see $1"
    say "$passed passed"
}
