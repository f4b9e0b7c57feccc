"""Runs the package's own copy of the command line, and talks to it as app/cli/for_program.h describes."""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Callable
from typing import Any

from ._errors import Error, error_of, warn
from ._progress import Progress, ProgressChoice

PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "ckptscope")


def version() -> str:
    import subprocess

    return subprocess.check_output([PROGRAM, "--version"], text=True).split()[1]


def flags_of(options: dict[str, Any]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            flags += [flag] if each is True else [f"{flag}={each}"] if each != "" else [flag, ""]
    return flags


def run(
    command: str,
    paths: list[str],
    options: dict[str, Any],
    progress: ProgressChoice = True,
    answer: Callable[[Any], Any] | None = None,
) -> tuple[str, dict[str, Any], bool]:
    """Returns its text, its JSON, and whether it found nothing wrong."""
    import subprocess
    import tempfile

    positional = [os.path.join(".", path) if path.startswith("-") else path for path in paths]
    lines: list[str] = []
    messages: dict[str, list[Any]] = {"report": [], "warning": [], "error": []}
    with (
        tempfile.TemporaryFile() as remarks,
        Progress(progress, f"ckptscope {command}") as shown,
        subprocess.Popen(
            [PROGRAM, "--for-program", command, *positional, *flags_of(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=remarks,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        assert process.stdin and process.stdout
        try:
            for line in process.stdout:
                if not line.startswith("\x1e"):
                    lines.append(line)
                    continue
                ((kind, value),) = json.loads(line[1:]).items()
                if kind == "progress":
                    shown(value)
                elif kind == "question" and answer:
                    print(json.dumps(answer(value)), file=process.stdin, flush=True)
                else:
                    messages[kind].append(value)
        except BaseException:
            process.send_signal(signal.SIGTERM)  # an export then removes its draft
            process.communicate()
            raise
        process.wait()
        if messages["error"]:
            raise error_of(messages["error"][0])
        if process.returncode not in (0, 1) or not messages["report"]:
            remarks.seek(0)
            raise Error(PROGRAM, f"it ended with {process.returncode}: {remarks.read().decode(errors='replace')}")
    warn(messages["warning"])
    return "".join(lines).rstrip(), messages["report"][0], process.returncode == 0
