#!/usr/bin/env bash
# `portable.sh ARCH` builds the wheel and the command line's archive for glibc 2.28, into build/. ./dev runs it.
# The compiler and the old C library are conda-forge's. All else is linked statically, from Debian's packages, because
# conda-forge has no static RE2.
set -euo pipefail
unset PYTHONPATH

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
arch=$1
case $arch in
x86_64) debian_arch=amd64 conda_arch=64 ;;
aarch64) debian_arch=arm64 conda_arch=aarch64 ;;
*) echo "dev: the architecture is x86_64 or aarch64, and not $arch" >&2 && exit 2 ;;
esac
deps=$root/.deps/portable-$arch
build=$root/build/portable-$arch

conda=$(type -P micromamba || type -P mamba || type -P conda) && type -P apt-get >/dev/null || {
    echo "dev: a portable build needs micromamba (or mamba, or conda) and Debian's apt." \
        "For this machine alone, run: pip install ." >&2
    exit 2
}

install_tools() {
    "$conda" create --yes --quiet --prefix "$deps/conda" --override-channels --channel conda-forge \
        "gxx_impl_linux-$conda_arch" "sysroot_linux-$conda_arch=2.28" cmake ninja ccache patchelf python=3.12 pip
    "$deps/conda/bin/python" -m pip install --quiet --root-user-action=ignore "scikit-build-core>=0.11,<1" "auditwheel>=6.3,<7"
    # Or the programs would look for libraries in this folder, wherever they run.
    sed -i -E 's/%\{!static:-rpath [^}]*\}//' "$deps"/conda/lib/gcc/*/*/*specs
}

# With lists of its own, so that it needs no root and leaves the system's alone.
own_apt() {
    (cd "$deps/cache" && apt-get -qq -o "APT::Architecture=$debian_arch" -o "APT::Architectures::=$debian_arch" \
        -o "Dir::State::lists=$deps/lists" -o "Dir::Cache=$deps/cache" -o Dir::State::status=/dev/null \
        -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$deps/sources" -o APT::Sandbox::User=root "$@")
}

unpack_libraries() {
    local packages file
    mkdir -p "$deps/lists/partial" "$deps/cache" "$deps/sources"
    for file in $(grep -ls debian /etc/apt/sources.list /etc/apt/sources.list.d/*); do
        sed -E '/^deb-src /d; s/^deb (.*)/&\ndeb-src \1/; s/^Types: deb$/& deb-src/' "$file" >"$deps/sources/${file##*/}"
    done
    read -ra packages < <(sed -n 's/^portable://p' "$root/packaging/debian-packages.txt")
    own_apt update
    own_apt download "${packages[@]}"
    for file in "$deps"/cache/*.deb; do dpkg -x "$file" "$deps/debian"; done
    find "$deps/debian" -name '*.so' -delete
}

# Debian's code for it cannot go into a shared library. Its generated tables can, and are not in the source.
rebuild_re2() (
    own_apt source --download-only re2
    mkdir "$deps/re2" && cd "$deps/re2"
    tar -xf "$deps"/cache/re2_*.orig.tar.* --strip-components 1
    printf '%s\n' re2/*.cc util/{rune,strutil}.cc | xargs -P "$(nproc)" -n 1 "$CXX" -std=c++17 -O2 -DNDEBUG -fPIC -w -I. -c
    "${CXX%g++}ar" rs "$deps/debian/usr/lib/$arch-linux-gnu/libre2.a" ./*.o
)

export PATH=$deps/conda/bin:$PATH CXX=$deps/conda/bin/$arch-conda-linux-gnu-g++
if ! cat "$0" "$root/packaging/debian-packages.txt" | cmp -s - "$deps/installed.txt"; then
    echo "dev: installing the tools for $arch into $deps" >&2
    rm -rf "$deps"
    install_tools >&2
    unpack_libraries >&2
    rebuild_re2 >&2
    cat "$0" "$root/packaging/debian-packages.txt" >"$deps/installed.txt"
fi

export CXXFLAGS="-ffunction-sections -fdata-sections -fno-semantic-interposition"
export LDFLAGS="-static-libstdc++ -static-libgcc -pthread -Wl,--gc-sections -s"
export CMAKE_ARGS="-DCMAKE_TOOLCHAIN_FILE=$root/packaging/portable.cmake -DCMAKE_SYSTEM_PROCESSOR=$arch -DCMAKE_FIND_ROOT_PATH=$deps/debian"
rm -rf "$build/wheel"
_PYTHON_HOST_PLATFORM=linux-$arch python -m pip wheel "$root" --no-build-isolation --no-deps --wheel-dir "$build/wheel" \
    --config-settings "build-dir=$build" --config-settings install.strip=false >&2
python -B "$root/packaging/portable.py" "$build" "$deps" "$arch"
