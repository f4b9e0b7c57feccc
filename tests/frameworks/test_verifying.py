"""Both models run: right ports pass, planted faults are found and mended, and real libraries end up agreeing."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import plain_models
import torch
from harness import TORCH_2, Case, randomised

HERE = Path(__file__).resolve().parent
PLAIN = f"{HERE}/plain_models.py:"
REAL = f"{HERE}/real_models.py:"


def needs(*packages):
    return unittest.skipUnless(TORCH_2 and all(map(importlib.util.find_spec, packages)), f"needs {packages}")


def as_flags(rules):
    return [word for rule in rules for word in ("--rule", json.dumps(rule))]


class Verifying(Case):
    def verify(self, *arguments, source=PLAIN + "Model", model=PLAIN + "Model", checkpoint="in.pt", expect=0):
        models = ["--source", source, "--model", model, "--interpreter", sys.executable]
        return self.report("verify", checkpoint, *models, *arguments, expect=expect)


class Plain(Verifying):
    def setUp(self):
        super().setUp()
        self.state = randomised(plain_models.Model()).state_dict()
        torch.save(self.state, "in.pt")

    def test_a_right_port_passes_and_is_proven_but_for_what_is_idle(self):
        rule = {"rule": "rope-permute", "keys": "attn.(q|k)", "to": "pairs", "head_size": 8}
        report = self.verify(*as_flags([rule]), "--model-kwargs", '{"pairs": true, "as_dict": true}', "-o", "r.json")
        self.assertEqual((report["runs"], report["not_proven"]), (1, ["spare.weight", "spare.bias"]))
        verdict = self.report("export", "in.pt", "--rules", "r.json", "--strict", "-o", "o.pt")["verdict"]
        self.assertEqual(verdict["evidence"]["outputs"], len(self.state) - 2)

    def test_planted_faults_in_the_first_and_the_last_layer(self):
        faults = {
            "": [{"rule": "map", "from": "blocks.#.(first|second)", "to": "blocks.#.(second|first)"}],
            "first": [{"rule": "affine", "keys": "blocks.#.first", "add": -1}],
            "attn": [{"rule": "rope-permute", "keys": "blocks.#.attn.(q|k)", "to": "halves", "head_size": 8}],
            "attn.o": [{"rule": "transpose", "keys": "blocks.#.attn.o"}],
            "mlp": [{"rule": "map", "from": "blocks.#.mlp.(gate|up)", "to": "blocks.#.mlp.(up|gate)"}],
        }
        for layer in ("0", "2"):
            for module, rules in faults.items():
                with self.subTest(layer=layer, rules=rules):
                    flags = [word.replace("#", layer) for word in as_flags(rules)]
                    report = self.verify(*flags, "--fix", "-o", "r.json", "--force")
                    self.assertEqual(
                        [mend["module"] for mend in report["mends"]], [f"blocks.{layer}.{module}".rstrip(".")]
                    )
                    self.assert_close(self.export("in.pt", "--rules", "r.json", "--strict"), self.state)

    def test_without_fix_the_fault_is_named(self):
        arguments = ["--source", PLAIN + "Model", "--model", PLAIN + "Model", "--model-kwargs", '{"pairs": true}']
        done = self.cli("verify", "in.pt", *arguments, "--interpreter", sys.executable, expect=1)
        for words in ("first differ in blocks.0.attn,", "blocks.0.attn.q.weight", "rotary layout"):
            self.assertIn(words, done.stdout)

    def test_what_computes_otherwise_is_named_and_not_mended(self):
        for option, module in [({"eps": 1e-2}, "first"), ({"base": 30.0}, "attn"), ({"activation": "GELU"}, "mlp")]:
            report = self.verify("--model-kwargs", json.dumps(option), "--fix", "-o", "r.json", expect=1)
            self.assertEqual((report["fault"]["module"], report["mends"]), (f"blocks.0.{module}", []))
            self.assertIn(str(*option.values()), report["fault"]["cause"])
            self.assertFalse(Path("r.json").exists())

    def test_the_tolerance_follows_the_dtype(self):
        self.assertGreater(self.verify(model=PLAIN + "in_bf16")["difference"], 1e-3)
        self.verify("--model-kwargs", '{"pairs": true}', model=PLAIN + "in_bf16", expect=1)

    def test_faults_that_the_outputs_would_hide(self):
        def run(*rules, expect):
            return self.verify(*as_flags(rules), source=PLAIN + "Subtle", model=PLAIN + "Subtle", expect=expect)

        torch.save(randomised(plain_models.Subtle()).state_dict(), "in.pt")
        for module in ("faint", "strong"):
            self.assertEqual(run({"rule": "transpose", "keys": module}, expect=1)["fault"]["module"], module)
        cut = [{"rule": "resize", "keys": "positions", "size": size, "fill": "zeros"} for size in (128, 512)]
        self.assertEqual(run(*cut, expect=0)["not_proven"], ["positions.weight"])
        arguments = ["--source", PLAIN + "Subtle", "--model", PLAIN + "Subtle", "--interpreter", sys.executable]
        apart = as_flags([{"rule": "affine", "keys": "embed", "add": 2}])
        self.assertIn("it ties", self.cli("verify", "in.pt", *arguments, *apart, expect=2).stderr)

    def test_small_models_prove_the_rules(self):
        sizes = [
            "--source-kwargs",
            '{"layers": 2, "width": 8}',
            "--model-kwargs",
            '{"layers": 2, "width": 8, "pairs": true}',
        ]
        self.assertTrue(self.verify(*sizes, "--fix", "-o", "r.json")["random_weights"])
        self.verify("--rules", "r.json", "--model-kwargs", '{"pairs": true}')

    def test_inputs_that_cannot_be_guessed_are_asked_for(self):
        torch.save(randomised(plain_models.block()).state_dict(), "in.pt")
        arguments = ["verify", "in.pt", "--source", PLAIN + "block", "--model", PLAIN + "block"]
        arguments += ["--source-interpreter", sys.executable, "--model-interpreter", sys.executable]
        self.assertIn("--inputs", self.cli(*arguments, expect=2).stderr)
        self.cli(*arguments, "--inputs", PLAIN + "features")

    def test_failures_say_why(self):
        arguments = ["verify", "in.pt", "--interpreter", sys.executable, "--source", PLAIN + "Model", "--model"]
        self.assertIn("Traceback", self.cli(*arguments, PLAIN + "broken", expect=2).stderr)
        self.assertIn("no values for first.weight", self.cli(*arguments, PLAIN + "block", expect=2).stderr)

    def test_an_interrupt_ends_python_and_leaves_nothing(self):
        Path("slow.py").write_text(
            "import os, time\ndef build():\n open('pid', 'w').write(str(os.getpid()))\n time.sleep(99)"
        )
        Path("tmp").mkdir()
        command = [os.environ["CKPTSCOPE"], "verify", "in.pt", "--source", "slow.py:build", "--model", "slow.py:build"]
        environment = {**os.environ, "TMPDIR": os.path.abspath("tmp")}
        with subprocess.Popen([*command, "--interpreter", sys.executable], env=environment) as process:
            while process.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
        self.assertEqual((process.returncode, list(Path("tmp").glob("ckptscope*"))), (2, []))
        self.assertRaises(ProcessLookupError, os.kill, int(Path("pid").read_text()), 0)


LLAMA = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3}
LLAMA |= {"num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-5, "pad_token_id": 0}


class RealLibraries(Verifying):
    def pretrained(self, kind, folder, **settings):
        import transformers

        model = getattr(transformers, kind)
        randomised(model(model.config_class(**settings))).save_pretrained(folder)
        return folder

    def assert_fixed(self, checkpoint, source, model, spoil=lambda rules: rules):
        self.cli("spec", "--python", model, "--interpreter", sys.executable, "-o", "spec.json")
        rules = spoil(self.report("suggest", checkpoint, "spec.json")["rules"])
        report = self.verify(
            *as_flags(rules), "--fix", "-o", "r.json", checkpoint=checkpoint, source=source, model=model
        )
        self.assertEqual(report["not_proven"], [])
        self.cli("export", checkpoint, "--model", "spec.json", "--rules", "r.json", "--strict", "-o", "o.pt")
        return report

    @needs("torchtune")
    def test_llama_into_torchtune(self):
        llama = self.pretrained("LlamaForCausalLM", "llama", **LLAMA)
        self.assert_fixed(llama, llama, REAL + "torchtune_llama")

    @needs()
    def test_llama_into_glm(self):
        llama = self.pretrained("LlamaForCausalLM", "llama", **LLAMA)
        glm = self.pretrained(
            "GlmForCausalLM", "glm", **LLAMA, head_dim=8, partial_rotary_factor=1.0, attention_bias=False
        )
        self.assertTrue(self.assert_fixed(llama, llama, glm)["mends"])

    @needs()
    def test_a_source_that_fuses_its_experts_on_loading(self):
        mixtral = self.pretrained("MixtralForCausalLM", "mixtral", **LLAMA, num_local_experts=2)
        self.verify("--fix", "-o", "r.json", checkpoint=mixtral, source=mixtral, model=mixtral)

    @needs("open_clip")
    def test_open_clip_into_transformers(self):
        import real_models

        torch.save(randomised(real_models.open_clip_text()).state_dict(), "in.pt")
        sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 128, "projection_dim": 32}
        sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 16}
        clip = self.pretrained("CLIPTextModelWithProjection", "clip", **sizes, hidden_act="gelu", eos_token_id=63)
        self.assert_fixed("in.pt", REAL + "open_clip_text", clip)

    @needs("litgpt")
    def test_falcon_into_litgpt(self):
        sizes = {
            "vocab_size": 64,
            "hidden_size": 64,
            "num_hidden_layers": 2,
            "num_attention_heads": 8,
            "num_kv_heads": 2,
        }
        falcon = self.pretrained(
            "FalconForCausalLM", "falcon", **sizes, new_decoder_architecture=True, tie_word_embeddings=False
        )
        self.assert_fixed(falcon, falcon, REAL + "litgpt_falcon")

    @needs("timm")
    def test_vit_into_timm_joined_in_the_wrong_order(self):
        def spoil(rules):
            (join,) = [rule for rule in rules if rule["rule"] == "concat"]
            join["from"] = join["from"][1:] + join["from"][:1]
            return rules

        sizes = {"image_size": 16, "patch_size": 4, "hidden_size": 32, "intermediate_size": 128, "num_hidden_layers": 2}
        vit = self.pretrained(
            "ViTForImageClassification", "vit", **sizes, num_attention_heads=4, num_labels=5, layer_norm_eps=1e-6
        )
        self.assertIn("order of the fused", self.assert_fixed(vit, vit, REAL + "timm_vit", spoil)["mends"][0]["cause"])


unittest.main()
