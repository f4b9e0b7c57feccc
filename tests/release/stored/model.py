from torch import nn


def build(width=4):
    model = nn.ModuleDict({"embed": nn.Embedding(6, width), "norm": nn.LayerNorm(width), "head": nn.Linear(width, 6)})
    model.head.weight = model.embed.weight
    return model
