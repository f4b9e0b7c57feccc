"""Shared by the tests that take their truth from real PyTorch, safetensors and transformers."""

import importlib
import importlib.util
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from scratch import CORPUS as CORPUS
from scratch import ScratchCase
from scratch import safetensors_header as safetensors_header

TORCH_2 = int(torch.__version__.split(".")[0]) >= 2
TOKENS = torch.tensor([[3, 14, 15, 9, 2, 6, 5]])


def optional(name):
    """A package that the Debian route lacks, or None."""
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def randomised(model):
    """Fresh norms are all ones and biases all zeros, which would hide a mix-up between them."""
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return model.eval()


def gpt2():
    import transformers  # slow to import, and many tests do without it

    config = transformers.GPT2Config(vocab_size=20, n_positions=9, n_embd=8, n_layer=2, n_head=2)
    return randomised(transformers.GPT2LMHeadModel(config))


def bert_config(layers=2, **options):
    import transformers

    return transformers.BertConfig(
        vocab_size=20, hidden_size=8, intermediate_size=12, num_attention_heads=2, num_hidden_layers=layers, **options
    )


def exported_form(tensor):
    """What a default export should make of a live tensor."""
    tensor = tensor.detach()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    tensor = tensor.resolve_conj().resolve_neg()
    return tensor.float() if tensor.is_floating_point() else tensor


def bits(tensor):
    return torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor).reshape(-1).view(torch.uint8)


def load_torch(path):
    # PyTorch 1.13, which Debian 12 has, cannot map a file.
    return torch.load(path, weights_only=True, **({"mmap": True} if TORCH_2 else {}))


class Case(ScratchCase):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        warnings.simplefilter("ignore")

    def run_cli(self, *arguments):
        return subprocess.run([os.environ["CKPTSCOPE"], *map(str, arguments)], capture_output=True, text=True)

    def cli(self, *arguments, expect=0):
        done = self.run_cli(*arguments)
        self.assertEqual(done.returncode, expect, done.stderr)
        return done

    def report(self, *arguments, expect=0):
        return json.loads(self.cli(*arguments, "--json", expect=expect).stdout)

    def export(self, source, *arguments):
        self.cli("export", source, "-o", "exported.pt", "--force", "--no-sync", *arguments)
        return torch.load("exported.pt", weights_only=True)

    def python_of(self, *arguments):
        namespace = {}
        exec(self.cli("rules", *arguments, "--as", "python").stdout, namespace)
        return namespace["convert"]

    def load_pretrained(self, kind, folder):
        model, report = kind.from_pretrained(folder, output_loading_info=True)
        self.assertFalse(any(report.values()), report)
        return model.eval()

    def assert_close(self, got, wanted):
        torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)

    def assert_same(self, got, wanted):
        self.assertEqual(sorted(got), sorted(wanted))
        for key, tensor in wanted.items():
            self.assertEqual((got[key].dtype, got[key].shape), (tensor.dtype, tensor.shape), key)
            self.assertTrue(torch.equal(bits(got[key]), bits(tensor)), key)

    def assert_exports(self, source, weights, *arguments):
        self.assert_same(self.export(source, *arguments), {key: exported_form(t) for key, t in weights.items()})
