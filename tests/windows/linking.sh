#!/bin/sh
# Checks the DLL and the tool as Windows' loader sees them. Usage: linking.sh SOURCE_DIR BUILD_DIR
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "$*" >&2
    exit 1
}

"$CC" -E -P "$1/include/cameo/cameo.h" | grep -o 'cameo_[a-z0-9_]*(' | tr -d '(' | sort -u >"$scratch/declared"
"$OBJDUMP" -p "$2/cameo.dll" | sed -n '/Name Pointer\] Table/,/^$/s/^\t\[.* //p' | sort >"$scratch/exported"
diff -u "$scratch/declared" "$scratch/exported" || fail "the exports are not the header's functions"

system='(api-ms-win-.*|advapi32|bcrypt|bcryptprimitives|kernel32|msvcrt|ntdll|userenv|ws2_32)\.dll'
for file in cameo.dll cameo.exe; do
    "$OBJDUMP" -p "$2/$file" >"$scratch/headers"
    sed -n 's/^\tDLL Name: //p' "$scratch/headers" >"$scratch/needed"
    test -s "$scratch/needed"
    if grep -Eivx "$system" "$scratch/needed"; then fail "$file needs a DLL that Windows does not bring"; fi
    for defence in HIGH_ENTROPY_VA DYNAMIC_BASE NX_COMPAT; do
        grep -qw $defence "$scratch/headers" || fail "$file lacks $defence"
    done
done
