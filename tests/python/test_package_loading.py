"""`load` and `open` give what the frameworks saved."""

import json
import os
import pickle
import subprocess
import sys
import unittest
import warnings
from pathlib import Path

import numpy as np
import torch
from package_case import CORPUS, PACKAGE_PATH, PackageCase, ckptscope, safetensors_header


def python(code, *flags):
    command = [sys.executable, *flags, "-c", f"import sys; sys.path[:0] = {PACKAGE_PATH}\n{code}"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


class Loading(PackageCase):
    def test_types_views_and_ties_are_kept(self):
        base = torch.randn(700, 900)
        state = {"a": base, "tied": base, "view": base.T[3:, ::2], "bf": base.bfloat16(), "mask": base > 0}
        state |= {"none": torch.ones(0, 3), "count": torch.tensor(7), "wave": torch.randn(3, dtype=torch.cfloat)}
        torch.save(state, "m.pt")
        loaded = ckptscope.load(Path("m.pt"))
        self.assert_same(loaded, state)
        self.assertIs(loaded["a"], loaded["tied"])
        halved = {key: each.half() if each.is_floating_point() else each for key, each in state.items()}
        self.assert_same(ckptscope.load("m.pt", dtype=torch.float16), halved)
        arrays = ckptscope.load("m.pt", framework="numpy")
        for key, tensor in state.items():
            np.testing.assert_array_equal(arrays[key], (tensor.float() if key == "bf" else tensor).numpy())

    def test_every_plain_case_of_the_corpus(self):
        warnings.simplefilter("ignore")
        cases = {path.parent: json.loads(path.read_text()) for path in CORPUS.glob("*/case.json")}
        plain = {folder: case for folder, case in cases.items() if not case.get("args") and not case.get("tolerance")}
        self.assertGreater(len(plain), 50)
        for folder, case in plain.items():
            with self.subTest(folder.name):
                if case.get("refuse"):
                    self.refusal(ckptscope.load, folder / case["open"], dtype="fp32")
                    continue
                wanted = ckptscope.load(folder / "expected.safetensors", framework="numpy", dtype="fp32")
                got = ckptscope.load(folder / case["open"], framework="numpy", dtype="fp32")
                self.assertEqual(*({key: (a.shape, a.tobytes()) for key, a in each.items()} for each in (got, wanted)))

    def test_rules_in_each_form(self):
        rule = {"rule": "map", "from": "encoder", "to": "speech"}
        ckptscope.Rules({"rules": [rule]}).save("port.json")
        wanted = {key.replace("encoder", "speech"): tensor for key, tensor in self.saved.items()}
        for rules in ("port.json", [Path("port.json")], rule, [rule], {"rules": [rule]}):
            self.assert_same(ckptscope.load("last.ckpt", rules=rules), wanted)
        self.assertRaises(ValueError, ckptscope.load, "last.ckpt", rules=[rule, "port.json"])
        self.assertRaises(TypeError, ckptscope.load, "last.ckpt", masters=False)

    def test_errors_have_a_file_a_cause_and_a_way_out(self):
        self.assertRaises(ckptscope.NotFoundError, ckptscope.load, "absent.pt")
        os.truncate("last.ckpt", 900)
        with self.assertRaises(ckptscope.Error) as raised:
            ckptscope.load("last.ckpt")
        error = pickle.loads(pickle.dumps(raised.exception))
        self.assertEqual(f"ckptscope: {error}\n", self.cli("ls", "last.ckpt", expect=2).stderr)
        self.assertEqual(error.file, "last.ckpt")

    def test_overflow_and_damage_are_warned_of(self):
        torch.save({"w": torch.full((99,), 1e9)}, "m.pt")
        with self.assertWarnsRegex(ckptscope.CheckpointWarning, "infinite") as warned:
            ckptscope.load("m.pt", dtype="fp16")
        self.assertEqual(warned.filename, __file__)
        Path("m.pt").write_bytes(Path("m.pt").read_bytes().replace(np.float32(1e9).tobytes(), b"\0\0\0\0", 1))
        self.assertWarnsRegex(ckptscope.CheckpointWarning, "CRC", ckptscope.load, "m.pt")

    def test_a_slice_is_what_indexing_gives(self):
        whole = torch.randn(5, 6, 7)
        torch.save({"w": whole, "n": torch.tensor(2)}, "m.pt")
        opened, at = ckptscope.open("m.pt"), np.s_
        self.assertEqual((list(opened), opened["w"].shape, opened["n"].read()), (["w", "n"], (5, 6, 7), 2))
        for index in (at[1], at[-1, 2:], at[..., 3], at[1:4:2, ..., :99], at[4:2], at[0, 0, -7], at[:, -2:, ::3]):
            self.assert_same({"w": opened["w"][index]}, {"w": whole[index]})
        for index in (at[5], at[0, 0, 0, 0], at[::-1], at[[0, 1]], at[None], at[True]):
            self.assertRaises(IndexError, opened["w"].__getitem__, index)

    def sparse_file(self, elements):
        Path("big.safetensors").write_bytes(header := safetensors_header({"w": elements}, "F32", 4))
        os.truncate("big.safetensors", len(header) + 4 * elements)

    def test_a_slice_of_more_than_fits_in_memory(self):
        self.sparse_file(1 << 38)
        self.assertEqual(ckptscope.open("big.safetensors")["w"][-3:].tolist(), [0, 0, 0])

    def test_an_interrupt_stops_the_reading(self):
        self.sparse_file(1 << 31)
        shares = []

        def interrupt(share):
            shares.append(share)
            raise KeyboardInterrupt

        self.assertRaises(KeyboardInterrupt, ckptscope.load, "big.safetensors", progress=interrupt)
        self.assertLess(shares[0], 1)

    def test_without_torch_and_without_libtorch(self):
        torch.save({"w": torch.eye(3).to_sparse()}, "m.pt")  # which the command line gives to LibTorch
        code = """
sys.modules["torch"] = None
import ckptscope
print("numpy" in sys.modules, ckptscope.load("m.pt")["w"].trace(), "libtorch" in open("/proc/self/maps").read())"""
        self.assertEqual(python(code), ["False", "3.0", "False"])


if __name__ == "__main__":
    unittest.main()
