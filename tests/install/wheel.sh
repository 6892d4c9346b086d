#!/bin/sh
# Installs the Python package from a git URL of the last commit, and from its wheel, which it leaves in the folder $1.
set -eu
# shellcheck source=tests/install/support.sh
. "$(dirname "$0")/support.sh"

MAX_BYTES=8000000
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_CACHE_DIR="$scratch/cache"
url=git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)

python3 -m venv tools
tools/bin/pip install --quiet abi3audit auditwheel huggingface_hub onnx onnxruntime patchelf
tools/bin/python "$checkout/tests/install/wheel_models.py" prepare

# works_in ENVIRONMENT REQUIREMENT
works_in() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet "$2"
    "$1/bin/python" "$checkout/tests/install/wheel_models.py" check
    tool_reads_the_digit "$1/bin/cameo"
}

works_in from-git "$url"
# Pip has kept the wheel that it built for this commit.
tools/bin/pip wheel --quiet --no-deps --wheel-dir built "$url"
prints 'consistent with the following platform tag: "manylinux' echo "$(tools/bin/auditwheel show built/*.whl | tr '\n' ' ')"
PATH=$PWD/tools/bin:$PATH auditwheel repair --wheel-dir repaired built/*.whl
wheel=$(echo repaired/*.whl)
tools/bin/abi3audit --strict "$wheel"
works_in from-wheel "$wheel"

cp "$wheel" "$1"
bytes=$(wc -c <"$wheel")
echo "Made $1/${wheel##*/}, of $bytes bytes"
[ "$bytes" -lt $MAX_BYTES ] || fail "that is not under $MAX_BYTES"
