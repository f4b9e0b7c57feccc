"""A Llama with random values in two layouts, for `learn`. It is written a tensor at a time."""

import json
import sys

import numpy as np


def random_bf16(seed, shape):
    """The bits of numbers between 1/128 and 1/32, of either sign."""
    bits = np.random.default_rng(seed).integers(0, 1 << 16, shape, dtype=np.uint16)
    return bits & 0x80FF | 0x3C00


def to_pairs(weight, head=128):
    return weight.reshape(-1, 2, head // 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def tensors(layers, width, hidden, is_ported):
    """Each key with its shape, and a function that makes it. The port fuses, permutes and transposes."""

    def made(seed, *shape):
        return lambda: random_bf16(seed, shape)

    def qkv(seed):
        q, k, v = (random_bf16([*seed, part], (width, width)) for part in range(3))
        return np.concatenate([to_pairs(q), to_pairs(k), v])

    for number, name in enumerate(("wte", "out") if is_ported else ("embed_tokens", "lm_head")):
        yield f"{name}.weight", (32000, width), made([number], 32000, width)
    for layer in range(layers):
        scope = f"h.{layer}." if is_ported else f"layers.{layer}."
        if is_ported:
            yield scope + "qkv.weight", (3 * width, width), lambda seed=(layer, 9): qkv(seed)
        for part, name in enumerate("" if is_ported else "qkv"):
            yield f"{scope}{name}_proj.weight", (width, width), made([layer, 9, part], width, width)
        shapes = {"o_proj": (width, width), "gate": (hidden, width), "up": (hidden, width), "down": (width, hidden)}
        for number, (name, shape) in enumerate({**shapes, "norm_a": (width,), "norm_b": (width,)}.items()):
            make = made([layer, 10 + number], *shape)
            if is_ported:
                yield f"{scope}m{number}.weight", shape[::-1], lambda make=make: make().T
            else:
                yield f"{scope}{name}.weight", shape, make


def write_example(path, *size):
    listed = list(tensors(*size, is_ported="ported" in path))
    header, end = {}, 0
    for key, shape, _ in listed:
        header[key] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + 2 * int(np.prod(shape))]}
    text = json.dumps(header).encode()
    with open(path, "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, _, make in listed:
            file.write(np.ascontiguousarray(make()))


write_example(sys.argv[1], *((32, 4096, 11008) if "7b" in sys.argv[1] else (16, 1024, 2816)))
