#!/bin/sh
# What ./dev demo shows. Takes the build directory.
set -eu
build=$1
logs=$build/demo
rm -rf "$logs"
mkdir -p "$logs"
"$build/examples/one_shot" "$logs/one-shot.log"
