"""Imports the package from the build tree, unless it is installed and PACKAGE_IS_INSTALLED says to test that."""

import os
import sys
import warnings
from collections import OrderedDict
from pathlib import Path

import torch
from torch import nn

sys.path.append(str(Path(__file__).resolve().parents[1] / "frameworks"))
PACKAGE_PATH = (
    [] if "PACKAGE_IS_INSTALLED" in os.environ else [str(Path(os.environ["CKPTSCOPE"]).parents[1] / "python")]
)
sys.path[:0] = PACKAGE_PATH

import ckptscope as ckptscope
from harness import CORPUS as CORPUS
from harness import TORCH_2 as TORCH_2
from harness import Case, randomised
from harness import optional as optional
from harness import safetensors_header as safetensors_header


def network(scope="encoder", classes=5, tied=False):
    body = nn.Sequential(nn.Linear(8, 12), nn.BatchNorm1d(12), nn.ReLU(), nn.Linear(12, 8))
    model = nn.Sequential(
        OrderedDict(
            [
                ("embed", nn.Embedding(classes if tied else 23, 8)),
                (scope, body),
                ("ctc", nn.Linear(8, 8)),
                ("head", nn.Linear(8, classes)),
            ]
        )
    )
    if tied:
        model.head.weight = model.embed.weight
    return randomised(model)


def snapshot(model):
    return {key: tensor.clone() for key, tensor in model.state_dict().items()}


class PackageCase(Case):
    def setUp(self):
        super().setUp()
        warnings.simplefilter("error", ckptscope.CheckpointWarning)
        self.trained = network()
        self.saved = self.trained.state_dict()
        torch.save({"state_dict": self.saved, "epoch": 3}, "last.ckpt")

    def refusal(self, call, *arguments, **options):
        with self.assertRaises(ckptscope.Error) as raised:
            call(*arguments, **options)
        return str(raised.exception)
