"""What the commands return."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from ._errors import printable


def _escaped(text: object) -> str:
    import html

    return html.escape(printable(str(text))).replace("$", "<span>$</span>")  # a notebook takes $…$ for a formula


class Rules:
    """The contents of a rules file: the rules, and the decisions and proofs about them. Pass it as `rules=`."""

    def __init__(self, file: dict[str, Any] | None = None) -> None:
        self.json: dict[str, Any] = {"version": 1, "rules": [], **(file or {})}

    @classmethod
    def read(cls, path: str) -> Rules:
        with open(path, encoding="utf-8") as file:
            return cls(json.load(file))

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Writes a rules file. One that exists is replaced only with `force`."""
        text = json.dumps(self.json, indent=2, default=os.fspath)
        with open(path, "w" if force else "x", encoding="utf-8") as file:
            print(text, file=file)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.json["rules"])

    def __len__(self) -> int:
        return len(self.json["rules"])

    def __repr__(self) -> str:
        return "Rules([" + "".join(f"\n    {rule!r}," for rule in self) + ("\n])" if len(self) else "])")


class Report:
    """The result of a command. It prints as the command line does.

    `json` is what the command prints with `--json`. `ok` is false where the command exits with 1, and is also the
    report's truth value. `rules` are those that it suggested, learnt or proved.
    """

    def __init__(self, text: str, data: dict[str, Any], ok: bool, rules: Rules | None = None) -> None:
        self.text, self.json, self.ok, self.rules = text, data, ok, rules or Rules()

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text


class Diff(Report):
    """A checkpoint beside a model. It is true if everything loads, and in a notebook it is a folded table."""

    def _keys(self, status: str) -> list[str]:
        return [row["key"] for row in self.json["keys"] if row["status"] == status]

    @property
    def matched(self) -> list[str]:
        """The model's keys that load."""
        return self._keys("matched")

    @property
    def missing(self) -> list[str]:
        """The model's keys that get nothing."""
        return self._keys("missing")

    @property
    def mismatched(self) -> list[str]:
        """The model's keys that get a tensor of another shape."""
        return self._keys("shape_mismatch")

    @property
    def unexpected(self) -> list[str]:
        """The checkpoint's keys that the model has no place for."""
        return list(self.json["unexpected"])

    def _repr_html_(self) -> str:
        def section(title: str, rows: list[list[object]], is_open: bool) -> str:
            cells = ("".join(f'<td style="text-align:left">{_escaped(cell)}</td>' for cell in row) for row in rows)
            table = "".join(f"<tr>{each}</tr>" for each in cells)
            details = (
                f"<details{' open' * is_open}><summary>{_escaped(title)}</summary><table>{table}</table></details>"
            )
            return details if rows else ""

        parts = [f"<p><b>{_escaped(self.json['outcome'])}.</b></p>"]
        for status, count in self.json["counts"].items():
            groups = [each for each in self.json["differences"] if each["status"] == status]
            rows: list[list[object]] = [[each["keys"], each["detail"], each["other"]] for each in groups]
            parts.append(section(f"{count} {status.replace('_', ' ')}", rows, len(rows) <= 10))
        fixes = [(each, each["fixes"][0]["label"] if each["fixes"] else "") for each in self.json["findings"]]
        rows = [[each["model"] or each["checkpoint"], each["why"], fix] for each, fix in fixes]
        parts.append(section("Why, and what would fix it", rows, False))
        parts.append(section("Doubts", [[each["id"], each["why"]] for each in self.json["verdict"]["doubts"]], True))
        parts.append(section("Notes", [[each] for each in self.json["notes"]], True))
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
