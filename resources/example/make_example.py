"""Writes the built-in example beside this file: a small training checkpoint, and a model that it does not fit."""

from pathlib import Path

import torch
from torch import nn

WIDTH = 12
DEPTH = 4


def scope(**children: nn.Module) -> nn.ModuleDict:
    return nn.ModuleDict(children)


def linear(outputs: int = WIDTH, inputs: int = WIDTH, bias: bool = False) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=bias)


def layers(attention_name: str) -> nn.ModuleList:
    return nn.ModuleList(
        scope(
            **{attention_name: scope(qkv=linear(3 * WIDTH), out=linear())},
            mlp=scope(fc1=linear(2 * WIDTH), fc2=linear(WIDTH, 2 * WIDTH)),
            norm=nn.LayerNorm(WIDTH),
        )
        for _ in range(DEPTH)
    )


def adaptor() -> nn.ModuleDict:
    return scope(proj=linear(bias=True), norm=nn.LayerNorm(WIDTH))


def trained() -> nn.Module:
    return scope(
        encoder=scope(conv=nn.Conv1d(8, WIDTH, 3), blocks=layers("attn")),
        adaptor=adaptor(),
        embed=nn.Embedding(64, WIDTH),
        ctc=linear(50, bias=True),
        aux_loss=linear(4, bias=True),
        specaug=nn.Embedding(1, 8),
    ).bfloat16()


def wanted() -> nn.Module:
    model = scope(
        encoder=scope(conv=nn.Conv1d(8, WIDTH, 3), blocks=layers("self_attn")),
        audio_adaptor=adaptor(),
        embed=nn.Embedding(64, WIDTH),
        lm_head=linear(64),
        ctc=linear(58, bias=True),
        speaker_head=linear(6, bias=True),
    )
    model.lm_head.weight = model.embed.weight
    return model


def main() -> None:
    torch.manual_seed(0)
    here = Path(__file__).parent
    torch.save({"epoch": 12, "model": trained().state_dict(), "ema": trained().state_dict()}, here / "asr-epoch12.pt")
    torch.save(wanted().state_dict(), here / "speech-model.pt")


if __name__ == "__main__":
    main()
