"""PyTorch writes, ckptscope reads."""

import collections
import os
import sys
import unittest
import zipfile
from pathlib import Path
from unittest import mock

import torch
from harness import TORCH_2, Case
from torch import nn

HAS_TORCHSCRIPT = hasattr(torch.jit, "script")
Pair = collections.namedtuple("Pair", "first second")


class Settings(dict):
    pass


class Slotted:
    __slots__ = ("hidden",)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("it-ran",)


class Tagged(torch.Tensor):
    pass


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        shared = nn.Linear(3, 3)
        self.stack = nn.Sequential(shared, nn.BatchNorm1d(3), shared)
        self.rnn = nn.LSTM(3, 2)
        self.register_buffer("scratch", torch.ones(2), persistent=False)

    def forward(self, x):
        return self.rnn(self.stack(x).unsqueeze(0))[0]


class Reading(Case):
    def test_every_protocol_in_both_containers(self):
        model = Net()
        for protocol in range(6):
            for zipped in (True, False):
                with self.subTest(protocol=protocol, zipped=zipped):
                    options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": zipped}
                    extras = {"trap": Trap(), "bytes": b"\xff\x00", "set": {1}, "big": -(2**70), "name": "é\n中"}
                    torch.save({"model": Settings(model.state_dict()), **extras}, "a.pt", **options)
                    self.assert_exports("a.pt", model.state_dict())
                    torch.save(model, "b.pt", **options)
                    self.assert_exports("b.pt", model.state_dict())
        self.assertFalse(Path("it-ran").exists())

    def test_containers_and_subclasses(self):
        a, b, c = torch.randn(3, 2)
        torch.save({"pair": Pair(a, b), "deque": collections.deque([c]), "tagged": a.as_subclass(Tagged)}, "a.pt")
        self.assert_exports("a.pt", {"pair.0": a, "pair.1": b, "deque.0": c, "tagged": a})

    def test_a_tensor_inside_an_unknown_object_is_named_and_can_be_reached(self):
        box = Slotted()
        box.hidden = {"w": torch.randn(2)}
        torch.save({"a": torch.ones(1), "box": box}, "a.pt")
        self.assertIn("box.hidden.w", self.cli("export", "a.pt", "-o", "b.pt").stderr)
        self.assert_exports("a.pt", box.hidden, "--root", "box.hidden")

    @unittest.skipUnless(HAS_TORCHSCRIPT, "this PyTorch no longer writes TorchScript")
    def test_scripted_and_traced_modules(self):
        for program in (torch.jit.script(Net()), torch.jit.trace(Net().eval(), torch.randn(4, 3))):
            program.save("a.pt")
            self.assert_exports("a.pt", torch.jit.load("a.pt").state_dict())

    def test_views_larger_than_a_slab_also_when_deflated(self):
        big = torch.randn(1500, 1100).half()
        weights = {"t": big.t(), "stepped": big[::3, 5::2], "permuted": big.view(30, 50, 1100).permute(2, 0, 1)}
        torch.save(weights, "a.pt")
        self.assert_exports("a.pt", weights)
        with zipfile.ZipFile("a.pt") as plain, zipfile.ZipFile("b.pt", "w", zipfile.ZIP_DEFLATED) as packed:
            for name in plain.namelist():
                packed.writestr(name, plain.read(name))
            packed.comment = b"repacked"
        self.assert_exports("b.pt", weights)

    def test_transposes_of_several_slabs_on_any_number_of_threads(self):
        # Its rows are so long that a slab reads a short run of each.
        big = torch.randn(700, 9001)
        torch.save({"stored": big.t(), "ruled": big}, "a.pt")
        rule = '--rule={"rule": "transpose", "keys": "ruled"}'
        for threads in (1, 3, 32):
            self.assert_exports("a.pt", {"stored": big.t(), "ruled": big.t()}, rule, "--threads", threads)

    @unittest.skipUnless(TORCH_2, "PyTorch 1 does not save these bits")
    def test_lazy_conjugation_and_negation(self):
        z = torch.randn(3, 2, dtype=torch.complex64)
        weights = {"conj": z.conj(), "neg": z.clone().conj().imag, "wide": z.to(torch.complex128).conj()}
        torch.save(weights, "a.pt")
        self.assert_exports("a.pt", weights)
        self.assertIn("complex128", self.cli("export", "a.pt", "-o", "a.safetensors", expect=2).stderr)

    @unittest.skipUnless(TORCH_2, "PyTorch 1 does not record the byte order")
    def test_a_big_endian_file(self):
        weights = {"f": torch.randn(5), "h": torch.randn(3).bfloat16(), "i": torch.arange(4)}
        with mock.patch.object(sys, "byteorder", "big"):
            torch.save(weights, "a.pt")
        swapped = torch.load("a.pt")
        self.assertFalse(torch.equal(swapped["i"], weights["i"]))
        self.assert_same(self.export("a.pt", "--dtype", "keep"), swapped)

    def test_sparse_layouts(self):
        dense = torch.randn(900, 700) * (torch.rand(900, 700) < 0.6)
        repeated = torch.sparse_coo_tensor([[1, 1, 0]], torch.randn(3, 2), (4, 2))
        weights = {"coo": dense.to_sparse(), "repeated": repeated, "csr": dense.to_sparse_csr()}
        weights["none"] = torch.zeros(3, 3).to_sparse()
        if TORCH_2:
            batch = torch.randn(2, 4, 6, 3)
            weights["csc"] = dense.to_sparse_csc()
            weights["bsr"] = dense[:12, :10].to_sparse_bsr((3, 2))
            weights["bsc"] = dense[:12, :10].to_sparse_bsc((3, 2))
            weights["batched"] = batch.to_sparse(layout=torch.sparse_bsr, blocksize=(2, 3), dense_dim=1)
            weights["ints"] = torch.eye(3, dtype=torch.int16).to_sparse()
        torch.save(weights, "a.pt")
        self.assert_exports("a.pt", weights)

    def test_quantized_tensors(self):
        values = torch.randn(3, 500, 401)
        scales = torch.rand(500, dtype=torch.float64) / 50 + 1e-3
        zeros = torch.randint(0, 9, (500,))
        weights = {
            "float_zeros": torch.quantize_per_channel(values[0], scales.float(), torch.rand(500), 0, torch.quint8),
            "nibbles": torch.quantize_per_tensor(values[0, :7, :9], 0.2, 7, torch.quint4x2),
            "wide": torch.quantize_per_tensor(values, 1e-8, 5, torch.qint32),
        }
        for dtype in (torch.qint8, torch.quint8, torch.qint32):
            weights[f"tensor {dtype}"] = torch.quantize_per_tensor(values, 0.013, 3, dtype)
            weights[f"channel {dtype}"] = torch.quantize_per_channel(values, scales, zeros, 1, dtype)
        torch.save(weights, "a.pt")
        self.assert_exports("a.pt", weights)

    def test_what_cannot_be_read_is_listed_and_stops_an_export(self):
        packed = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)))
        torch.save(packed, "a.pt")
        if HAS_TORCHSCRIPT:
            torch.jit.script(packed).save("b.pt")
        for name in ("a.pt", "b.pt") if HAS_TORCHSCRIPT else ("a.pt",):
            self.assertEqual(sum("unreadable" in row for row in self.report("ls", name)["tensors"]), 1, name)
            self.assertIn("state_dict()", self.cli("export", name, "-o", "out.pt", expect=2).stderr)

    def test_a_model_on_the_meta_device_gives_its_shapes(self):
        torch.save(nn.Linear(3, 2, device="meta").state_dict(), "meta.pt")
        real = nn.Linear(3, 2).state_dict()
        torch.save(real, "real.pt")
        self.assert_exports("real.pt", real, "--model", "meta.pt")
        self.assertEqual(self.report("diff", "meta.pt", "real.pt", expect=1)["counts"]["missing"], 2)

    def test_zero3_placeholders_are_not_exported(self):
        mask = torch.ones(2)
        torch.save({"fc.weight": torch.empty(0), "cls_token": torch.empty(0), "mask": mask}, "a.pt")
        self.assertEqual(self.cli("ls", "a.pt").stdout.count("not saved here"), 2)
        self.assert_exports("a.pt", {"mask": mask})

    def test_diff_agrees_with_load_state_dict(self):
        model = Net()
        saved = model.state_dict()
        saved["module.extra"] = saved.pop("rnn.bias_hh_l0")
        saved["stack.1.weight"] = saved["stack.1.weight"].half()
        saved["stack.1.num_batches_tracked"] = torch.tensor([4])
        torch.save(saved, "a.pt")
        torch.save(model.state_dict(), "model.pt")
        missing, unexpected = model.load_state_dict(saved, strict=False)
        report = self.report("diff", "a.pt", "model.pt", expect=1)
        self.assertEqual([row["key"] for row in report["keys"] if row["status"] != "matched"], missing)
        self.assertEqual(report["unexpected"], unexpected)


if __name__ == "__main__":
    unittest.main()
