#!/bin/sh
# run.sh FOLDER decoder|riegeli [libFuzzer flags]: fuzzes the copy that build.sh left in FOLDER.
set -eu
cd "$1"
harness=$2
shift 2
LD_PRELOAD=$(python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=64 \
    ARROW_DEFAULT_MEMORY_POOL=system LLVM_PROFILE_FILE="$harness-%p.profraw" \
    exec python -m fuzz "$harness" -timeout=60 -rss_limit_mb=4096 -print_final_stats=1 "$@"
