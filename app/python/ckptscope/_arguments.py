"""Turns what a caller passes into the paths and options that the core takes."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Set
from typing import Any

from ._reports import Report, Rules
from ._scripts import script

Place = str | os.PathLike[str]
# A torch.nn.Module, or else a checkpoint, a spec or the text of a load error.
Model = Any

_LISTS = {"merge_lora", "lora_strength", "init_param", "accept", "fill", "answer", "sbatch"}
_JOINED = {"scope_map", "excludes", "weights"}
_DTYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}


def is_live(model: Model) -> bool:
    return hasattr(model, "state_dict")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple, Set)) else [value]


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class Arguments:
    """Keeps the files that stand for live models and rules, for as long as a call needs them."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup

    def scratch(self, name: str) -> str:
        import tempfile

        return os.path.join(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ckptscope-")), name)

    def model(self, model: Model, with_values: bool = False) -> str:
        if not is_live(model):
            return str(os.fspath(model))
        describing = script("describe_model")
        path = self.scratch(type(model).__name__ + (".pt" if with_values else ".json"))
        (describing.write_values if with_values else describing.write_spec)(model, path)
        return path

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """By the names of the flags, and without those that are not set."""
        options: dict[str, Any] = {}
        for name, value in given.items():
            if name == "rule":
                raise TypeError("single rules go into `rules` too, as dicts")
            if value is None or value is False:
                continue
            if name == "rules":
                options |= self._rules(_listed(value))
            elif name in _LISTS:
                options[name] = [_plain(each) for each in _listed(value)]
            elif name in _JOINED:
                items = value.items() if isinstance(value, dict) else _listed(value)
                if not all(isinstance(each, (str, int, float, list, tuple)) for each in items):
                    raise TypeError(f"{name} is a text or a list, and not a {type(value).__name__}")
                if items:
                    options[name] = ",".join(str(part) or "None" for each in items for part in _listed(each))
            elif name == "dtype":
                word = getattr(value, "__name__", str(value)).removeprefix("torch.")
                options[name] = _DTYPES.get(word, word)
            else:
                options[name] = str(value) if name.endswith("step") else _plain(value)
        return options

    def _rules(self, items: list[Any]) -> dict[str, list[str]]:
        files: list[str] = []
        single: list[str] = []
        for item in items:
            item = item.rules if isinstance(item, Report) else item
            if isinstance(item, dict) and "rules" not in item:
                single.append(json.dumps(item, default=os.fspath))
            elif single:
                raise ValueError("single rules must come after the files, since they are applied after them")
            elif isinstance(item, (Rules, dict)):
                files.append(self.scratch("rules.json"))
                (item if isinstance(item, Rules) else Rules(item)).save(files[-1])
            else:
                files.append(os.fspath(item))
        return {"rules": files, "rule": single}


@contextlib.contextmanager
def arguments() -> Iterator[Arguments]:
    with contextlib.ExitStack() as cleanup:
        yield Arguments(cleanup)


def core_request(
    purpose: str, checkpoint: Place, given: Arguments, options: dict[str, Any], *also: str
) -> dict[str, Any]:
    """The command line refuses a flag that it does not know. For the core in this process, that is done here."""
    known = {"rules", "root", "step", "no_masters", "trust_masters", "scope_map", "dequantize"}
    known |= {"merge_lora", "lora_alpha", "lora_strength", "init_param", *also}
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"{purpose}() got an unexpected keyword argument {unknown[0]!r}")
    return {"purpose": purpose, "checkpoint": os.fspath(checkpoint), **given.options(options)}
