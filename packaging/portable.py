"""`portable.py BUILD DEPS ARCH` checks and tags the wheel that portable.sh has built, and packs the command line."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

MOST_BYTES = 15_000_000


def add_licences(deps: Path, folder: Path) -> None:
    """Of what is linked in."""
    folder.mkdir(parents=True)
    for notice in deps.glob("debian/usr/share/doc/*/copyright"):
        shutil.copy(notice, folder / notice.parent.name)
    shutil.copytree(deps / "conda/share/licenses", folder / "gcc-runtime")


def finished_wheel(build: Path, deps: Path, arch: str) -> Path:
    (plain,) = (build / "wheel").glob("*.whl")
    add_licences(deps, licences := build / "wheel/licences")
    with zipfile.ZipFile(plain, "a", zipfile.ZIP_DEFLATED) as wheel:
        for path in licences.rglob("*"):
            if path.is_file():
                wheel.write(path, f"ckptscope/licences/{path.relative_to(licences)}")
    # It finds the oldest glibc that has all the symbols, and writes the wheel's record afresh.
    repair = ["auditwheel", "repair", "--only-plat", "--plat", "auto", "-w", str(build / "wheel/tagged")]
    subprocess.run([*repair, plain], check=True, stdout=sys.stderr)
    (tagged,) = (build / "wheel/tagged").glob("*.whl")
    if not tagged.name.endswith(f"-manylinux_2_28_{arch}.whl"):
        sys.exit(f"{tagged} is not for glibc 2.28")
    return tagged.replace(build.parent / tagged.name)


def command_line_archive(build: Path, deps: Path, name: str) -> Path:
    top = build / "wheel" / name
    subprocess.run(
        ["cmake", "--install", build, "--prefix", top, "--component", "programs"], check=True, stdout=subprocess.DEVNULL
    )
    add_licences(deps, top / "share/doc/ckptscope/licences")
    return Path(shutil.make_archive(str(build.parent / name), "gztar", top.parent, name, owner="root", group="root"))


def main(build: Path, deps: Path, arch: str) -> None:
    for binary in (build / "bin/ckptscope", build / "python/ckptscope/libcore.so"):
        if folders := subprocess.check_output(["patchelf", "--print-rpath", binary], text=True).strip():
            sys.exit(f"{binary} looks for libraries in {folders}")
    wheel = finished_wheel(build, deps, arch)
    version = wheel.name.split("-")[1]
    for result in (wheel, command_line_archive(build, deps, f"ckptscope-cli-{version}-linux-{arch}")):
        if result.stat().st_size >= MOST_BYTES:
            sys.exit(f"{result} has grown past {MOST_BYTES:,} bytes")
        print(result)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
