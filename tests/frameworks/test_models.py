"""The expected state dict from Python, and from what real loaders print."""

import contextlib
import io
import json
import logging
import os
import signal
import subprocess
import sys
import time
import traceback
import unittest
from pathlib import Path

import torch
import transformers
from harness import Case, bert_config
from torch import nn

MODELS = """
import os, pathlib, time, torch

def tied(vocabulary=7):
    torch.linspace(0, 1, 2)[1].item()  # which a tensor on the meta device cannot do
    model = torch.nn.ModuleDict({"embed": torch.nn.Embedding(vocabulary, 4), "head": torch.nn.Linear(4, vocabulary)})
    model.head.weight = model.embed.weight
    return model

def huge():
    return torch.nn.Linear(2**19, 2**19)

def broken():
    raise ValueError("no such size")

def slow():
    pathlib.Path("pid").write_text(str(os.getpid()))
    time.sleep(600)
"""


class FromPython(Case):
    def setUp(self):
        super().setUp()
        Path("zoo").mkdir()
        Path("zoo/models.py").write_text(MODELS)

    def describe(self, target, *arguments, expect=0):
        return self.cli("spec", "--python", target, "--interpreter", sys.executable, *arguments, expect=expect)

    def test_a_callable_with_ties_and_arguments(self):
        self.describe("zoo.models:tied", "--kwargs", '{"vocabulary": 9}', "-o", "model.json")
        spec = json.loads(Path("model.json").read_text())
        self.assertEqual(spec["head.weight"], {"dtype": "F32", "shape": [9, 4]})
        self.assertEqual(spec["__metadata__"]["ties"], [["embed.weight", "head.weight"]])
        self.assertEqual(spec["__metadata__"]["modules"]["head"], "Linear")

    @unittest.skipUnless(hasattr(torch.device, "__enter__"), "needs PyTorch 2")
    def test_a_terabyte_takes_no_memory(self):
        self.describe("zoo/models.py:huge", "-o", "model.json")
        self.assertEqual(json.loads(Path("model.json").read_text())["weight"]["shape"], [2**19, 2**19])

    def test_a_config_with_values_fills_a_new_head(self):
        source = transformers.BertModel(bert_config(), add_pooling_layer=False)
        source.save_pretrained("bert")
        self.describe(
            "bert",
            "--class",
            "BertForTokenClassification",
            "--kwargs",
            '{"num_labels": 5}',
            "--values",
            "-o",
            "model.pt",
        )
        self.assertEqual(
            torch.load("model.pt")["__metadata__"]["heads"]["bert.encoder.layer.0.attention.self"],
            {"heads": 2, "head_size": 4},
        )
        model = transformers.BertForTokenClassification(bert_config(num_labels=5))
        prefix = '{"rule": "map", "from": "^", "to": "bert"}'
        model.load_state_dict(self.export("bert", "--model", "model.pt", "--rule", prefix, "--fill", "model"))
        self.assert_same(model.bert.state_dict(), source.state_dict())

    def test_neither_the_code_nor_the_weights_are_replaced(self):
        bert_config(architectures=["BertModel"]).save_pretrained("bert")
        Path("bert/pytorch_model.bin").write_text("trained")
        for target, output in [
            ("bert", "bert/pytorch_model.bin"),
            ("bert/config.json", "bert/pytorch_model.bin"),
            ("zoo.models:tied", "zoo/models.py"),
        ]:
            refusal = self.describe(target, "--values", "-o", output, "--force", expect=2)
            self.assertIn("inputs are never written to", refusal.stderr)

    def test_a_config_cannot_name_any_other_code(self):
        bert_config(architectures=["pipeline"]).save_pretrained("bert")
        self.assertIn("no model class pipeline", self.describe("bert", "-o", "model.json", expect=2).stderr)

    def test_a_failure_shows_the_traceback_and_leaves_nothing(self):
        message = self.describe("zoo.models:broken", "-o", "model.json", expect=2).stderr
        self.assertIn("in broken", message)
        self.assertIn("ValueError: no such size", message)
        self.assertEqual(os.listdir(), ["zoo"])

    def test_an_interrupt_stops_python(self):
        command = [os.environ["CKPTSCOPE"], "spec", "--python", "zoo.models:slow", "--interpreter", sys.executable]
        with subprocess.Popen([*command, "-o", "model.json"], stderr=subprocess.DEVNULL) as running:
            while running.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
                time.sleep(0.05)
            running.send_signal(signal.SIGINT)
            self.assertEqual(running.wait(), 2)
        self.assertRaises(ProcessLookupError, os.kill, int(Path("pid").read_text()), 0)
        self.assertEqual(sorted(os.listdir()), ["pid", "zoo"])

    def test_the_snippet_sees_through_zero3(self):
        model = nn.Sequential(nn.Linear(3, 4), nn.Linear(3, 4, bias=False))
        model[1].weight = model[0].weight
        torch.save(model.state_dict(), "whole.pt")
        for parameter in model.parameters():  # what deepspeed.zero.Init leaves of a parameter
            parameter.ds_shape, parameter.data = parameter.shape, torch.empty(0)
        exec(self.cli("spec", "--snippet").stdout, {"model": model})
        self.cli("diff", "whole.pt", "model.json")
        self.assertEqual(
            json.loads(self.cli("spec", "model.json").stdout)["__metadata__"]["ties"], [["0.weight", "1.weight"]]
        )


class FromAnError(Case):
    def assert_describes(self, text, source, model):
        """The text gives the same verdict on every key as the model's own state dict."""
        torch.save(model.state_dict(), "model.pt")
        Path("error.txt").write_bytes(text)
        reports = [self.report("diff", source, each, expect=1) for each in ("error.txt", "model.pt")]
        got, wanted = (({row["key"]: row["status"] for row in r["keys"]}, r["unexpected"]) for r in reports)
        self.assertEqual(got, wanted)
        self.assertEqual([note for note in reports[0]["notes"] if "another checkpoint" in note], [])

    def test_pytorch_as_people_paste_it(self):
        saved = transformers.BertForMaskedLM(bert_config(3, type_vocab_size=3)).state_dict()
        torch.save(saved, "source.pt")
        model = transformers.BertForSequenceClassification(bert_config())
        try:
            model.load_state_dict(saved)
        except RuntimeError as error:
            text, short = traceback.format_exc(), repr(error)
        ranks = "".join(f"[rank{rank}]: \x1b[31m{line}\x1b[0m\n" for line in text.splitlines() for rank in range(2))
        wrapped = "\n".join(
            line[at : at + 80] if "key(s)" in line else line
            for line in text.splitlines()
            for at in range(0, len(line) if "key(s)" in line else 1, 80)
        )
        for variant in (
            text.encode(),
            ranks.encode(),
            wrapped.encode(),
            short.encode(),
            text.replace("\n", "\r\n").encode("utf-16"),
        ):
            self.assert_describes(variant, "source.pt", model)

    def test_incompatible_keys(self):
        saved = transformers.BertForMaskedLM(bert_config()).state_dict()
        torch.save(saved, "source.pt")
        model = transformers.BertForSequenceClassification(bert_config(3))
        self.assert_describes(repr(model.load_state_dict(saved, strict=False)).encode(), "source.pt", model)

    def test_the_report_of_from_pretrained(self):
        transformers.BertForSequenceClassification(bert_config(num_labels=3)).save_pretrained("source")
        # Version 4 may name unused weights only at this level.
        self.addCleanup(transformers.logging.set_verbosity, transformers.logging.get_verbosity())
        transformers.logging.set_verbosity_info()
        for layers in (14, 1):
            log = io.StringIO()
            handler = logging.StreamHandler(log)
            transformers.logging.add_handler(handler)
            with contextlib.redirect_stderr(io.StringIO()):
                model = transformers.BertForSequenceClassification.from_pretrained(
                    "source", config=bert_config(layers, num_labels=4), ignore_mismatched_sizes=True
                )
            logging.getLogger("transformers").removeHandler(handler)
            torch.save(transformers.BertForSequenceClassification(bert_config(num_labels=3)).state_dict(), "source.pt")
            self.assert_describes(log.getvalue().encode(), "source.pt", model)


if __name__ == "__main__":
    unittest.main()
