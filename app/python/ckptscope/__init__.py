"""Load any PyTorch-family checkpoint into a live model, and see why one does not fit.

    state = ckptscope.load("runs/sft", rules="port.json")
    report = ckptscope.load_into(model, "runs/sft", scope_map="encoder.,speech.", excludes="ctc", mismatched="skip")
    ckptscope.diff("last.ckpt", model)
    ckptscope.show("last.ckpt", model)

A checkpoint is a file, a folder or a remote place. Further keywords are the command line's flags, with `_` for `-`.
Nothing that a checkpoint names is ever run.
"""

from ._commands import average, diff, export, learn, suggest
from ._errors import CheckpointWarning, Error, NotFoundError
from ._into_model import LoadReport, load_into
from ._loading import Checkpoint, LazyTensor, load, open
from ._reports import Diff, Report, Rules
from ._verifying import verify
from ._window import show

__all__ = [
    "Checkpoint",
    "CheckpointWarning",
    "Diff",
    "Error",
    "LazyTensor",
    "LoadReport",
    "NotFoundError",
    "Report",
    "Rules",
    "average",
    "diff",
    "export",
    "learn",
    "load",
    "load_into",
    "open",
    "show",
    "suggest",
    "verify",
]


def __getattr__(name: str) -> str:
    if name == "__version__":
        from ._program import version

        return version()
    raise AttributeError(f"module 'ckptscope' has no attribute {name!r}")
