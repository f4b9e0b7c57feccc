"""Checkpoints in archives, plain pickles and torch.export's files give what their own libraries read from them."""

import gzip
import io
import json
import os
import pickle
import shutil
import tarfile
import unittest
import zipfile
from pathlib import Path

import numpy as np
import torch
from harness import TORCH_2, Case, gpt2, optional
from test_containers import RNG, ContainerCase, tensors_of

joblib = optional("joblib")


def weights_of(seed=0):
    torch.manual_seed(seed)
    return {"a.weight": torch.randn(700, 900), "a.bias": torch.randn(7)}


class Archives(ContainerCase):
    def test_a_model_folder_in_each_kind(self):
        gpt2().save_pretrained(folder := "n" * 120, max_shard_size="20kB")
        wanted = self.export(folder)
        for mode, form in (("w", tarfile.GNU_FORMAT), ("w", tarfile.PAX_FORMAT), ("w:gz", tarfile.PAX_FORMAT)):
            with tarfile.open("m.tar", mode, format=form) as archive:
                archive.add(folder, f"./{folder}")
            self.assert_exports("m.tar", wanted)
        self.assert_exports(shutil.make_archive("m", "zip", base_dir=folder), wanted)
        self.cli("export", "m.zip", "-o", "out")
        self.assertTrue(Path("out/generation_config.json").exists())

    def test_the_steps_of_a_run(self):
        for step in (1, 2):
            os.makedirs(f"run/checkpoint-{step}")
            torch.save(weights_of(step), f"run/checkpoint-{step}/pytorch_model.bin")
        archive = shutil.make_archive("run", "tar", base_dir="run")
        self.assert_exports(archive, weights_of(2))
        self.assert_exports(archive, weights_of(1), "--step", "1")
        self.assertIn(
            "never written", self.cli("export", archive, "-o", archive, "--format", "torch", "--force", expect=2).stderr
        )

    def test_cut_and_damaged_archives(self):
        torch.save(weights_of(), "w.pt")
        whole = gzip.compress(Path("w.pt").read_bytes(), 1)
        Path("w.pt.gz").write_bytes(whole)
        self.assert_exports("w.pt.gz", weights_of())
        self.assert_every_cut_is_refused("w.pt.gz")
        self.assert_every_cut_is_refused(shutil.make_archive("w", "tar", base_dir="w.pt"), spare=10240)
        for words, data in (("broken", whole[:9000] + b"x" + whole[9001:]), ("more follows", whole + whole)):
            Path("bad.gz").write_bytes(data)
            self.assertIn(words, self.cli("ls", "bad.gz", expect=2).stderr)

    def test_a_name_or_a_link_never_leaves_its_archive(self):
        torch.save(weights_of(), "w.pt")
        os.symlink(Path("w.pt").resolve(), "link.pt")
        for words, path, name in (("not that of a file inside", "w.pt", "../w.pt"), ("a link", "link.pt", "w.pt")):
            with tarfile.open("m.tar", "w") as archive:
                archive.add(path, name)
            self.assertIn(words, self.cli("ls", "m.tar", expect=2).stderr)

    def test_a_linked_step_or_tokenizer_does_not_vanish(self):
        torch.save(weights_of(), "w.pt")
        for name in ("run/checkpoint-2", "run/checkpoint-1/tokenizer.json"):
            with zipfile.ZipFile("m.zip", "w") as archive:
                archive.write("w.pt", "run/checkpoint-1/pytorch_model.bin")
                link = zipfile.ZipInfo(name)
                link.external_attr = 0o120777 << 16
                archive.writestr(link, "../elsewhere")
            self.assertIn(f"{name}: it is a link", self.cli("export", "m.zip", "-o", "out", expect=2).stderr)

    def test_an_adapter_keeps_its_config(self):
        torch.save(base := weights_of(), "base.pt")
        down, up = torch.randn(4, 900), torch.randn(700, 4)
        os.makedirs("run/checkpoint-1")
        pair = {"base_model.model.a.lora_A.weight": down, "base_model.model.a.lora_B.weight": up}
        torch.save(pair, "run/checkpoint-1/adapter_model.bin")
        config = {"peft_type": "LORA", "r": 4, "lora_alpha": 8, "use_rslora": True, "target_modules": ["a"]}
        Path("run/checkpoint-1/adapter_config.json").write_text(json.dumps(config))
        for adapter in ("run", shutil.make_archive("adapter", "gztar", "run/checkpoint-1")):
            merged = self.export("base.pt", "--merge-lora", adapter)
            self.assert_close(merged["a.weight"], base["a.weight"] + 8 / 4**0.5 * up @ down)

    def test_several_checkpoints_are_not_chosen_from(self):
        with zipfile.ZipFile("m.zip", "w") as archive:
            for name in ("actor.pt", "critic.pt"):
                torch.save(weights_of(), saved := io.BytesIO())
                archive.writestr(name, saved.getvalue())
        self.assertIn("several checkpoints", self.cli("ls", "m.zip", expect=2).stderr)

    def test_an_unzipped_torch_file(self):
        torch.save(weights_of(), "w.pt")
        shutil.unpack_archive("w.pt", format="zip")
        self.assert_exports("w", weights_of())
        self.assert_exports("w/data.pkl", weights_of())
        Path("w/data/1").write_bytes(b"short")
        self.assertIn("data/1", self.cli("export", "w", "-o", "out.pt", expect=2).stderr)


class ExportedPrograms(Case):
    @unittest.skipUnless(TORCH_2, "PyTorch 1 has no torch.export")
    def test_ties_views_and_types(self):
        model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 4)).eval()
        model[2].weight = model[0].weight
        model.register_buffer("view", torch.randn(6, 5).t()[1:])
        for dtype in (
            torch.bfloat16,
            torch.float16,
            torch.float64,
            torch.int8,
            torch.int16,
            torch.int32,
            torch.bool,
            torch.float8_e4m3fn,
        ):
            model.register_buffer(f"of_{str(dtype)[6:]}", torch.randn(3).mul(9).to(dtype))
        torch.export.save(torch.export.export(model, (torch.randn(2, 4),)), "m.pt2")
        self.assert_exports("m.pt2", model.state_dict())
        shutil.unpack_archive("m.pt2", format="zip")
        self.assert_exports("m", model.state_dict())


class PlainPickles(ContainerCase):
    ARRAYS = {  # noqa: RUF012
        "large": RNG.normal(size=(500, 300)).astype("f4"),
        "by_columns": np.asfortranarray(RNG.normal(size=(40, 50)).astype("f2")),
        "permuted": RNG.normal(size=(2, 3, 4)).transpose(1, 2, 0),
        "big_endian": RNG.integers(-999, 999, 7).astype(">i4"),
        "empty": np.zeros((0, 3), "f4"),
        "scalar": np.array(True),
    }

    def test_arrays_in_each_protocol(self):
        for protocol in (2, 3, 4, 5):
            saved = {"model": self.ARRAYS, "names": np.array(["a", "b"]), "author": "x" * 9000}
            Path("m.pkl").write_bytes(pickle.dumps(saved, protocol))
            self.assert_exports("m.pkl", tensors_of(self.ARRAYS))
            for is_zip in (True, False):
                torch.save(saved, "m.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
                self.assert_exports("m.pt", tensors_of(self.ARRAYS))
        self.assert_every_cut_is_refused("m.pkl")

    def test_python_2_writes_bytes_as_strings(self):
        class Python2(pickle._Pickler):
            def save_string(self, data):
                self.write(pickle.BINSTRING + len(data).to_bytes(4, "little") + data)

            dispatch = pickle._Pickler.dispatch | {bytes: save_string}

        with open("m.pkl", "wb") as file:
            Python2(file, 2).dump(self.ARRAYS)
        self.assert_exports("m.pkl", tensors_of(pickle.loads(Path("m.pkl").read_bytes(), encoding="latin1")))

    def test_tensors_leave_arrays_out(self):
        weights = weights_of() | {"b.weight": torch.randn(5, 6).bfloat16().t()[1:]}
        for protocol in (2, 5):
            Path("m.pkl").write_bytes(pickle.dumps(weights | {"losses": np.ones(3)}, protocol))
            self.assert_exports("m.pkl", weights)

    @unittest.skipUnless(joblib, "needs joblib")
    def test_joblib(self):
        others = {"text": np.array(["abc", "d"]), "objects": np.array([None, {}])}
        for name in ("m.joblib", "m.gz"):
            joblib.dump(others | self.ARRAYS, name)
            self.assert_exports(name, tensors_of(self.ARRAYS))

    def test_what_may_be_misread_stops_a_strict_export(self):
        for words, data in (
            ("bfloat16", pickle.dumps({"w": np.ones(3, "u2")})),
            ("masked array", pickle.dumps({"w": np.ones(3), "m": np.ma.array([1.0], mask=[True])})),
            ("More follows", pickle.dumps(self.ARRAYS) * 2),
        ):
            Path("m.pkl").write_bytes(data)
            self.assertIn(words, self.cli("export", "m.pkl", "-o", "out.pt", "--strict", expect=2).stderr)


if __name__ == "__main__":
    unittest.main()
