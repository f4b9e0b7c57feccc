"""Opens the window, which is a program of its own."""

from __future__ import annotations

import os
from typing import Any

from ._arguments import Model, Place, arguments
from ._errors import Error, warn
from ._program import PROGRAM, flags_of
from ._reports import Rules


def show(checkpoint: Place, model: Model = None, **options: Any) -> Rules:
    """Opens the window on a checkpoint beside a model, waits until you close it, and returns the rules made there."""
    import shutil
    import subprocess

    window = shutil.which("ckptscope-gui", path=os.pathsep.join([os.path.dirname(PROGRAM), *os.get_exec_path()]))
    if not window:
        raise Error(
            "ckptscope-gui",
            "the window is not part of this package, and is not on the PATH",
            "Unpack ckptscope's archive, or build it with `./dev build` in a checkout, and put its bin folder on the "
            "PATH. Without it, ckptscope.diff and ckptscope.suggest show the same",
        )
    with arguments() as given:
        returned = given.scratch("rules.json")
        flags = given.options({**options, "return_rules": returned})
        paths = [os.fspath(checkpoint), *([] if model is None else [given.model(model)])]
        done = subprocess.run([window, *flags_of(flags), "--", *paths], stderr=subprocess.PIPE, errors="replace")
        if not os.path.exists(returned):
            raise Error("", done.stderr.strip() or f"the window ended with {done.returncode}, and returned no rules")
        rules = Rules.read(returned)
    opened = rules.json.pop("made_for", {})
    is_same_place = os.path.realpath(opened.get("checkpoint", paths[0])) == os.path.realpath(paths[0])
    changed = {name: opened[name] for name in ("root", "step") if opened.get(name) not in (None, flags.get(name))}
    if changed := changed | ({} if is_same_place else {"checkpoint": opened["checkpoint"]}):
        warn([f"The rules are for what you chose in the window, so load with that too: {changed}"])
    return rules
