"""Errors and warnings, in the command line's words."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Iterable
from typing import Any


class Error(RuntimeError):
    """A failure that you can act on. It has the `file` at fault, the `cause` and the `way_out`."""

    def __init__(self, file: str, cause: str, way_out: str = "") -> None:
        super().__init__(file, cause, way_out)
        self.file, self.cause, self.way_out = file, cause, way_out

    def __str__(self) -> str:
        text = ": ".join(filter(None, [self.file, self.cause])) + (f". {self.way_out}." if self.way_out else "")
        return printable(text)


class NotFoundError(Error):
    """The checkpoint, or a file that it needs, is not there."""


class CheckpointWarning(UserWarning):
    """Something that may make the weights other than you expect, such as an open doubt."""


def printable(text: str) -> str:
    """Text from a file must not steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def error_of(reply: dict[str, Any]) -> Error:
    way_out = re.sub(r"(?<![\w-])--([a-z][a-z0-9-]*)", _keyword, reply["way_out"])
    return (NotFoundError if reply["is_absent"] else Error)(reply["file"], reply["cause"], way_out)


def _keyword(flag: re.Match[str]) -> str:
    is_of_other_program = flag.string.count("`", 0, flag.start()) % 2 == 1 or flag[1] == "ckpt-format"
    return flag[0] if is_of_other_program else f"`{flag[1].replace('-', '_')}`"


def warn(texts: Iterable[str]) -> None:
    """At the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    for text in texts:
        warnings.warn(printable(text), CheckpointWarning, level)
