"""Real Lightning loads what --wrap lightning writes."""

import argparse
import unittest

import torch
from harness import CORPUS, TORCH_2, Case, load_torch, optional
from safetensors.torch import load_file
from torch import nn

pl = optional("pytorch_lightning")


class Task(pl.LightningModule if pl else object):
    def __init__(self, width, labels, sizes, options, activation=torch.relu):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Linear(width, 2)

    def training_step(self, batch, index):
        return self.net(torch.ones(self.hparams.width)).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class Lightning(Case):
    @unittest.skipUnless(pl, "Lightning is not installed")
    def test_load_from_checkpoint(self):
        plain = {"width": 3, "labels": {0: "no", 1: "ja ✓"}, "sizes": (1e-8, [2**40, None, True])}
        task = Task(**plain, options=argparse.Namespace(rate=0.1))
        trainer = pl.Trainer(max_epochs=2, logger=False, enable_progress_bar=False, enable_model_summary=False)
        trainer.fit(task, torch.utils.data.DataLoader(range(3)))

        warning = self.cli("export", "checkpoints", "-o", "out.ckpt", "--wrap", "lightning").stderr
        self.assertIn("hyper_parameters.activation", warning)
        saved = load_torch("out.ckpt")
        self.assertEqual((saved["epoch"], saved["global_step"]), (1, 6))
        self.assertEqual(saved["hyper_parameters"], {**plain, "options": {"rate": 0.1}})
        self.assert_same(Task.load_from_checkpoint("out.ckpt").state_dict(), task.state_dict())

    def test_a_deepspeed_folder_keeps_its_progress(self):
        case = CORPUS / "lightning-deepspeed-forward-module"
        self.cli("export", case / "checkpoints", "-o", "out.ckpt", "--wrap", "lightning")
        saved = torch.load("out.ckpt", weights_only=TORCH_2)  # PyTorch 1's restricted loader knows no floats
        self.assert_same(saved.pop("state_dict"), load_file(case / "expected.safetensors"))
        self.assertEqual((saved["epoch"], saved["global_step"]), (4, 40))
        self.assertEqual(saved["hyper_parameters"], {"lr": 0.01, "kind": "bf16"})


if __name__ == "__main__":
    unittest.main()
