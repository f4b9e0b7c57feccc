"""Calls the core in this process. ctypes lets go of the GIL for each call."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from ._errors import error_of, warn


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libcore.so"))
    library.ckptscope_task_start.argtypes = [ctypes.c_char_p, ctypes.c_void_p]
    library.ckptscope_task_start.restype = ctypes.c_void_p
    library.ckptscope_task_wait.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(ctypes.c_double)]
    library.ckptscope_task_wait.restype = ctypes.c_char_p
    library.ckptscope_task_free.argtypes = [ctypes.c_void_p]
    library.ckptscope_task_free.restype = None
    return library


class _Task:
    def __init__(self, request: dict[str, Any], earlier: _Task | None = None) -> None:
        self._handle: int | None = _library().ckptscope_task_start(
            json.dumps(request).encode(), earlier and earlier._handle
        )
        if not self._handle:
            raise MemoryError("ckptscope could not start a thread")
        self.free = weakref.finalize(self, _library().ckptscope_task_free, self._handle)

    def reply(self, progress: Callable[[float], None]) -> dict[str, Any]:
        share = ctypes.c_double()
        try:
            while (text := _library().ckptscope_task_wait(self._handle, 50, share)) is None:
                progress(share.value)
        except BaseException:
            self.free()  # before the memory that it writes to can go
            raise
        reply: dict[str, Any] = json.loads(text)
        if "error" in reply:
            raise error_of(reply["error"])
        return reply


class Entry(NamedTuple):
    key: str
    dtype: str
    shape: list[int]
    # The position of the first entry that is this very tensor.
    first: int


class Selection:
    """The tensors of an opened checkpoint, after the rules."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._task = _Task(request)
        self.reply = self._task.reply(lambda _: None)
        self.entries = [Entry(*each) for each in self.reply["tensors"]]
        warn(self.reply["warnings"])

    def read(self, reads: list[dict[str, Any]], progress: Callable[[float], None] = lambda _: None) -> None:
        """Each read is as app/python/native/reading.h describes it."""
        task = _Task({"reads": reads}, self._task)
        try:
            warn(task.reply(progress)["warnings"])
        finally:
            task.free()
