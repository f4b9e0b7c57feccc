"""Rules that are learnt from an example must do to another checkpoint what the converter does."""

import json
import os
import unittest
from pathlib import Path

import torch
from converters import QKV, Size, fuse, random_converter, rotary, swap_last, weights
from harness import Case, randomised
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

SEEDS = range(int(os.environ.get("SEEDS", "12")))


def save(path, state, config=None):
    Path(path).mkdir(exist_ok=True)
    save_file({key: tensor.detach().clone().contiguous() for key, tensor in state.items()}, f"{path}/model.safetensors")
    if config:
        Path(path, "config.json").write_text(json.dumps(config))
    return path


def tuned(state, share=0.05):
    return {key: t + share * (0.1 if "norm" in key else 1) * torch.randn_like(t) for key, t in state.items()}


class Learning(Case):
    def learn(self, source, target, *arguments, config=None, expect=0):
        example = save("from", source, config), save("to", target)
        return self.report("learn", *example, "-o", "rules.json", "--force", *arguments, expect=expect)

    def assert_converts(self, source, wanted, *arguments, config=None, rules="rules.json"):
        self.assert_close(self.export(save("mine", source, config), "--rules", rules, *arguments), wanted)

    def doubts(self):
        report = self.report("export", "mine", "--rules", "rules.json", "--dry-run", "-o", "x.pt")
        return [doubt["about"] for doubt in report["verdict"]["doubts"]]

    def reverse(self, source):
        done = self.cli("rules", source, "--rules", "rules.json", "--reverse")
        Path("back.json").write_text(done.stdout)
        return done.stderr

    def unexplained(self, report):
        return [key["key"] for key in report["keys"] if key["support"] == "unexplained"]

    def test_an_adapter_without_its_base(self):
        down, up = torch.randn(2, 8), torch.randn(8, 2)
        source = {"q.lora_down.weight": down, "q.lora_up.weight": up, "q.alpha": torch.tensor(2.0)}
        self.assertEqual(self.unexplained(self.learn(source, {"q.lora_A.weight": down, "q.lora_B.weight": up})), [])


class AnyConverter(Learning):
    def check(self, seed, spoil=lambda state: state, fresh=False):
        steps, convert = random_converter(seed)
        example, deeper = weights(Size(3), fresh), weights(Size(11))
        with self.subTest(seed=seed, steps=steps):
            self.learn(example, convert(spoil(example), Size(3)))
            self.assert_converts(deeper, convert(deeper, Size(11)), *["--strict"] * (not fresh))
            self.assertEqual(self.reverse("mine"), "")
            self.assert_converts(convert(deeper, Size(11)), deeper, rules="back.json")
        with self.subTest(seed=seed, steps=steps, backwards=True):
            self.learn(convert(example, Size(3)), spoil(example))
            self.assert_converts(convert(deeper, Size(11)), deeper)

    def test_an_exact_example(self):
        for seed in SEEDS:
            self.check(seed)

    def test_a_rounded_example(self):
        for seed in SEEDS:
            self.check(1000 + seed, lambda state: {key: tensor.bfloat16().float() for key, tensor in state.items()})

    def test_a_fine_tuned_example(self):
        for seed in SEEDS:
            self.check(2000 + seed, tuned)

    def test_a_fresh_example(self):
        for seed in SEEDS:
            self.check(3000 + seed, fresh=True)


def to_grouped_pairs(state, size):
    return fuse(rotary(dict(state), size, True), size, QKV, "attn.qkv", lambda _: size.shared)


class OtherSizes(Learning):
    def test_a_wider_model_with_heads_of_the_same_size(self):
        small, large = weights(Size()), weights(Size(3, heads=8, shared=4))
        self.learn(small, to_grouped_pairs(small, Size()))
        self.assert_converts(large, to_grouped_pairs(large, Size(3, heads=8, shared=4)))
        self.assertEqual(self.doubts(), ["other_size"])

    def test_a_config_gives_other_heads_in_both_directions(self):
        size = Size(3, heads=6, shared=2, head=12)
        small, large = weights(Size()), weights(size)
        self.learn(small, to_grouped_pairs(small, Size()), config=Size().config())
        self.assert_converts(large, to_grouped_pairs(large, size), "--strict", config=size.config())
        self.learn(to_grouped_pairs(small, Size()), small, config=Size().config())
        self.assert_converts(to_grouped_pairs(large, size), large, "--strict", config=size.config())

    def test_every_other_layer(self):
        def convert(state):
            names = {f"layers.{i}.": f"blocks.{i // 2}.{'ab'[i % 2]}." for i in range(12)}
            return {next((key.replace(a, b) for a, b in names.items() if a in key), key): t for key, t in state.items()}

        small, large = weights(Size(4)), weights(Size(12))
        self.learn(small, convert(small))
        self.assert_converts(large, convert(large))

    def test_an_exception_in_one_of_two_layers_is_doubted_in_a_deeper_model(self):
        small, large = weights(Size(2)), weights(Size(5))
        self.learn(small, swap_last(dict(small), Size(2)))
        self.assert_converts(large, swap_last(dict(large), Size(5)))
        self.assertEqual(self.doubts(), ["other_size"])

    def test_a_key_that_the_example_lacked_is_doubted(self):
        example = weights(Size())
        self.learn(example, to_grouped_pairs(example, Size()))
        save("mine", {**example, "layers.0.attn.q_norm.weight": torch.randn(8)})
        self.assertEqual(self.doubts(), ["not_in_example"])


class Honesty(Learning):
    def test_unrelated_values_teach_nothing(self):
        table = {"positions": torch.arange(640.0).view(20, 32).sin()}
        report = self.learn({**weights(Size()), **table}, {**weights(Size()), **table}, expect=1)
        self.assertFalse(report["related"])
        self.assertFalse(Path("rules.json").exists())

    def test_what_no_rule_does_is_unexplained(self):
        key = "layers.1.attn.q.weight"
        one_head = torch.cat([torch.arange(8).flip(0), torch.arange(8, 32)])
        for name, change in {
            "one head backwards": lambda t: t[one_head],
            "a factor for each row": lambda t: t * (1 + 0.05 * torch.randn(32, 1)),
            "rows in any order": lambda t: t[torch.randperm(32)],
            "squared": lambda t: t * t,
        }.items():
            for spoil in (dict, lambda state: tuned(state, 0.01)):
                with self.subTest(name):
                    example = weights(Size())
                    target = {**example, key: change(example[key])}
                    target["lm_head.weight"] = target.pop("head.weight")
                    report = self.learn(example, spoil(target), expect=1)
                    self.assertEqual(self.unexplained(report), [key])
                    save("mine", example)
                    self.assertEqual(self.doubts(), ["unexplained"])

    def test_special_tokens_that_change_places(self):
        example = weights(Size(vocabulary=30_000))
        order = torch.cat([torch.tensor([0, 2, 1]), torch.arange(3, 30_000)])
        report = self.learn(example, {**example, "embed.weight": example["embed.weight"][order]}, expect=1)
        self.assertEqual(self.unexplained(report), ["embed.weight"])

    def test_a_key_that_is_only_alike_among_equal_ones(self):
        example = weights(Size())
        report = self.learn(example, {**example, **tuned({"head.weight": example["head.weight"]}, 0.3)}, expect=1)
        self.assertEqual(self.unexplained(report), ["head.weight"])

    def test_what_was_idle_in_the_example_is_dropped_with_a_doubt(self):
        example = weights(Size())
        target = {key: tensor for key, tensor in example.items() if key != "head.weight"}
        for idle in ({"head.weight": example["embed.weight"]}, {"layers.0.attn.q.alpha": torch.tensor(4.0)}):
            self.learn({**target, **idle}, target)
            save("mine", {**target, **idle})
            self.assertEqual(self.doubts(), ["guessed_rule"])

    def test_only_a_thorough_check_sees_one_changed_value(self):
        example = {f"{name}.weight": torch.randn(300, 300) for name in "abcd"}
        changed = {key: tensor.clone() for key, tensor in example.items()}
        changed["b.weight"][123, 45] += 1
        self.assertEqual(self.learn(example, changed)["counts"]["exact"], 4)
        self.assertEqual(self.unexplained(self.learn(example, changed, "--thorough", expect=1)), ["b.weight"])

    def test_a_tie_in_the_example_does_not_tie_the_result(self):
        example, mine = weights(Size()), weights(Size())
        example["head.weight"] = example["embed.weight"]

        def convert(state):
            return {key.replace("head.", "lm_head.").replace("embed.", "wte."): t for key, t in state.items()}

        self.learn(example, convert(example))
        self.assert_converts(mine, convert(mine))

    def test_a_spec_has_nothing_to_learn_from(self):
        self.cli("spec", save("from", weights(Size())), "-o", "spec.json")
        self.assertIn("no values", self.cli("learn", "from", "spec.json", expect=2).stderr)


class Folding(Learning):
    def test_batch_norms_with_their_eps(self):
        def pair():
            net = nn.Sequential(*[part for _ in range(4) for part in (nn.Conv2d(6, 6, 3), nn.BatchNorm2d(6, 1e-3))])
            for norm in randomised(net)[1::2]:
                norm.running_var.uniform_(0.01, 1)
                norm.running_mean.normal_()
            fused = nn.Sequential(*map(fuse_conv_bn_eval, net[::2], net[1::2]))
            return net.state_dict(), fused.state_dict()

        self.learn(*pair())
        self.assert_converts(*pair(), "--strict")
        self.assertIn(
            "cannot be undone", self.cli("rules", "mine", "--rules", "rules.json", "--reverse", expect=2).stderr
        )

    def test_interpolated_positions(self):
        def pair():
            state = {**weights(Size()), "pos_embed": torch.randn(1, 17, 32)}
            grid = state["pos_embed"][:, 1:].mT.unflatten(2, (4, 4))
            grid = nn.functional.interpolate(grid, (6, 6), mode="bicubic", antialias=True).flatten(2).mT
            return state, {**state, "pos_embed": torch.cat([state["pos_embed"][:, :1], grid], 1)}

        self.learn(*pair())
        self.assert_converts(*pair(), "--strict")

    def test_weight_norm_both_ways(self):
        def pair():
            net = nn.Sequential(*[nn.Conv1d(6, 6, 3) for _ in range(4)])
            plain = {key: tensor.clone() for key, tensor in net.state_dict().items()}
            return plain, nn.Sequential(*[nn.utils.weight_norm(conv, dim=1) for conv in net]).state_dict()

        for order in (1, -1):
            self.learn(*pair()[::order])
            source, wanted = pair()[::order]
            self.assert_converts(source, wanted)
            self.reverse("mine")
            self.assert_converts(wanted, source, rules="back.json")


class Reversing(Learning):
    def test_losses_are_named_and_can_be_filled(self):
        state = weights(Size())
        rules = [
            {"rule": "drop", "keys": "patch"},
            {"rule": "map", "from": "layers", "to": "h"},
            {"rule": "resize", "keys": "embed", "size": 40},
            {"rule": "copy", "from": "head", "to": "tied"},
        ]
        Path("rules.json").write_text(json.dumps({"version": 1, "rules": rules}))
        converted = self.export(save("original", state), "--rules", "rules.json")
        remarks = self.reverse("original")
        for words in ("(drop) leaves these out: patch.weight", "as zeros: embed.weight", "--fill"):
            self.assertIn(words, remarks)
        state["embed.weight"][40:] = 0
        self.assert_converts(converted, state, "--model", "original", "--fill", "model", rules="back.json")


class Suggesting(Learning):
    def suggest(self, source, model, *arguments):
        return self.report(
            "suggest", save("mine", source), save("base", model), "-o", "rules.json", "--force", *arguments
        )

    def test_related_values_leave_no_question(self):
        for seed in SEEDS:
            steps, convert = random_converter(4000 + seed)
            if "padded" in steps:  # whether new rows are padding stays a question
                continue
            with self.subTest(seed=seed, steps=steps):
                base = weights(Size(3))
                mine = tuned(base)
                report = self.suggest(mine, convert(base, Size(3)))
                self.assertEqual({each["confidence"] for each in report["suggestions"]} - {"certain"}, set())
                self.assert_converts(mine, convert(mine, Size(3)), "--model", "base", "--strict")

    def test_many_experts_in_another_order(self):
        """The first ones' sources are not among the few that are tried while the files seem unrelated."""
        experts = [(layer, expert) for layer in range(2) for expert in range(40)]
        mine = {f"l.{layer}.experts.{expert}.w.weight": torch.randn(24, 32) for layer, expert in experts}
        base = {
            f"l.{layer}.experts.{39 - expert}.w.weight": mine[f"l.{layer}.experts.{expert}.w.weight"]
            for layer, expert in experts
        }
        shared = {f"l.{layer}.mix.weight": torch.randn(32, 32) for layer in range(2)}
        self.suggest(mine | shared, base | shared)
        self.assert_converts(mine | shared, base | shared, "--model", "base")

    def test_names_only_reads_no_values(self):
        base = weights(Size())
        self.assertEqual(self.suggest(base, rotary(dict(base), Size(), True), "--names-only")["rules"], [])

    def test_a_namesake_with_unrelated_values_is_shown(self):
        base = weights(Size())
        report = self.suggest({**tuned(base), "head.weight": torch.randn(50, 32)}, base)
        self.assertEqual([each["cause"] for each in report["unexplained"]], ["unrelated_values"])
        self.assertEqual(report["verdict"]["doubts"][0]["keys"], ["head.weight"])

    def test_two_early_steps_of_a_run_need_no_rule(self):
        """Here a norm's weight moves as its bias does, so it is also close to that bias plus one."""
        early, late = {}, {}
        for layer in range(4):
            conv, drift = torch.randn(64, 32), torch.randn(64) * 1e-4
            early |= {f"l.{layer}.conv.weight": conv, f"l.{layer}.bn.bias": drift, f"l.{layer}.bn.weight": 1 + drift}
            late[f"l.{layer}.conv.weight"] = conv + 0.02 * torch.randn(64, 32)
            late[f"l.{layer}.bn.bias"] = drift + 2e-6 * torch.randn(64)
            late[f"l.{layer}.bn.weight"] = 1 + 0.01 * torch.randn(64)
        self.cli("suggest", save("late", late), save("early", early), "-o", "rules.json")
        self.assert_exports("late", late, *(("--rules", "rules.json") if Path("rules.json").exists() else ()))

    def test_a_head_that_was_trained_apart_is_not_taken_from_the_embedding(self):
        base = weights(Size())
        base["head.weight"] = base["embed.weight"]
        mine = {**base, "head.weight": base["head.weight"] + 0.1 * torch.randn(50, 32)}
        self.suggest(mine, rotary(dict(base), Size(), True))
        self.assert_converts(mine, rotary(dict(mine), Size(), True), "--model", "base")


unittest.main()
