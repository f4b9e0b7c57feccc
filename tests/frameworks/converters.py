"""A made-up family of models, and converters for it in plain PyTorch, put together at random."""

import random
from dataclasses import dataclass

import torch


@dataclass
class Size:
    layers: int = 2
    heads: int = 4
    shared: int = 2
    head: int = 8
    vocabulary: int = 50

    def config(self):
        return {"num_attention_heads": self.heads, "num_key_value_heads": self.shared, "head_dim": self.head}


def weights(size, fresh=False):
    """With `fresh`, norms are all ones and biases all zeros."""
    width = size.heads * size.head
    state = {"embed.weight": torch.randn(size.vocabulary, width), "head.weight": torch.randn(size.vocabulary, width)}
    state["patch.weight"] = torch.randn(width, 3, 2, 2)
    rows = {"attn.q": width, "attn.k": size.shared * size.head, "attn.v": size.shared * size.head, "attn.o": width}
    for layer in range(size.layers):
        for name, count in {**rows, "mlp.gate": 2 * width, "mlp.up": 2 * width, "ada": 2 * width}.items():
            state[f"layers.{layer}.{name}.weight"] = torch.randn(count, width)
            state[f"layers.{layer}.{name}.bias"] = torch.randn(count) * (not fresh)
        state[f"layers.{layer}.mlp.down.weight"] = torch.randn(width, 2 * width)
        for name in ("attn_norm", "mlp_norm"):
            state[f"layers.{layer}.{name}.weight"] = 1 + 0.1 * torch.randn(width) * (not fresh)
    return state


def each(state, size, change):
    """Calls `change(prefix, leaf)` for the weights and for the biases of every layer."""
    for layer in range(size.layers):
        for leaf in ("weight", "bias"):
            change(f"layers.{layer}.", "." + leaf)
    return state


def rotary(state, size, to_pairs):
    def change(layer, leaf):
        for key in (layer + "attn.q" + leaf, layer + "attn.k" + leaf):
            halves = (2, -1) if to_pairs else (-1, 2)
            heads = state[key].unflatten(0, (-1, size.head))
            state[key] = heads.unflatten(1, halves).transpose(1, 2).reshape(state[key].shape)

    return each(state, size, change)


def half_rotary(state, size):
    def change(layer, leaf):
        for key in (layer + "attn.q" + leaf, layer + "attn.k" + leaf):
            front, back = state[key].unflatten(0, (-1, size.head)).chunk(2, 1)
            front = front.unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2)
            state[key] = torch.cat([front, back], 1).flatten(0, 1)

    return each(state, size, change)


def fuse(state, size, names, fused, groups):
    def change(layer, leaf):
        parts = [state.pop(layer + name + leaf) for name in names]
        state[layer + fused + leaf] = torch.cat([p.unflatten(0, (groups(p), -1)) for p in parts], 1).flatten(0, 1)

    return each(state, size, change)


def swap_last(state, size):
    for leaf in ("weight", "bias"):
        key = f"layers.{size.layers - 1}.ada.{leaf}"
        state[key] = torch.cat(state[key].chunk(2)[::-1])
    return state


def mapped(state, change):
    return dict(change(key, tensor) for key, tensor in state.items())


def renumbered(state, number):
    def change(key, tensor):
        words = key.split(".")
        return (".".join(["blocks", str(number(int(words[1]))), *words[2:]]) if words[0] == "layers" else key), tensor

    return mapped(state, change)


def stacked(state, size):
    names = [key.removeprefix("layers.0.") for key in state if key.startswith("layers.0.")]
    layers = {name: [state.pop(f"layers.{layer}.{name}") for layer in range(size.layers)] for name in names}
    return {**state, **{"stack." + name: torch.stack(tensors) for name, tensors in layers.items()}}


def exchanged(key, first, second):
    return key.replace(first, "@").replace(second, first).replace("@", second)


QKV = ["attn.q", "attn.k", "attn.v"]
MLP = ["mlp.gate", "mlp.up"]
# A converter takes at most one step from each list, in this order.
STEPS = [
    {"to pairs": lambda s, z: rotary(s, z, True), "to halves": lambda s, z: rotary(s, z, False), "half": half_rotary},
    {
        "qkv": lambda s, z: fuse(s, z, QKV, "attn.qkv", lambda _: 1),
        "vqk": lambda s, z: fuse(s, z, [QKV[2], *QKV[:2]], "attn.qkv", lambda _: 1),
        "grouped qkv": lambda s, z: fuse(s, z, QKV, "attn.qkv", lambda _: z.shared),
        "grouped kv": lambda s, z: fuse(s, z, QKV[1:], "attn.kv", lambda _: z.shared),
    },
    {
        "up and gate": lambda s, z: fuse(s, z, MLP[::-1], "mlp.both", lambda _: 1),
        "alternating": lambda s, z: fuse(s, z, MLP, "mlp.both", len),
        "exchanged": lambda s, _: mapped(s, lambda k, t: (exchanged(k, "gate", "up"), t)),
    },
    {"last swapped": swap_last},
    {"minus one": lambda s, _: mapped(s, lambda k, t: (k, t - 1 if "norm" in k else t))},
    {"scaled": lambda s, _: mapped(s, lambda k, t: (k, t * 0.125 if "attn.o" in k else t))},
    {
        "transposed": lambda s, _: mapped(s, lambda k, t: (k, t.T if t.ndim == 2 and "layers" in k else t)),
        "1x1": lambda s, _: mapped(s, lambda k, t: (k, t[..., None, None] if t.ndim == 2 and "attn" in k else t)),
    },
    {
        "HWIO": lambda s, _: {**s, "patch.weight": s["patch.weight"].permute(2, 3, 1, 0)},
        "flat HWI": lambda s, _: {**s, "patch.weight": s["patch.weight"].permute(0, 2, 3, 1).flatten(1)},
    },
    {"padded": lambda s, _: {**s, "embed.weight": torch.cat([s["embed.weight"], 0 * s["embed.weight"][:14]])}},
    {
        "backwards": lambda s, z: renumbered(s, lambda i: z.layers - 1 - i),
        "from one": lambda s, _: renumbered(s, lambda i: i + 1),
        "stacked": stacked,
    },
]


def random_converter(seed):
    """The names of its steps, and a function of a state dict and its Size."""
    chance = random.Random(seed)
    steps = dict(chance.choice(list(options.items())) for options in STEPS if chance.random() < 0.5)

    def convert(state, size):
        state = dict(state)
        for step in steps.values():
            state = step(state, size)
        return {key: tensor.contiguous() for key, tensor in state.items()}

    return list(steps), convert
