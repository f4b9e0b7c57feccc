#!/usr/bin/env python3
"""Runs clang-tidy on each unit of a build that has been compiled since it last passed.

usage: tidy.py BUILD CLANG_TIDY [ARGUMENT...]
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SETTINGS = Path(__file__).resolve().parents[1] / ".clang-tidy"


def passes(unit: dict[str, str], build: Path, command: list[str]) -> bool:
    words = shlex.split(unit["command"])
    compiled = Path(unit["directory"], words[words.index("-o") + 1])
    stamp = compiled.with_suffix(".tidy")
    if stamp.exists() and compiled.exists():
        if stamp.stat().st_mtime > max(compiled.stat().st_mtime, SETTINGS.stat().st_mtime):
            return True
    done = subprocess.run(
        [*command, f"--config-file={SETTINGS}", "-p", str(build), "--quiet", unit["file"]],
        capture_output=True,
        text=True,
    )
    if done.returncode == 0:
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.touch()
    else:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1])
    units = json.loads((build / "compile_commands.json").read_text())
    written = [unit for unit in units if "_autogen/" not in unit["file"]]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: passes(unit, build, sys.argv[2:]), written))
    return 0 if written and all(results) else 1


sys.exit(main())
