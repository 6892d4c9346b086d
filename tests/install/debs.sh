#!/bin/sh
# Installs Debian packages, and uses them from C, Go and Python. Usage, as root: debs.sh FILE.deb...
# The paths are absolute. Only this script sees the packages: the system stays as it was.
set -eu
if [ "$1" != --isolated ]; then exec unshare --mount "$0" --isolated "$@"; fi
shift
# shellcheck source=tests/install/support.sh
. "$(dirname "$0")/support.sh"

mkdir layers
mount -t tmpfs layers layers
trap 'umount --lazy "$scratch/layers"; rm -rf "$scratch"' EXIT
for folder in /etc /usr /var; do
    upper=$scratch/layers$folder
    mkdir "$upper" "$upper.work"
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=$upper,workdir=$upper.work" $folder
done
dpkg --install "$@"

compile cameo -o shared
reads_the_digit ./shared
compile cameo-static -o static
reads_the_digit_alone ./static
build_with_cmake -DCMAKE_PREFIX_PATH=/usr
tool_reads_the_digit /usr/bin/cameo
python_reads_the_digit G_DEBUG=fatal-warnings

cp -r "$checkout/bindings/go" go
# A cache of its own, since Go remembers what pkg-config once said.
GOCACHE=$scratch/go-cache go build -C go -o ../go-first ./examples/first
prints '=> (/usr)?/lib/.*/libcameo\.so\.1' ldd go-first
prints '^\[0\.0[0-9] (1\.00|0\.9)' ./go-first digits.onnx
