"""The rules that a question about a layout offers do what their labels say, by value."""

import json
import unittest
from pathlib import Path

import torch
from harness import Case
from safetensors.torch import save_file

HEADS, SHARED, SIZE, WIDTH = 4, 2, 6, 10
ROWS = {"q": HEADS * SIZE, "k": SHARED * SIZE, "v": SHARED * SIZE}


def in_turn(parts, order="qkv"):
    return torch.cat([parts[name] for name in order])


def head_by_head(parts):
    """As Falcon and Megatron read it: each key-value head follows its queries."""
    return torch.cat([parts[name].chunk(SHARED)[group] for group in range(SHARED) for name in "qkv"])


def to_halves(rows):
    heads = rows.reshape(-1, SIZE, *rows.shape[1:])
    return torch.cat([heads[:, 0::2], heads[:, 1::2]], dim=1).reshape(rows.shape)


def rotated(parts):
    return parts | {name: to_halves(parts[name]) for name in "qk"}


def apart(parts):
    return {f"{name}_proj": tensor for name, tensor in parts.items()}


def rename(old, new):
    return {"rule": "map", "from": old, "to": new}


class Layouts(Case):
    def setUp(self):
        super().setUp()
        self.parts = {
            (layer, role): {name: torch.randn(rows, *columns) for name, rows in ROWS.items()}
            for layer in range(2)
            for role, columns in (("weight", [WIDTH]), ("bias", []))
        }

    def state(self, modules):
        return {
            f"layers.{layer}.attn.{name}.{role}": tensor.contiguous()
            for (layer, role), parts in self.parts.items()
            for name, tensor in modules(parts).items()
        }

    def question(self, cause, saved, wanted, rules, has_config=True):
        for folder, state in (("saved", saved), ("wanted", wanted)):
            Path(folder).mkdir(exist_ok=True)
            save_file(state, f"{folder}/model.safetensors")
        if has_config:
            config = {"num_attention_heads": HEADS, "num_key_value_heads": SHARED, "head_dim": SIZE}
            Path("wanted/config.json").write_text(json.dumps(config))
        Path("rules.json").write_text(json.dumps({"version": 1, "rules": rules}))
        findings = self.report("diff", "saved", "wanted", "--rules", "rules.json")["findings"]
        return next((finding for finding in findings if finding["cause"] == cause), None)

    def assert_fixes(self, cause, label, saved, wanted, rule):
        fixes = self.question(cause, saved, wanted, [rule])["fixes"]
        (fix,) = (fix for fix in fixes if fix["label"].startswith(label))
        self.assertIsNone(self.question(cause, saved, wanted, [rule, *fix["rules"]]))
        self.assert_same(self.export("saved", "--model", "wanted", "--rules", "rules.json"), wanted)

    def test_regrouping_in_both_directions(self):
        grouped = self.state(lambda parts: {"query_key_value": head_by_head(parts)})
        plain = self.state(lambda parts: {"qkv": in_turn(parts)})
        self.assert_fixes("qkv_layout", "Regroup from", grouped, plain, rename("query_key_value", "qkv"))
        self.assert_fixes("qkv_layout", "Regroup to", plain, grouped, rename("qkv", "query_key_value"))

    def test_regrouping_a_transposed_weight_under_any_name(self):
        saved = self.state(lambda parts: {"wqkv": head_by_head(parts).t()})
        wanted = self.state(lambda parts: {"c_attn": in_turn(parts).t()})
        self.assert_fixes("qkv_layout", "Regroup from", saved, wanted, rename("wqkv", "c_attn"))

    def test_a_split_or_concat_that_lacks_its_groups(self):
        grouped, parts = self.state(lambda parts: {"linear_qkv": head_by_head(parts)}), self.state(apart)
        names = ["q_proj", "k_proj", "v_proj"]
        split = {"rule": "split", "from": "linear_qkv", "to": names}
        concat = {"rule": "concat", "from": names, "to": "linear_qkv"}
        self.assert_fixes("qkv_layout", "Regroup from", grouped, parts, split)
        self.assert_fixes("qkv_layout", "Regroup to", parts, grouped, concat)

    def test_without_a_config_the_groups_are_marked_as_a_guess(self):
        grouped = self.state(lambda parts: {"query_key_value": head_by_head(parts)})
        plain = self.state(lambda parts: {"qkv": in_turn(parts)})
        question = self.question("qkv_layout", grouped, plain, [rename("query_key_value", "qkv")], has_config=False)
        self.assertEqual(question["fixes"][0]["rules"], [])
        self.assertIn("a guess", question["fixes"][1]["label"])

    def test_parts_out_of_order(self):
        whole, parts = self.state(lambda parts: {"qkv": in_turn(parts)}), self.state(apart)
        names = ["k_proj", "q_proj", "v_proj"]
        self.assert_fixes("fused_order", "Put", parts, whole, {"rule": "concat", "from": names, "to": "qkv"})
        self.assert_fixes("fused_order", "Put", whole, parts, {"rule": "split", "from": "qkv", "to": names})

    def test_the_rotary_layout_takes_the_norms_along(self):
        gains = {f"layers.{layer}.attn.{name}_norm.weight": torch.randn(SIZE) for layer in range(2) for name in "qk"}
        saved = {key.replace("attn", "attention"): tensor for key, tensor in (self.state(apart) | gains).items()}
        wanted = self.state(lambda parts: apart(rotated(parts))) | {key: to_halves(gain) for key, gain in gains.items()}
        self.assert_fixes("rotary", "Permute from pairs", saved, wanted, rename("attention", "attn"))

    def test_the_rotary_layout_within_a_fused_weight(self):
        for name, fuse in (("qkv", in_turn), ("linear_qkv", head_by_head)):
            with self.subTest(name):
                saved = self.state(lambda parts, name=name, fuse=fuse: {f"inner.{name}": fuse(parts)})
                wanted = self.state(lambda parts, name=name, fuse=fuse: {name: fuse(rotated(parts))})
                self.assert_fixes("rotary", "Permute from pairs", saved, wanted, rename("inner", ""))

    def test_a_bare_square_becomes_a_linear(self):
        matrix = torch.randn(WIDTH, WIDTH)
        saved, wanted = {"projection": matrix}, {"projection.weight": matrix.T.contiguous()}
        self.assert_fixes("square_transpose", "Transpose", saved, wanted, rename("projection", "projection.weight"))


if __name__ == "__main__":
    unittest.main()
