"""The functions that run the command line, and the window."""

import copy
import os
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import torch
from package_case import PACKAGE_PATH, PackageCase, ckptscope, network, snapshot
from torch import nn

TOKENS = (torch.tensor([3, 14, 15, 9]),)


class Commands(PackageCase):
    def test_a_diff_prints_as_the_command_does(self):
        model = network("speech", classes=9)
        diff = ckptscope.diff("last.ckpt", model)
        self.assertFalse(diff)
        self.assertEqual(
            (len(diff.missing), len(diff.unexpected), diff.mismatched), (9, 9, ["head.weight", "head.bias"])
        )
        torch.save(model.state_dict(), "model.pt")
        self.assertEqual(
            str(diff).splitlines()[3:], self.cli("diff", "last.ckpt", "model.pt", expect=1).stdout.splitlines()[3:]
        )
        self.assertTrue(ckptscope.diff("last.ckpt", self.trained))

    def test_keys_stay_text(self):
        torch.save({f"layers.{i}.<img src=x onerror=a()>\x1b[2J\x1e$": torch.ones(1) for i in range(9)}, "-m.pt")
        diff = ckptscope.diff("-m.pt", self.trained)
        self.assertIn("layers.{0-8}.&lt;img", diff._repr_html_())
        self.assertNotIn("<img", diff._repr_html_())
        self.assertNotIn("\x1b", str(diff) + diff._repr_html_())
        self.assertNotIn("\x1b", self.refusal(ckptscope.load_into, self.trained, "-m.pt"))

    def test_suggested_and_learnt_rules_load(self):
        ported = network("speech")
        with self.assertWarnsRegex(ckptscope.CheckpointWarning, "Uncertain"):
            guess = ckptscope.suggest("last.ckpt", ported)
        self.assertIn("guess", self.refusal(ckptscope.load_into, ported, "last.ckpt", rules=guess))
        ckptscope.load_into(ported, "last.ckpt", rules=ckptscope.suggest("last.ckpt", ported, answer="moved_scope=1"))
        self.assert_close(ported(*TOKENS), self.trained(*TOKENS))
        ported.ctc.weight.data = ported.ctc.weight.data.T.contiguous()
        lesson = ckptscope.learn(self.trained, ported)
        self.assertTrue(lesson)
        lesson.rules.save("port.json")
        self.assertRaises(FileExistsError, lesson.rules.save, "port.json")
        self.assert_same(ckptscope.load("last.ckpt", rules="port.json"), ported.state_dict())

    def test_export_and_average(self):
        model, shares = network(classes=2), []
        report = ckptscope.export(
            "last.ckpt", "out.pt", model=model, excludes=["head"], fill="model", progress=shares.append
        )
        self.assert_same(torch.load("out.pt"), self.saved | model.head.state_dict(prefix="head."))
        self.assertEqual((report.json["filled"], shares[-1]), (["head.weight", "head.bias"], 1))
        self.assertIn("`force`", self.refusal(ckptscope.export, "last.ckpt", "out.pt"))
        self.assertIn("--colour", self.refusal(ckptscope.export, "last.ckpt", "other.pt", colour="red"))
        for value in (1, 5):
            torch.save({"w": torch.full((2,), float(value))}, f"{value}.pt")
        ckptscope.average(["1.pt", Path("5.pt")], "out.pt", weights=[0.75, 0.25], dtype=torch.bfloat16, force=True)
        self.assert_same(torch.load("out.pt"), {"w": torch.full((2,), 2.0).bfloat16()})

    def test_an_interrupted_export_leaves_nothing(self):
        def interrupt(_):
            raise KeyboardInterrupt

        torch.save({"w": torch.ones(1).expand(1 << 31)}, "m.pt")
        self.assertRaises(KeyboardInterrupt, ckptscope.export, "m.pt", "out.pt", progress=interrupt)
        self.assertEqual(sorted(os.listdir()), ["last.ckpt", "m.pt"])

    def test_two_modules_as_they_are(self):
        twin = copy.deepcopy(self.trained)
        self.assertTrue(ckptscope.verify(self.trained, twin, inputs=TOKENS))
        twin.ctc.weight.data = twin.ctc.weight.data.T.contiguous()
        for inputs in (TOKENS, {"input": TOKENS[0]}):
            report = ckptscope.verify(self.trained, twin, inputs=inputs)
            self.assertEqual((report.ok, report.json["fault"]["module"]), (False, "ctc"))
        self.assertFalse(ckptscope.verify(self.trained, network(), inputs=TOKENS, threads=1, rules=[]))

    def test_rules_count_even_if_they_are_false(self):
        self.assertTrue(ckptscope.verify(self.trained, network(), inputs=TOKENS, rules=ckptscope.Rules()))
        turning = ckptscope.Rules({"rules": [{"rule": "transpose", "keys": "ctc.weight"}]})
        report = ckptscope.Report("", {}, False, turning)
        self.assertFalse(ckptscope.verify(self.trained, self.trained, inputs=TOKENS, rules=report))

    def test_outputs_that_have_changed_places(self):
        class Spans(nn.Sequential):
            names = ("start", "end")

            def forward(self, tokens):
                outputs = dict(zip(Spans.names, super().forward(tokens).unbind(-1), strict=True))
                return {name: outputs[name] for name in self.names}

        model = Spans(nn.Embedding(20, 8), nn.utils.weight_norm(nn.Linear(8, 8)), nn.Linear(8, 2))
        self.assertFalse(ckptscope.verify(model, model, inputs=TOKENS, rules={"rule": "swap-halves", "keys": "2"}))
        other = Spans(*model)
        other.names = ("end", "start")
        self.assertTrue(ckptscope.verify(model, other, inputs=TOKENS))
        other.forward = torch.no_grad()(other.forward)
        self.assertIn("original", self.refusal(ckptscope.verify, model, other, inputs=TOKENS))

    def test_a_port_by_rules_leaves_both_modules_alone(self):
        model = network("speech").train()
        before, seed = snapshot(model), torch.get_rng_state()
        rule = {"rule": "map", "from": "encoder", "to": "speech"}
        report = ckptscope.verify(self.trained, model, inputs=TOKENS, rules=rule)
        self.assertTrue(report, report)
        self.assertEqual(ckptscope.diff("last.ckpt", model, rules=report).json["verdict"]["evidence"]["names"], 0)
        self.assert_same(model.state_dict(), before)
        self.assertTrue(model.training and torch.equal(seed, torch.get_rng_state()))
        model.speech[2] = nn.Tanh()
        self.assertFalse(ckptscope.verify(self.trained, model, inputs=TOKENS, rules=rule))

    def test_show_returns_the_windows_rules_or_says_how_to_get_it(self):
        with mock.patch("shutil.which", return_value=None):
            self.assertIn("./dev build", self.refusal(ckptscope.show, "last.ckpt", self.trained))
        # The window's own tests cover its half.
        returned = '{"rules": [{"rule": "drop", "keys": "ctc"}], "made_for": {"root": "ema"}}'
        Path("window").write_text(f"#!/bin/sh\necho '{returned}' > \"${{1#--return-rules=}}\"\n")
        os.chmod("window", 0o700)
        with mock.patch("shutil.which", return_value="./window"), self.assertWarnsRegex(Warning, "'root': 'ema'"):
            rules = ckptscope.show("last.ckpt", self.trained)
        self.assertNotIn("ctc.weight", ckptscope.load("last.ckpt", rules=rules))

    def test_the_command(self):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(PACKAGE_PATH)}
        version = subprocess.check_output([sys.executable, "-m", "ckptscope", "--version"], env=environment, text=True)
        self.assertEqual(version, f"ckptscope {ckptscope.__version__}\n")

    def test_completions_in_bash(self):
        script = Path(__file__).resolve().parents[2] / "packaging/completions/ckptscope.bash"
        environment = os.environ | {"PATH": f"{Path(os.environ['CKPTSCOPE']).parent}:{os.environ['PATH']}"}
        for words, offers in (
            ("ex", "export"),
            ("export a --dt", "--dtype"),
            ("export --dtype f", "fp32 fp16"),
            ("ls a", ""),
            ("export --for-", ""),
        ):
            typed = f'. "{script}"; COMP_WORDS=(ckptscope {words}); COMP_CWORD={len(words.split())}'
            typed += '; _ckptscope; echo "${COMPREPLY[*]}"'
            self.assertEqual(subprocess.check_output(["bash", "-c", typed], env=environment, text=True).strip(), offers)


if __name__ == "__main__":
    unittest.main()
