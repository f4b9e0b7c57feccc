"""A model with no config, for `ckptscope verify` to build."""

import torch
from torch import nn


class Norm(nn.Module):
    def __init__(self, width, eps):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(width)), eps

    def forward(self, x):
        return self.weight * x * (x.square().mean(-1, keepdim=True) + self.eps).rsqrt()


class Attention(nn.Module):
    def __init__(self, width, pairs, base):
        super().__init__()
        self.q, self.k, self.v, self.o = (nn.Linear(width, width) for _ in range(4))
        self.pairs, self.base = pairs, base

    def rotated(self, x):
        angles = torch.arange(x.shape[-2])[:, None] * self.base ** -(torch.arange(4) / 4)
        a, b = (x[..., ::2], x[..., 1::2]) if self.pairs else x.chunk(2, -1)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)

    def forward(self, x):
        q, k, v = (each(x).unflatten(-1, (-1, 8)).transpose(1, 2) for each in (self.q, self.k, self.v))
        weights = (self.rotated(q) @ self.rotated(k).mT / 8**0.5).float().softmax(-1).to(x.dtype)
        return self.o((weights @ v).transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, width, activation):
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(width, 24), nn.Linear(width, 24), nn.Linear(24, width)
        self.activation = getattr(nn, activation)()

    def forward(self, x):
        return self.down(self.activation(self.gate(x)) * self.up(x))


class Block(nn.Module):
    def __init__(self, width, pairs=False, base=100.0, eps=1e-5, activation="SiLU"):
        super().__init__()
        self.first, self.attn = Norm(width, eps), Attention(width, pairs, base)
        self.second, self.mlp = Norm(width, eps), Mlp(width, activation)

    def forward(self, x):
        x = x + self.attn(self.first(x))
        return x + self.mlp(self.second(x))


class Model(nn.Module):
    def __init__(self, layers=3, width=16, as_dict=False, **options):
        super().__init__()
        self.embed = nn.Embedding(40, width)
        self.blocks = nn.ModuleList(Block(width, **options) for _ in range(layers))
        self.head, self.spare = nn.Linear(width, 40), nn.Linear(width, 3)
        self.as_dict = as_dict

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        return {"logits": self.head(x), "hidden": x} if self.as_dict else self.head(x)


class Subtle(nn.Module):
    """Each part hides a fault from a plain comparison of the outputs."""

    def __init__(self):
        super().__init__()
        self.embed, self.positions = nn.Embedding(40, 16), nn.Embedding(512, 16)
        self.faint, self.strong, self.head = nn.Linear(16, 16), nn.Linear(16, 16), nn.Linear(16, 40)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        x = self.embed(tokens) + self.positions(torch.arange(tokens.shape[1]))
        return self.head(self.strong(x + 1e-7 * self.faint(x))).masked_fill(torch.arange(40) < 5, -1e9)


def in_bf16(**options):
    return Model(**options).bfloat16()


def block():
    return Block(16)


def features():
    return {"x": torch.randn(2, 9, 16)}


def broken():
    raise ValueError("no such width")
