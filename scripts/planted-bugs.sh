#!/usr/bin/env bash
# Shows that a `--target self` campaign catches the planted bug of every pass, and after how many programs.
#
# Usage: scripts/planted-bugs.sh [SEED [MOST_PROGRAMS [PASS...]]]
# WARPCHECK_PLANTED names a binary that was built with the feature already.
set -euo pipefail
cd "$(dirname "$0")/.."
seed=${1:-1} most=${2:-5000} passes=("${@:3}")
if [ ${#passes[@]} -eq 0 ]; then
    mapfile -t passes < <(ls corpus/passes)
fi
if [ -z "${WARPCHECK_PLANTED:-}" ]; then
    # A directory of its own, so that this binary is never taken for the real one.
    cargo build --release --features warpcheck-compiler/planted-bugs --target-dir target/planted
    WARPCHECK_PLANTED=target/planted/release/warpcheck
fi
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# The first value of a key in a campaign's summary.
field() {
    grep -o "\"$2\": *[^,]*" "$out/$1/summary.json" | head -n 1 | sed 's/^[^:]*: *//; s/"//g'
}

counts=() missed=0
printf '%-18s %8s  %-15s %s\n' 'planted in' programs kind blamed
for pass in "${passes[@]}"; do
    status=0
    WARPCHECK_PLANTED_BUG=$pass "$WARPCHECK_PLANTED" fuzz --target self --seed "$seed" --cases "$most" \
        --jobs 1 --stop-after 1 --no-reduce --out "$out/$pass" > "$out/log" 2>&1 || status=$?
    if [ "$status" -gt 1 ]; then
        cat "$out/log" >&2
        exit 2
    elif [ "$status" -eq 1 ] && [[ $(field "$pass" blame) == *"$pass"* ]]; then
        counts+=("$(field "$pass" cases)")
        printf '%-18s %8s  %-15s %s\n' "$pass" "${counts[-1]}" "$(field "$pass" kind)" "$(field "$pass" blame)"
    else
        counts+=("$most") missed=$((missed + 1))
        printf '%-18s %8s  %-15s %s\n' "$pass" missed - "$(field "$pass" blame || true)"
    fi
done
median=$(printf '%s\n' "${counts[@]}" | sort -n | sed -n "$((${#counts[@]} / 2 + 1))p")
echo "median: $median programs; missed: $missed of ${#passes[@]}"
[ "$missed" -eq 0 ]
