#!/usr/bin/env bash
# `client_test.sh BUILD CMAKE_OPTIONS...` installs the library, and builds and runs the released client against it.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --component library --prefix "$scratch/prefix" >/dev/null
cmake -S "$(dirname "$0")/client" -B "$scratch/build" -G Ninja -Dckptscope_ROOT="$scratch/prefix" "${@:2}"
cmake --build "$scratch/build"
"$scratch/build/client" "$scratch/out.safetensors"
