"""The scripts that the command line runs in another Python, as modules of this one."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import os
from typing import Any

_FOLDER = os.path.join(os.path.dirname(__file__), "scripts")


def _import(name: str, *rest: Any) -> Any:
    """They import each other by plain names, such as `activations`, which the user's own modules may have too."""
    return script(name) if os.path.exists(os.path.join(_FOLDER, f"{name}.py")) else builtins.__import__(name, *rest)


@functools.cache
def script(name: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"ckptscope.scripts.{name}", os.path.join(_FOLDER, f"{name}.py"))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
    spec.loader.exec_module(module)
    return module
