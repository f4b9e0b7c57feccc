"""The commands that work on files. Further keywords are their flags, as in `dtype="bf16"` or `force=True`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from ._arguments import Arguments, Model, Place, arguments
from ._program import run
from ._progress import ProgressChoice
from ._reports import Diff, Report, Rules


def diff(checkpoint: Place, model: Model, **options: Any) -> Diff:
    """Shows what would not load into a model, and why. The model is a live module, or a file."""
    with arguments() as given:
        return Diff(*run("diff", [os.fspath(checkpoint), given.model(model)], given.options(options)))


def with_rules(given: Arguments, command: str, paths: list[str], options: dict[str, Any], **running: Any) -> Report:
    path = given.scratch("rules.json")
    result = run(command, paths, given.options({**options, "output": path}), **running)
    return Report(*result, Rules.read(path) if os.path.exists(path) else None)


def suggest(checkpoint: Place, model: Model, **options: Any) -> Report:
    """Infers the rules that would make a checkpoint load. Pass the result as `rules=`, or save its `.rules`.

    A guess stays marked as one, so a strict load refuses it until you pass `answer="ID=N"` here or `accept=` there.
    """
    with arguments() as given:
        return with_rules(given, "suggest", [os.fspath(checkpoint), given.model(model)], options)


def learn(source: Model, target: Model, *, progress: ProgressChoice = True, **options: Any) -> Report:
    """Learns the rules of a port from the same weights in two layouts. Each is a live module, or a checkpoint."""
    with arguments() as given:
        paths = [given.model(each, with_values=True) for each in (source, target)]
        return with_rules(given, "learn", paths, options, progress=progress)


def _write(command: str, paths: list[str], model: Model, progress: ProgressChoice, options: dict[str, Any]) -> Report:
    with arguments() as given:
        flags = given.options(options)
        if model is not None:
            flags["model"] = given.model(model, with_values="model" in flags.get("fill", []))
        return Report(*run(command, paths, flags, progress))


def export(
    checkpoint: Place, output: Place, *, model: Model = None, progress: ProgressChoice = True, **options: Any
) -> Report:
    """Writes a converted checkpoint, in fp32 unless `dtype` says otherwise. The output appears whole or not at all."""
    return _write("export", [os.fspath(checkpoint)], model, progress, {"output": output, **options})


def average(
    checkpoints: Place | Iterable[Place],
    output: Place,
    *,
    model: Model = None,
    progress: ProgressChoice = True,
    **options: Any,
) -> Report:
    """Writes the mean of several checkpoints, their sum by `weights`, or the mean of the `last` steps of one run."""
    places = [checkpoints] if isinstance(checkpoints, (str, os.PathLike)) else checkpoints
    return _write("average", [os.fspath(each) for each in places], model, progress, {"output": output, **options})
