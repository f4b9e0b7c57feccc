"""One model from several checkpoints: parts, averages, and averaged copies without names."""

import json
import unittest
from pathlib import Path

import torch
from harness import CORPUS, Case, randomised
from safetensors.torch import load_file, save_file
from torch import nn


def network(seed):
    torch.manual_seed(seed)
    layers = nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.Linear(16, 16), nn.Linear(16, 3))
    layers(torch.randn(4, 16))
    layers[1].num_batches_tracked += seed
    return randomised(layers)


def summed(states, weights=None):
    """As the manual defines it."""
    result = {}
    for key, last in states[-1].items():
        total = sum(w * state[key].double() for w, state in zip(weights or [1] * len(states), states, strict=True))
        result[key] = (total if weights else total / len(states)).float() if last.is_floating_point() else last
    return result


def write_rules(*rules):
    Path("rules.json").write_text(json.dumps({"version": 1, "rules": rules}))
    return "--rules", "rules.json"


class AverageTest(Case):
    def average(self, *arguments):
        self.cli("average", *arguments, "-o", "mean.pt", "--force", "--no-sync")
        return torch.load("mean.pt", weights_only=True)

    def refusal(self, *arguments):
        return self.cli("average", *arguments, "-o", "never.pt", expect=2).stderr

    def test_formats_and_types_may_differ(self):
        states = [network(0).bfloat16().state_dict(), network(1).half().state_dict(), network(2).state_dict()]
        save_file(states[0], "a.safetensors")
        torch.save({"epoch": 3, "state_dict": states[1]}, "b.ckpt")
        torch.save(states[2], "c.pt")
        files = ["a.safetensors", "b.ckpt", "c.pt"]
        self.assert_same(self.average(*files, "--strict"), summed(states))
        self.assert_same(self.average(*files, "--weights", "-1,0.75,1.25"), summed(states, [-1, 0.75, 1.25]))
        fed = self.report("average", *files, "-o", "other.pt")["fed_by"]
        self.assertEqual([(each["name"], len(each["keys"])) for each in fed], [("average", 10), ("checkpoint", 1)])

    def test_it_is_summed_in_fp64(self):
        for name, value in [("a", 1e8), ("b", 1), ("c", -1e8)]:
            torch.save({"w": torch.full((100_000,), float(value)), "z": torch.tensor([value * 1j])}, name + ".pt")
        got = self.average("a.pt", "b.pt", "c.pt")
        self.assert_same(got, {"w": torch.full((100_000,), 1 / 3), "z": torch.tensor([1j / 3])})

    def test_the_last_steps_of_a_run(self):
        Path("run").mkdir()
        states = {step: network(step).state_dict() for step in (5, 10, 20, 100)}
        for step, state in states.items():
            torch.save({"state_dict": state, "global_step": step}, f"run/epoch=0-step={step}.ckpt")
        torch.save({"state_dict": states[100], "global_step": 100}, "run/last.ckpt")
        self.assert_same(self.average("run", "--last", 3), summed([states[10], states[20], states[100]]))
        self.assert_same(self.average("run", "--last", 2, "--step", 10), summed([states[5], states[10]]))
        self.assertIn("4 numbered steps", self.refusal("run", "--last", 5))

    def test_the_last_files_of_a_numbered_series(self):
        states = {epoch: network(epoch).state_dict() for epoch in (8, 9, 10)}
        for index, name in enumerate(["{}epoch.pth", "checkpoint{}.pt", "epoch-{}.pt", "epoch={}-val_loss=0.{}.ckpt"]):
            folder = Path(str(index))
            folder.mkdir()
            for epoch, state in states.items():
                torch.save(state, folder / name.format(epoch, 50 - epoch))
            torch.save(states[8], folder / "valid.acc.ave_10best.pth")
            self.assert_same(self.average(folder, "--last", 2), summed([states[9], states[10]]))

    def test_a_tied_name_may_be_left_out_of_one(self):
        first, second = torch.randn(3, 3), torch.randn(3, 3)
        torch.save({"table": first, "head": first}, "tied.pt")
        save_file({"table": second}, "one.safetensors")
        mean = summed([{"table": first}, {"table": second}])
        self.assert_same(self.average("tied.pt", "one.safetensors", "--strict"), mean)
        self.assert_same(self.average("one.safetensors", "tied.pt", "--strict"), mean | {"head": mean["table"]})

    def test_zero_and_dcp_give_their_masters(self):
        cases = [case for pattern in ("deepspeed-zero3-bf16*", "dcp-fsdp2*") for case in CORPUS.glob(pattern)]
        self.assertGreater(len(cases), 1)
        for case in cases:
            description, truth = json.loads((case / "case.json").read_text()), load_file(case / "expected.safetensors")
            if not description["args"]:
                other = {key: tensor * 3 if tensor.is_floating_point() else tensor for key, tensor in truth.items()}
                save_file(other, "other.safetensors")
                self.assert_same(self.average(case / description["open"], "other.safetensors"), summed([truth, other]))

    def test_what_differs_is_refused_by_name(self):
        state = network(0).state_dict()
        torch.save(state, "a.pt")
        for words, other in [
            ("'3.bias' is 3 f32", state | {"3.bias": torch.ones(4)}),
            ("has: extra", state | {"extra": torch.ones(4)}),
            ("has: 0.bias", {key: tensor for key, tensor in state.items() if key != "0.bias"}),
            ("'0.bias' has no values", state | {"0.bias": torch.empty(16, device="meta")}),
        ]:
            torch.save(other, "b.pt")
            self.assertIn(words, self.refusal("b.pt", "a.pt"))
        self.assertIn("2 checkpoints", self.refusal("a.pt", "a.pt", "--weights", "1"))
        self.assertIn("input", self.cli("average", "b.pt", "b.pt", "-o", "b.pt", "--force", expect=2).stderr)

    def test_codes_are_decoded_first_or_refused(self):
        cases = [CORPUS / "quant-gptq", CORPUS / "quant-gptq-v2"]
        models = [case / "model" for case in cases]
        self.assertIn("dequantize", self.refusal(*models))
        truth = summed([load_file(case / "expected.safetensors") for case in cases])
        self.assert_same(self.average(*models, "--dequantize"), truth)


class SourcesTest(Case):
    def setUp(self):
        super().setUp()
        self.first, self.second = network(0).state_dict(), network(1).state_dict()
        torch.save(self.first, "first.pt")
        torch.save({"ema": self.second, "model": network(2).state_dict()}, "second.pt")

    def test_each_has_its_own_root_and_rules_and_the_later_wins(self):
        rules = write_rules(
            {"rule": "affine", "keys": "bias", "add": 1},
            {"rule": "source", "name": "late", "path": "second.pt", "root": "ema"},
            {"rule": "map", "from": "^@late", "to": ""},
            {"rule": "drop", "keys": "^(0|1)", "source": "late"},
            {"rule": "transpose", "keys": "^2.weight", "source": "late"},
        )
        truth = {key: tensor + 1 if "bias" in key else tensor for key, tensor in self.first.items()}
        truth |= {key: tensor for key, tensor in self.second.items() if key >= "2"}
        truth["2.weight"] = truth["2.weight"].T
        got = self.export("first.pt", *rules)
        self.assert_same(got, truth)
        self.assertEqual(list(got), list(truth))
        both = self.first | {f"@late.{key}": tensor for key, tensor in self.second.items()}
        self.assert_same(self.python_of("first.pt", *rules)(both), truth)

        feeders = {row["key"]: row["fed_by"] for row in self.report("diff", "first.pt", "first.pt", *rules)["keys"]}
        self.assertEqual(feeders, {key: "@late" if key >= "2" else "checkpoint" for key in truth})
        self.assertIn("4 keys from @late", self.cli("diff", "first.pt", "first.pt", *rules).stdout)
        self.assertIn("4 keys from @late", self.cli("export", "first.pt", *rules, "-o", "out.pt").stdout)

    def test_each_has_its_own_config(self):
        rules = write_rules(
            {"rule": "dequantize"},
            {"rule": "source", "name": "v2", "path": str(CORPUS / "quant-gptq-v2/model")},
            {"rule": "dequantize", "source": "v2"},
            {"rule": "map", "from": "^@v2", "to": "other"},
        )
        truth = {f"other.{key}": t for key, t in load_file(CORPUS / "quant-gptq-v2/expected.safetensors").items()}
        truth |= load_file(CORPUS / "quant-gptq/expected.safetensors")
        self.assert_same(self.export(CORPUS / "quant-gptq/model", *rules), truth)

    def test_a_scale_goes_with_the_weight_that_is_overridden(self):
        save_file(
            {"fc.weight": torch.ones(2, 2).char(), "fc.SCB": torch.ones(2), "b": torch.ones(1)}, "int8.safetensors"
        )
        torch.save({"weight": torch.eye(2)}, "fc.pt")
        got = self.export("int8.safetensors", "--init-param", "fc.pt::fc")
        self.assert_same(got, {"fc.weight": torch.eye(2), "b": torch.ones(1)})

    def test_a_tied_key_follows_the_one_that_is_overridden(self):
        old, new = torch.randn(3, 3), torch.randn(3, 3)
        torch.save({"embed_tokens.weight": old, "lm_head.weight": old}, "tied.pt")
        torch.save({"embed_tokens.weight": old, "lm_head.weight": old.clone()}, "apart.pt")
        Path("new").mkdir()
        save_file({"embed_tokens.weight": new}, "new/model.safetensors")
        self.assert_same(
            self.export("tied.pt", "--init-param", "new"), {"embed_tokens.weight": new, "lm_head.weight": new}
        )
        kept = {"embed_tokens.weight": new, "lm_head.weight": old}
        self.assert_same(self.export("tied.pt", "--init-param", "new", "--model", "apart.pt"), kept)
        Path("new/config.json").write_text('{"tie_word_embeddings": true}')
        doubts = self.report("export", "apart.pt", "--init-param", "new", "-o", "out.pt")["verdict"]["doubts"]
        self.assertEqual([doubt["about"] for doubt in doubts], ["other_head"])

    def test_codes_and_floats_do_not_mix(self):
        scope = "model.layers.0.mlp"
        for case in (CORPUS / "quant-int8-compressed", CORPUS / "quant-int4-compressed"):
            quantized, plain = case / "quantized", case / "expected.safetensors"
            for first, second in [(quantized, plain), (plain, quantized)]:
                flags = [first, "--init-param", f"{second}:{scope}:{scope}", "--force", "-o", "out"]
                if first == quantized or "int4" in case.name:
                    self.assertIn("--dequantize", self.cli("export", *flags, expect=2).stderr)
                self.cli("export", *flags, "--dequantize", "--strict")
                self.assertEqual(Path("out/config.json").exists(), first == quantized)

    def test_a_source_that_does_nothing_is_refused(self):
        source = {"rule": "source", "name": "late", "path": "second.pt"}
        for words, arguments in [
            ("feeds no key", ["--init-param", "second.pt:encoder:0"]),
            ("feeds no key", ["--init-param", "second.pt:0:encoder", "--model", "first.pt"]),
            ("empty item", ["--init-param", "second.pt:0:0:"]),
            ("absent.pt", ["--init-param", "absent.pt"]),
            ("absent.pt", ["--rule", json.dumps(source | {"path": "absent.pt"})]),
            ("where its key", ["--rule", json.dumps(source)]),
            ("called 'early'", ["--rule", '{"rule": "drop", "keys": "0", "source": "early"}']),
        ]:
            self.assertIn(words, self.cli("export", "first.pt", *arguments, "-o", "never.pt", expect=2).stderr)
        done = self.cli("export", "first.pt", "--init-param", "second.pt", "-o", "second.pt", "--force", expect=2)
        self.assertIn("inputs are never written to", done.stderr)

    def test_its_rules_print_as_a_file_that_does_the_same(self):
        flags = ["--init-param", "second.pt:2:0:2.bias"]
        Path("rules.json").write_text(self.cli("rules", "first.pt", *flags, "--as", "file").stdout)
        truth = self.first | {"0.weight": network(2).state_dict()["2.weight"]}
        self.assert_same(self.export("first.pt", "--rules", "rules.json"), truth)


class UnnamedAveragesTest(Case):
    def setUp(self):
        super().setUp()
        model = network(0)
        self.live = model.state_dict()
        self.averaged = {
            key: weight.detach() + torch.randn_like(weight) / 50 for key, weight in model.named_parameters()
        }
        torch.save(self.live, "model.pt")

    def answered(self, answer):
        self.run_cli("suggest", "last.pt", "model.pt", "-o", "rules.json", "--force", "--names-only", *answer)
        return "last.pt", "--model", "model.pt", "--rules", "rules.json"

    def test_each_layout_is_offered_beside_the_live_weights(self):
        shadows = {"decay": 0.9, "shadow_params": list(self.averaged.values())}
        dotless = {"model_ema.net" + key.replace(".", ""): tensor for key, tensor in self.averaged.items()}
        dotless["model_ema.decay"] = torch.tensor(0.9)
        for saved in [
            {"model": self.live, "ema": shadows},
            {"net": self.live, "ema": shadows},
            {"state_dict": {f"model.net.{key}": tensor for key, tensor in self.live.items()} | dotless},
        ]:
            with self.subTest(list(saved)):
                torch.save(saved, "last.pt")
                self.assert_same(self.export(*self.answered([])), self.live)
                self.assert_same(self.export(*self.answered(["--answer", "second_copy=2"])), self.live | self.averaged)

    def test_a_list_that_is_not_of_these_weights_is_refused(self):
        swapped = self.averaged | {"0.weight": self.averaged["2.weight"], "2.weight": self.averaged["0.weight"]}
        for words, shadows in [
            ("more like those of", swapped.values()),
            ("not their average", network(1).parameters()),
        ]:
            torch.save({"model": self.live, "ema": {"shadow_params": list(shadows)}}, "last.pt")
            rules = write_rules(
                {"rule": "source", "name": "ema", "root": "ema.shadow_params"}, {"rule": "use-ema", "from": "@ema"}
            )
            self.assertIn(words, self.cli("export", "last.pt", *rules, "-o", "never.pt", expect=2).stderr)

    def test_a_tie_that_was_cloned_gets_the_average_twice(self):
        shadows = {"shadow_params": list(self.averaged.values())}
        torch.save({"model": self.live | {"head.weight": self.live["0.weight"].clone()}, "ema": shadows}, "last.pt")
        rules = write_rules(
            {"rule": "source", "name": "ema", "root": "ema.shadow_params"}, {"rule": "use-ema", "from": "@ema"}
        )
        self.assert_same(
            self.export("last.pt", *rules), self.live | self.averaged | {"head.weight": self.averaged["0.weight"]}
        )
        done = self.cli("average", "last.pt", "last.pt", *rules, "-o", "never.pt", expect=2)
        self.assertIn("it would undo", done.stderr)

    def test_a_list_alone_goes_by_the_models_order_or_not_at_all(self):
        torch.save({"shadow_params": list(self.averaged.values())}, "last.pt")
        self.assert_same(self.export(*self.answered([]), "--fill", "model"), self.live | self.averaged)
        torch.save({"shadow_params": [torch.eye(3), torch.eye(3) * 2]}, "last.pt")
        save_file({"q.weight": torch.eye(3), "k.weight": torch.eye(3)}, "sorted.safetensors")
        self.assertIn(
            "does not show their order",
            " ".join(self.run_cli("suggest", "last.pt", "sorted.safetensors", "--names-only").stdout.split()),
        )


if __name__ == "__main__":
    unittest.main()
