#!/usr/bin/env bash
# `install_test.sh BUILD SOURCE CMAKE_OPTIONS...` installs, moves the result, and uses the programs and the library.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
sparse=$2/tests/fixtures/corpus/torch-sparse-quantized

cmake --install "$1" --prefix first >/dev/null
mv first prefix
cmake -S "$2/packaging/example" -B example -G Ninja -Dckptscope_ROOT="$scratch/prefix" "${@:3}"
cmake --build example

# Both need the LibTorch module.
example/convert "$sparse"/*.pt out.safetensors
prefix/bin/ckptscope compare out.safetensors "$sparse/expected.safetensors"
