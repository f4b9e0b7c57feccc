"""Inputs for the kinds of model whose inputs can be guessed."""

from __future__ import annotations

import inspect
import sys
from typing import Any

import torch
from describe_model import is_instance
from torch import nn

# Enough for a rotary layout to show, and for most experts to be chosen.
TOKENS = 48


def setting(owners: list[Any], *names: str) -> Any:
    values = (getattr(owner, name, None) for name in names for owner in owners)
    return next((value for value in values if isinstance(value, (int, tuple, list)) and value), None)


def tokens(vocabulary: int, owners: list[Any]) -> Any:
    limits = ("max_position_embeddings", "n_positions", "max_target_positions", "context_length", "block_size")
    length = min(TOKENS, max(2, (setting(owners, *limits, "max_seq_len") or TOKENS + 2) - 2))
    ids = torch.randint(min(3, vocabulary - 1) if vocabulary > 5 else 0, max(vocabulary - 1, 1), (1, length))
    ids[0, -1] = vocabulary - 1  # CLIP pools at its highest token
    return ids


def image(channels: int, owners: list[Any]) -> Any:
    size = setting(owners, "img_size", "image_size") or 224
    return torch.randn(1, channels, *((size, size) if isinstance(size, int) else size[-2:]))


def for_transformers(model: Any) -> dict[str, Any]:
    config = model.config
    text, vision = (getattr(config, name, None) or config for name in ("text_config", "vision_config"))
    taken = inspect.signature(model.forward).parameters
    names = [model.main_input_name] if isinstance(model.main_input_name, str) else list(model.main_input_name)
    names += ["decoder_input_ids"] * bool(getattr(config, "is_encoder_decoder", False) and "decoder_input_ids" in taken)
    names += ["pixel_values"] * (hasattr(model, "logit_scale") and "pixel_values" not in names)
    makers = {
        "input_ids": lambda: tokens(text.vocab_size, [text]),
        "decoder_input_ids": lambda: tokens(text.vocab_size, [text]),
        "pixel_values": lambda: image(getattr(vision, "num_channels", 3), [vision]),
        "input_values": lambda: torch.randn(1, 8000),
        "input_features": lambda: torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions),
    }
    return {name: makers[name]() for name in names} if set(names) <= set(makers) else {}


def made_inputs(model: Any) -> Any:
    """A dict of keywords, or a tuple of arguments."""
    if is_instance(model, "transformers.modeling_utils", "PreTrainedModel") and (inputs := for_transformers(model)):
        return inputs
    modules = list(model.modules())
    first = next((each for each in modules[1:] if not list(each.children()) and list(each.parameters())), None)
    if isinstance(first, nn.Embedding):
        ids = tokens(first.num_embeddings, [*modules, getattr(model, "config", None)])
        tables = [each.num_embeddings for each in modules if isinstance(each, nn.Embedding) and each is not first]
        return (ids[:, -min([rows for rows in tables if rows > 3] or [TOKENS]) :],)
    if isinstance(first, nn.Conv2d):
        return (image(first.in_channels, modules),)
    if isinstance(first, (nn.Conv1d, nn.Conv3d)):
        return (torch.randn(1, first.in_channels, *([1024] if isinstance(first, nn.Conv1d) else [16, 32, 32])),)
    sys.exit(f"no inputs can be guessed for a {type(model).__name__}; give --inputs, a callable that returns them")


def called(model: Any, inputs: Any) -> Any:
    """Keywords that the model does not have are passed in order, as input_ids is to a forward(tokens)."""
    if not isinstance(inputs, dict):
        return model(*inputs)
    taken = inspect.signature(type(model).forward).parameters
    needed = [
        name
        for name, each in list(taken.items())[1:]
        if each.default is each.empty and each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    takes_any = any(each.kind == each.VAR_KEYWORD for each in taken.values())
    fits = set(needed) <= set(inputs) and (takes_any or set(inputs) <= set(taken))
    return model(**inputs) if fits else model(*inputs.values())
