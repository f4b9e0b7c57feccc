"""ckptscope writes; PyTorch, safetensors and transformers load."""

import os
import resource
import shutil
import signal
import struct
import subprocess
import time
import unittest
import zipfile
from pathlib import Path

import torch
import transformers
from harness import TORCH_2, Case, bert_config, exported_form, load_torch, safetensors_header
from safetensors.torch import load_file
from torch import nn


def write_sparse_safetensors(path, sizes):
    """fp16 tensors of zeros that take no disk space, each ending in a 1."""
    with open(path, "wb") as file:
        file.write(safetensors_header(sizes, "F16", 2))
        for size in sizes.values():
            file.seek(2 * (size - 1), os.SEEK_CUR)
            file.write(struct.pack("<e", 1))


class Writing(Case):
    def test_each_file_format_and_dtype(self):
        weights = {
            "bytes": torch.arange(3, dtype=torch.uint8),
            "half": torch.randn(700, 900).half(),
            "brain": torch.randn(3).bfloat16(),
            "single": torch.randn(5, 3) * 100,
            "double": torch.randn(7, dtype=torch.float64),
            "count": torch.tensor(7),
            "mask": torch.rand(3) > 0.5,
            "empty": torch.zeros(0, 3),
            'ключ "quoted"': torch.randn(1),
        }
        torch.save(weights, "in.pt")
        choices = {
            "--dtype=fp32": torch.Tensor.float,
            "--dtype=bf16": torch.Tensor.bfloat16,
            "--dtype=fp16": torch.Tensor.half,
            "--dtype=keep": torch.Tensor.clone,
            "--round-to-bf16": lambda tensor: tensor.float().bfloat16().float(),
        }
        for flag, convert in choices.items():
            wanted = {key: convert(t) if t.is_floating_point() else t for key, t in weights.items()}
            for name, load in (("out.safetensors", load_file), ("out.pt", load_torch)):
                with self.subTest(flag=flag, name=name):
                    self.cli("export", "in.pt", "-o", name, "--force", flag)
                    self.assert_same(load(name), wanted)
        self.assertEqual(list(load_torch("out.pt")), list(weights))
        self.assertIsNone(zipfile.ZipFile("out.pt").testzip())

    @unittest.skipUnless(TORCH_2, "PyTorch 1 lacks these types")
    def test_types_without_a_storage_class_are_kept(self):
        codes = torch.arange(24, dtype=torch.uint8).view(3, 8)
        types = (torch.float8_e4m3fn, torch.float8_e5m2, torch.uint16, torch.uint64, torch.float4_e2m1fn_x2)
        weights = {str(dtype): codes.clone().view(dtype) for dtype in types}
        torch.save(weights, "in.pt")
        self.cli("export", "in.pt", "-o", "out.safetensors", "--dtype", "keep")
        for loaded in (load_file("out.safetensors"), self.export("out.safetensors", "--dtype", "keep")):
            for key, tensor in weights.items():
                self.assertEqual(loaded[key].dtype, tensor.dtype)
                self.assertTrue(torch.equal(loaded[key].view(torch.uint8), codes))

    def test_a_renamed_checkpoint_loads_strictly_with_its_tie(self):
        model = nn.ModuleDict({"embed": nn.Embedding(5, 3), "norm": nn.BatchNorm1d(3), "head": nn.Linear(3, 5)})
        model.head.weight = model.embed.weight
        model.norm.bfloat16()
        torch.save(model.state_dict(), "model.pt")
        trained = torch.randn(5, 3).half()
        torch.save({"module.tokens.weight": trained}, "in.pt")
        arguments = ("--model", "model.pt", "--scope-map", "module.tokens.,embed.", "--fill", "model")
        self.cli("export", "in.pt", "-o", "out.ckpt", *arguments, "--dtype", "model", "--wrap", "state_dict")

        loaded = load_torch("out.ckpt")["state_dict"]
        self.assertEqual(
            [(k, t.dtype) for k, t in loaded.items()], [(k, t.dtype) for k, t in model.state_dict().items()]
        )
        self.assertEqual(loaded["embed.weight"].data_ptr(), loaded["head.weight"].data_ptr())
        model.load_state_dict(loaded, strict=True)
        self.assertTrue(torch.equal(model.embed.weight, trained.float()))

    def test_from_pretrained_opens_a_folder(self):
        source = transformers.BertModel(bert_config()).eval().bfloat16()
        source.save_pretrained("source")
        Path("source/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nhello\n")
        model = transformers.BertForSequenceClassification(bert_config(num_labels=3)).eval().half()
        model.save_pretrained("model")
        wanted = {**model.state_dict(), **{"bert." + key: t for key, t in source.state_dict().items()}}

        for size in ("2KB", "5GB"):
            arguments = ("--model", "model", "--scope-map", "None,bert.", "--fill", "model", "--max-shard-size", size)
            self.cli("export", "source", "-o", "out", "--force", *arguments)
            self.assertEqual(len(list(Path("out").glob("*.safetensors"))) > 1, size == "2KB")
            loaded = transformers.AutoModelForSequenceClassification.from_pretrained("out", torch_dtype="auto")
            self.assert_same(loaded.state_dict(), {key: exported_form(t) for key, t in wanted.items()})
            self.assertEqual(transformers.AutoTokenizer.from_pretrained("out")("hello")["input_ids"], [2, 5, 3])

    def test_the_python_line_loads_the_result(self):
        source = transformers.BertModel(bert_config())
        source.save_pretrained("source")
        torch.save(source.state_dict(), "bare.pt")
        for checkpoint, output, *options in [
            ("source", 'it\'s \\ "é".safetensors'),
            ("source", "plain.pt"),
            ("source", "wrapped.pt", "--wrap", "state_dict"),
            ("source", "lightning.ckpt", "--wrap", "lightning"),
            ("source", "folder"),
            ("bare.pt", "shards", "--max-shard-size", "2KB"),
        ]:
            with self.subTest(output):
                scope = {"model": transformers.BertModel(bert_config())}
                exec(self.report("export", checkpoint, "-o", output, *options)["python"], scope)
                self.assert_same(scope["model"].state_dict(), source.state_dict())

    def test_a_nan_is_a_warning(self):
        values = torch.randn(1000)
        values[[3, 999]], values[5], values[6] = torch.nan, -torch.nan, torch.inf
        torch.save({"w": values, "fine": torch.full([600], -torch.inf)}, "in.pt")
        for dtype in ("fp32", "bf16", "fp16"):
            report = self.report("export", "in.pt", "-o", f"{dtype}.pt", "--dtype", dtype)
            self.assertEqual(report["warnings"], ["The output holds NaN: 3 in w"])

    def test_an_overflow_is_a_warning(self):
        torch.save({"fine": torch.tensor([65504.0, float("inf")]), "large": torch.tensor([1e5, -1e6])}, "in.pt")
        warning = self.cli("export", "in.pt", "-o", "out.pt", "--dtype", "fp16").stderr
        self.assertEqual(warning, "warning: 2 values overflowed fp16 and became infinite, in large\n")

    def test_a_torch_file_past_4_gib(self):
        if shutil.disk_usage(".").free < 6e9:
            self.skipTest("it needs 6 GB of disk")
        write_sparse_safetensors("in.safetensors", {"large": 2**31 + 5, "after": 3})
        self.cli("export", "in.safetensors", "-o", "out.pt", "--dtype", "keep", "--no-sync")
        loaded = load_torch("out.pt")
        self.assertEqual(loaded["large"].shape, (2**31 + 5,))
        self.assertEqual(loaded["large"][-2:].tolist(), [0, 1])
        self.assertEqual(loaded["after"].tolist(), [0, 0, 1])

    def test_an_interrupt_or_a_write_error_leaves_the_old_output(self):
        write_sparse_safetensors("in.safetensors", {"large": 2**27})
        Path("out.pt").write_text("old")
        command = [os.environ["CKPTSCOPE"], "export", "in.safetensors", "-o", "out.pt", "--force"]

        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not list(Path().glob(".out.pt*")):
                time.sleep(0.001)
            process.send_signal(signal.SIGINT)
            self.assertIn("cancelled", process.stderr.read())

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

        self.assertIn("cannot write", subprocess.run(command, preexec_fn=limit, capture_output=True, text=True).stderr)
        self.assertEqual(sorted(os.listdir()), ["in.safetensors", "out.pt"])
        self.assertEqual(Path("out.pt").read_text(), "old")


if __name__ == "__main__":
    unittest.main()
