"""How much of each weight a model's outputs depend on, going by their gradients."""

from __future__ import annotations

from typing import Any

import torch
from activations import unmasked
from describe_model import state_of


def use_of(key: str, parameter: Any, gradient: Any, tolerance: float) -> str:
    """The gradient is of a random projection of the outputs, so its norm shows how far they follow a random change."""
    is_row_used = gradient.ne(0).reshape(len(gradient) if gradient.ndim > 1 else 1, -1).any(1)
    if not is_row_used.any() or (parameter.ndim > 2 and "expert" in key and not is_row_used.all()):
        return "idle"
    if float(gradient.float().norm() * parameter.detach().float().square().mean().sqrt()) < 3 * tolerance:
        return "faint"
    return "partly" if is_row_used.float().mean() < 0.5 else "whole"


def usage_of(model: Any, outputs: list[Any], modules_run: set[str], tolerance: float) -> dict[str, str]:
    """By key: "whole", "partly" for a table that was mostly not read, "faint" if any values would pass, or "idle"."""
    state = state_of(model)
    names = {id(tensor): key for key, tensor in state.items()}
    floats = [each for each in model.parameters() if each.is_floating_point()]
    uses = {id(each): "idle" for each in floats}

    def note(parameter: Any) -> None:
        gradient, parameter.grad = parameter.grad, None  # so that no second copy of the model builds up
        if gradient is not None and gradient.numel():
            uses[id(parameter)] = use_of(names.get(id(parameter), ""), parameter, gradient, tolerance)

    def projected(output: Any) -> Any:
        values = unmasked(output.float())
        spread = float((values.detach().std() if values.numel() > 3 else values.detach().abs().mean()).nan_to_num())
        return (values * torch.randn(values.shape).to(values.device)).sum() / ((spread * values.numel() ** 0.5) or 1)

    for each in floats:
        if hasattr(each, "register_post_accumulate_grad_hook"):
            each.register_post_accumulate_grad_hook(note)
    try:
        torch.stack([projected(each) for each in outputs]).sum().backward()
    except RuntimeError:  # it runs without gradients, so all that is known is which modules ran
        floats, uses = [], {}
    for each in floats:
        note(each)
    return {
        key: uses.get(id(tensor), "whole" if key.rpartition(".")[0] in modules_run else "idle")
        for key, tensor in state.items()
    }
