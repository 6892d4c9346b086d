# shellcheck shell=sh
# Timed stages, which may run side by side. Source this after tools.sh.

# Runs the command that follows the title $1, then prints its time. Its output is held back until it ends, so that
# stages do not mix theirs.
stage() {
    title=$1 started=$(date +%s) log=$(mktemp) outcome=ok status=0
    shift
    # As a background job it stops at its first error, which it would not to the left of `||`.
    "$@" >"$log" 2>&1 &
    wait $! || status=$? outcome=FAILED
    cat "$log"
    rm "$log"
    say "$title: $outcome, $(($(date +%s) - started)) s"
    return "$status"
}

# Runs the named functions or programs at the same time. It waits for all of them, and fails if any does.
side_by_side() {
    jobs='' failures=0
    # Background jobs ignore Ctrl-C, so it is passed on as another signal.
    trap 'trap - INT; kill 0' INT
    for function; do
        "$function" &
        jobs="$jobs $!"
    done
    for job in $jobs; do
        wait "$job" || failures=$((failures + 1))
    done
    trap - INT
    [ "$failures" = 0 ] || fail "see the stages marked FAILED above"
}
