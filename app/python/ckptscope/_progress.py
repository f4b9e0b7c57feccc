"""Shows how far long work has come."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

# True shows a line in a terminal or a notebook, and a function gets the share that is done, from 0 to 1.
ProgressChoice = bool | Callable[[float], None]


class Progress:
    def __init__(self, choice: ProgressChoice, doing: str) -> None:
        is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._choice = choice if callable(choice) else choice and is_watched
        self._doing = doing
        self._start = time.monotonic()
        self._line = ""

    def __call__(self, share: float) -> None:
        line = f"{self._doing} {share:.0%}"
        if callable(self._choice):
            self._choice(share)
        elif self._choice and line != self._line and time.monotonic() - self._start > 1:
            self._line = line
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._line:
            print("\r" + " " * len(self._line), end="\r", file=sys.stderr, flush=True)
