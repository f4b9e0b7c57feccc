"""`archive.py BUILD CONDA_PREFIX` packs the programs with their libraries and licences, to run from any folder."""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

PLUGINS = [
    "platforms/libqxcb.so",
    "platforms/libqoffscreen.so",
    "iconengines/libqsvgicon.so",
    "imageformats/libqsvg.so",
]
FONTS = ["DejaVuSans.ttf", "SourceCodePro-Regular.ttf"]
# No file shows these: four are compiled into the programs, and one holds the licence of libfreetype6.
WITHOUT_FILES = {"nlohmann_json", "rapidjson", "utfcpp", "cli11", "freetype"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(binaries: list[Path], prefix: Path) -> dict[str, Path]:
    """All that they load from the environment, by the name that they ask for. The C library is the system's."""
    found: dict[str, Path] = {}
    pending = list(binaries)
    while pending:
        for name in output_of("patchelf", "--print-needed", pending.pop()).split():
            if name not in found and (prefix / "lib" / name).exists():
                found[name] = (prefix / "lib" / name).resolve()
                pending.append(found[name])
    return found


def add_notices(files: set[Path], prefix: Path, folder: Path) -> None:
    lines = [
        "These come unchanged from conda-forge, whose recipe of each name points to its source.",
        "This software is based in part on the work of the FreeType Team, under the FreeType License.",
        "",
    ]
    unowned = set(files)
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        owned = files.intersection(prefix / name for name in package["files"])
        if not owned and package["name"] not in WITHOUT_FILES:
            continue
        unowned -= owned
        lines.append(f"{package['name']} {package['version']}: {package['license']}")
        texts = Path(package["extracted_package_dir"], "info/licenses")
        if not texts.parent.is_dir():
            sys.exit(f"The licence of {package['name']} has left conda's cache. Delete {prefix}, and run this again.")
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"])
        else:
            lines[-1] += " (its package has no text of its own)"
    if unowned:
        sys.exit(f"No package owns {unowned.pop()}, so its licence is not known.")
    shutil.copytree(prefix / "share/licenses", folder / "gcc-runtime")
    (folder / "README").write_text("\n".join(lines) + "\n")


def main(build: Path, prefix: Path) -> None:
    version = output_of(build / "bin/ckptscope", "--version").split()[1]
    top = build / f"ckptscope-{version}-linux-{platform.machine()}"
    private = top / "lib/ckptscope"
    shutil.rmtree(top, ignore_errors=True)
    output_of("cmake", "--install", build, "--prefix", top, "--component", "programs", "--strip")

    ours = {path: "$ORIGIN/../lib/ckptscope" for path in top.glob("bin/*")} | {next(private.glob("*.so")): "$ORIGIN"}
    # Conda's libraries look for each other relative to themselves, so the plugins keep their depth.
    copies = {f"qt6/plugins/{name}": prefix / "lib/qt6/plugins" / name for name in PLUGINS}
    copies["libcurl.so.4"] = (prefix / "lib/libcurl.so.4").resolve()  # loaded on first use, so no program names it
    copies |= libraries_of([*ours, *copies.values()], prefix)
    copies |= {f"fonts/{name}": prefix / "fonts" / name for name in FONTS}
    first_names: dict[Path, str] = {}
    for name, source in copies.items():
        (private / name).parent.mkdir(parents=True, exist_ok=True)
        if first_names.setdefault(source, name) == name:
            shutil.copy(source, private / name)
        else:
            (private / name).symlink_to(first_names[source])
    for binary, path in ours.items():
        output_of("patchelf", "--force-rpath", "--set-rpath", path, binary)
    # The window needs a newer glibc than clusters have. The portable command line does not.
    portable = f"portable-{platform.machine()}"
    shutil.copy(build / portable / "bin/ckptscope", top / "bin")
    shutil.copy(Path(__file__).with_name("fonts.conf"), private / "fonts")
    (top / "bin/qt.conf").write_text("[Paths]\nPrefix = ../lib/ckptscope\nPlugins = qt6/plugins\n")
    listing = output_of("ldd", *ours, *private.rglob("*.so*"))
    if strays := [line.strip() for line in listing.splitlines() if "not found" in line or str(prefix) in line]:
        sys.exit(f"The archive does not stand on its own: {strays[0]}")
    add_notices(set(copies.values()), prefix, top / "share/doc/ckptscope/licences")
    shutil.copytree(build / portable / "wheel/licences", top / "share/doc/ckptscope/licences/command-line")

    archive = shutil.make_archive(str(top), "gztar", build, top.name, owner="root", group="root")
    shutil.rmtree(top)
    print(archive)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
