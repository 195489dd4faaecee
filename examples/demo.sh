#!/bin/sh
# What ./dev demo shows. Takes the build directory.
set -eu
build=$1
logs=$build/demo
rm -rf "$logs"
mkdir -p "$logs"

echo "== One-shot sampling of two threads (examples/one_shot.c)"
"$build/examples/one_shot" "$logs/one-shot.log"

echo
echo "== A hang, found and explained by the monitor (examples/hang.c)"
echo
log=$("$build/examples/hang" "$logs")
sed '/^Modules:/,$d' "$log"
echo "The whole log, with modules, sampling health and the history: $log"
