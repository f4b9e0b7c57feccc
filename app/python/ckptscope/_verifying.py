"""Proves a port on two models that live in this process."""

from __future__ import annotations

import copy
import json
from typing import Any

from ._arguments import Arguments, arguments
from ._commands import with_rules
from ._errors import Error
from ._reports import Report, Rules
from ._scripts import script

_RULE_OPTIONS = ("fix", "scope_map", "excludes", "merge_lora", "lora_alpha", "dequantize", "init_param")


def _copy_of(model: Any) -> Any:
    # The old weight norm keeps a computed weight, which deepcopy refuses.
    computed = [each for module in model.modules() for each in vars(module).values() if getattr(each, "grad_fn", None)]
    twin = copy.deepcopy(model, {id(each): each.detach().clone() for each in computed})
    for (path, module), other in zip(model.named_modules(), twin.modules(), strict=True):
        if "forward" in vars(module) and vars(other).get("forward") is module.forward:
            raise Error(
                type(model).__name__,
                f"{path or 'it'} has a forward that was put in from outside, so a copy would run the original",
                "Pass the model without that wrapper",
            )
    return twin


class _Side:
    """Carries out the command line's steps, on a copy, since they load weights and change settings."""

    def __init__(self, model: Any, inputs: Any, keeps_weights: bool) -> None:
        self._runner = script("run_model").Runner(inputs)
        self._model, self._keeps_weights = model, keeps_weights

    def answer(self, step: str, **fields: Any) -> Any:
        try:
            if step == "build":
                return self._runner.adopt(_copy_of(self._model), fields["device"], fields["spec"])
            return None if step == "load" and self._keeps_weights else getattr(self._runner, step)(**fields)
        except SystemExit as refusal:
            raise Error(type(self._model).__name__, str(refusal.code)) from None


def _pairing_rules(given: Arguments, source: str, model: Any) -> Rules:
    """They only say which modules to compare."""
    return with_rules(given, "suggest", [source, given.model(model, with_values=True)], {}).rules


def verify(source: Any, model: Any, *, inputs: Any = None, model_inputs: Any = None, **options: Any) -> Report:
    """Runs two modules on the same inputs. The report is true if they agree, and else names the first that differs.

    Without `rules`, they are compared as they are. With `rules`, or `fix=True`, the source's weights are loaded through
    the rules into a copy of the model, and the report's `.rules` carry the proof. Neither module is changed.
    `inputs` is a tuple of arguments or a dict of keywords; for common kinds of model, it can be left out.
    """
    import torch

    # A Report or a Rules counts even if it is false.
    is_as_it_is = options.get("rules") in (None, [], ()) and not any(options.get(name) for name in _RULE_OPTIONS)
    sides = {"source": _Side(source, inputs, True), "model": _Side(model, model_inputs, is_as_it_is)}

    def answer(question: dict[str, str]) -> Any:
        return sides[question["side"]].answer(**json.loads(question["step"]))

    with arguments() as given, torch.random.fork_rng(), torch.enable_grad():
        saved = given.model(source, with_values=True)
        flags = {
            **options,
            "source": "source",
            "model": "model",
            "model_inputs": None if model_inputs is None else "given",
        }
        if is_as_it_is:
            flags["rules"] = _pairing_rules(given, saved, model)
        report = with_rules(given, "verify", [saved], flags, answer=answer)
    if is_as_it_is:
        return Report(report.text, report.json, report.ok)
    report.text = "The model ran with the source's weights, through the rules, and not with its own.\n" + report.text
    return report
