"""Timing whole commands against each other, and printing the ratios."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import deque
from dataclasses import dataclass
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", "7"))
LAUNCHER = Path(__file__).resolve().with_name("launch.py")


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str

    @property
    def report(self):
        """What peers.py printed."""
        return json.loads(self.output.splitlines()[-1])


def run(command, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
        tempfile.NamedTemporaryFile("w+") as report,
    ):
        launcher = [sys.executable, "-I", "-S", LAUNCHER, report.name, *map("=".join, settings.items()), "--"]
        subprocess.run([*launcher, *command], stdout=output, stderr=errors, env=environment, check=False)
        output.seek(0)
        errors.seek(0)
        problem = errors.read()
        status, seconds, kibibytes = map(float, report.read().split() or (-1, 0, 0))
        # 1 is a finding, unless something else has failed.
        assert status == 0 or (status == 1 and not problem), f"{command}: {problem}"
        return Run(seconds, kibibytes * 1024 / 1e6, output.read())


def clear(folder="out"):
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir()
    os.sync()


def evict(paths):
    for path in paths:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def interleaved(commands, cold=(), **settings):
    """Each command's runs, by its name. A first round warms the caches, and does not count.

    The `cold` files are taken out of the cache before each run.
    """
    runs = {name: [] for name in commands}
    for turn in range(ROUNDS + 1):
        # Each goes first in turn, since the place in a round changes the time.
        names = deque(commands)
        names.rotate(turn)
        for name in names:
            clear()
            evict(cold)
            runs[name].append(run(commands[name], **settings))
    return {name: each[1:] for name, each in runs.items()}


def times(runs, imports=True):
    """The best and the median."""
    seconds = [each.seconds if imports else each.report["seconds"] for each in runs]
    return min(seconds), statistics.median(seconds)


def pair(values, unit=" s", digits=2):
    return "{:.{digits}f} / {:.{digits}f}{}".format(*values, unit, digits=digits)


def ratio(first, second):
    return [a / b for a, b in zip(first, second, strict=True)]


def row(work, ours, against="", result="", is_met=None):
    verdict = {None: "", True: "met", False: "**missed**"}[is_met]
    print(f"| {work} | {ours} | {against} | {result} | {verdict} |", flush=True)
