#!/bin/sh
# Builds a copy of xcol in the folder $1, with AddressSanitizer and coverage. See docs/fuzzing.md.
set -eu
target=${1:?give a scratch folder}
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$target"
if [ "$(cd "$target" && pwd)" = "$root" ]; then
    echo "error: $target is the checkout. Give a scratch folder." >&2
    exit 2
fi
(cd "$root" && tar -c --exclude='*.so' --exclude=__pycache__ \
    setup.py pyproject.toml README.md protos xcol tests fuzz data) | tar -x -C "$target"
cd "$target"
CC=clang LDSHARED="clang -shared" \
    CFLAGS="-g -fwrapv -fsanitize=address,fuzzer-no-link -fprofile-instr-generate -fcoverage-mapping" \
    python setup.py -q build_ext --inplace --force
