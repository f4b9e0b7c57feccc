"""What surrounds the decoders. corpus_test holds their values against each library's own."""

import json
import shutil
import unittest
from pathlib import Path

import torch
from harness import CORPUS, TORCH_2, Case
from safetensors.torch import load_file, save_file

CASES = [folder for folder in sorted(CORPUS.glob("quant-*")) if (folder / "expected.safetensors").exists()]


def opened(case):
    return case / json.loads((case / "case.json").read_text())["open"]


class QuantizedTest(Case):
    def test_ls_names_the_scheme_and_counts_the_real_parameters(self):
        for case in CASES:
            with self.subTest(case.name):
                report = self.report("ls", opened(case))
                truth = load_file(case / "expected.safetensors")
                self.assertEqual(report["parameters"], sum(tensor.numel() for tensor in truth.values()))
                self.assertIn(
                    "quantized with " + report["quantization"]["schemes"][0], self.cli("ls", opened(case)).stdout
                )

    def test_suggest_says_that_it_is_quantized_and_goes_on_from_there(self):
        for case in CASES:
            with self.subTest(case.name):
                truth = {f"module.{key}": tensor for key, tensor in load_file(case / "expected.safetensors").items()}
                torch.save(truth, "model.pt")
                said = self.run_cli("suggest", opened(case), "model.pt", "-o", "rules.json", "--force", "--names-only")
                self.assertRegex(said.stdout, "is quantized with|weights are float8")
                got = self.export(opened(case), "--model", "model.pt", "--rules", "rules.json")
                torch.testing.assert_close(got, truth)

    def test_a_decoded_square_under_another_name_is_not_taken_for_a_bare_matrix(self):
        truth = load_file(CORPUS / "quant-awq/expected.safetensors")
        torch.save({"dense.weight": truth["square.weight"], "oblong.weight": truth["oblong.weight"]}, "model.pt")
        rules = ["--dequantize", "--rule", '{"rule": "map", "from": "square", "to": "dense"}']
        report = self.report("diff", opened(CORPUS / "quant-awq"), "model.pt", *rules)
        self.assertEqual(report["findings"], [])

    @unittest.skipUnless(TORCH_2, "needs float8")
    def test_the_python_function_decodes_alike(self):
        for case in CASES:
            path = opened(case) / "model.safetensors" if opened(case).is_dir() else opened(case)
            if path.suffix == ".safetensors":
                with self.subTest(case.name):
                    got = self.python_of(opened(case), "--dequantize")(load_file(path))
                    torch.testing.assert_close(got, load_file(case / "expected.safetensors"), rtol=1e-6, atol=0)

    def test_any_part_of_a_weight_decodes_as_in_the_whole(self):
        for case in CASES:
            with self.subTest(case.name):
                truth = {key: t for key, t in load_file(case / "expected.safetensors").items() if t.dim() == 2}
                rules = [{"rule": "dequantize"}]
                for key, tensor in truth.items():
                    rules.append(
                        {
                            "rule": "split",
                            "from": f"^{key}$",
                            "to": [key + "_a", key + "_b"],
                            "dim": 1,
                            "sizes": [3, tensor.shape[1] - 3],
                        }
                    )
                Path("rules.json").write_text(json.dumps({"version": 1, "rules": rules}))
                got = self.export(opened(case), "--rules", "rules.json")
                for key, tensor in truth.items():
                    torch.testing.assert_close(torch.cat([got[key + "_a"], got[key + "_b"]], 1), tensor)

    def changed(self, case, config=None, tensors=lambda saved: saved):
        shutil.rmtree("model", ignore_errors=True)
        shutil.copytree(opened(CORPUS / case), "model")
        settings = json.loads(Path("model/config.json").read_text())
        settings["quantization_config"] |= config or {}
        Path("model/config.json").write_text(json.dumps(settings))
        saved = {key: tensor.clone() for key, tensor in load_file("model/model.safetensors").items()}
        save_file(tensors(saved), "model/model.safetensors")
        return "model"

    def test_a_variant_that_is_not_understood_is_refused(self):
        def without(ending):
            return lambda saved: {key: tensor for key, tensor in saved.items() if not key.endswith(ending)}

        for words, case, config, tensors in [
            ("marlin", "quant-gptq", {"checkpoint_format": "marlin"}, dict),
            ("rotation", "quant-gptq", {"rotation": "hadamard"}, dict),
            ("auto-round", "quant-gptq", {"quant_method": "auto-round"}, dict),
            ("g_idx", "quant-gptq", {}, without("g_idx")),
            ("group 5", "quant-gptq", {}, lambda saved: saved | {"bits4.g_idx": torch.full((96,), 5).int()}),
            ("bits4.extra", "quant-gptq", {}, lambda saved: saved | {"bits4.extra": torch.ones(3)}),
            ("gemv", "quant-awq", {"version": "gemv"}, dict),
            ("act.scales", "quant-awq", {}, lambda saved: saved | {"act.scales": torch.ones(32)}),
            ("marlin-24", "quant-int4-compressed", {"format": "marlin-24"}, dict),
            ("rotated", "quant-int4-compressed", {"transform_config": {"config_groups": {"u": 1}}}, dict),
            ("zero points", "quant-compressed-variants", {}, without("zero_point")),
            ("scheme", "quant-int8-compressed", {"quant_method": "bitnet"}, dict),
        ]:
            with self.subTest(words):
                if case == "quant-compressed-variants" and not hasattr(torch, "float8_e4m3fn"):
                    self.skipTest("needs float8")
                done = self.cli("export", self.changed(case, config, tensors), "--dequantize", "-o", "out.pt", expect=2)
                self.assertIn(words, done.stderr)

    def test_the_rule_can_say_the_packing(self):
        model = self.changed("quant-gptq-v2", {"quant_method": "auto-round"})
        got = self.export(model, "--rule", '{"rule": "dequantize", "packing": "gptq_v2"}')
        self.assert_same(got, load_file(CORPUS / "quant-gptq-v2/expected.safetensors"))

    def test_a_folder_keeps_its_config_less_the_quantization(self):
        self.cli("export", opened(CORPUS / "quant-int4-compressed"), "--dequantize", "-o", "plain", "--strict")
        config = json.loads(Path("plain/config.json").read_text())
        self.assertEqual((config["model_type"], config.get("quantization_config")), ("llama", None))

    def test_quantize_dynamic_finds_its_biases(self):
        model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))
        quantized = torch.ao.quantization.quantize_dynamic(model)
        torch.save(model.state_dict(), "model.pt")
        torch.save(quantized.state_dict(), "dynamic.pt")
        self.run_cli("suggest", "dynamic.pt", "model.pt", "-o", "rules.json")
        truth = {f"{index}.weight": layer.weight().dequantize() for index, layer in enumerate(quantized)}
        self.assert_same(
            self.export("dynamic.pt", "--model", "model.pt", "--rules", "rules.json"), model.state_dict() | truth
        )


if __name__ == "__main__":
    unittest.main()
