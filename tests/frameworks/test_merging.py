"""LoRA pairs that PEFT wrote, and float8 scales, merged into their weights."""

import json
import unittest
from pathlib import Path

import torch
import transformers
from harness import TOKENS, Case, gpt2, optional, randomised
from safetensors.torch import load_file, save_file
from torch import nn

peft = optional("peft")


def llama(kind=transformers.LlamaForCausalLM, **settings):
    config = transformers.LlamaConfig(
        vocab_size=20,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        attention_bias=True,
        pad_token_id=0,
        **settings,
    )
    return randomised(kind(config))


def trained(model, config):
    """With every trainable tensor moved, as training would."""
    wrapped = peft.get_peft_model(model, config).eval()
    for parameter in wrapped.parameters():
        if parameter.requires_grad:
            nn.init.normal_(parameter, std=0.2)
    return wrapped


@unittest.skipUnless(peft, "needs peft")
class Lora(Case):
    def check_merge(self, build, rule, **settings):
        base = build()
        base.save_pretrained("base")
        wrapped = trained(base, peft.LoraConfig(r=3, lora_alpha=7, **settings))
        wrapped.save_pretrained("adapter")
        wanted = wrapped(TOKENS).logits

        self.cli("export", "base", "--merge-lora", "adapter", "-o", "merged")
        self.assert_close(self.load_pretrained(type(base), "merged")(TOKENS).logits, wanted)
        adapter = load_file("adapter/adapter_model.safetensors")
        self.assert_same(
            self.python_of("base", "--merge-lora", "adapter")(self.export("base"), adapter), self.export("merged")
        )

        torch.save({"state_dict": wrapped.state_dict()}, "training.ckpt")
        fresh = build()
        fresh.load_state_dict(
            self.export("training.ckpt", "--rule", json.dumps({"rule": "merge-lora", "alpha": 7, **rule}))
        )
        self.assert_close(fresh(TOKENS).logits, wanted)

    def test_an_embedding_that_is_adapted_leaves_its_tied_head_as_it_was(self):
        for targets in (["embed_tokens"], ["lm_head"]):
            base = llama(tie_word_embeddings=True)
            base.save_pretrained("base")
            wrapped = trained(base, peft.LoraConfig(r=3, lora_alpha=7, target_modules=targets))
            wrapped.save_pretrained("adapter", save_embedding_layers=False)
            untied = llama()
            untied.load_state_dict(self.export("base", "--merge-lora", "adapter"))
            self.assert_close(untied(TOKENS).logits, wrapped(TOKENS).logits)

    def test_a_square_linear_among_conv1d_is_not_taken_for_one(self):
        base = gpt2()
        base.transformer.h[0].attn.gate = nn.Linear(8, 8)
        torch.save(base.state_dict(), "base.pt")
        trained(base, peft.LoraConfig(target_modules=["gate", "c_attn"])).save_pretrained("adapter")
        refusal = self.cli("export", "base.pt", "--merge-lora", "adapter", "-o", "x.pt", expect=2).stderr
        self.assertIn("attn.gate.weight", refusal)

    def test_what_is_not_known_about_an_adapter_is_refused_or_named(self):
        llama().save_pretrained("base")
        trained(llama(), peft.LoraConfig(target_modules=["q_proj"])).save_pretrained("adapter")
        merge = ("export", "base", "--merge-lora", "adapter", "-o", "x.pt", "--dry-run", "--strict")
        path = Path("adapter/adapter_config.json")
        config = json.loads(path.read_text())
        for setting in ({"novel_config": {"gain": 2}}, {"use_novel": True}, {"init_lora_weights": "novel"}):
            path.write_text(json.dumps(config | setting))
            self.assertIn("novel", self.cli(*merge, expect=2).stderr)
        path.write_text(json.dumps(config | {"novel_config": None, "use_novel": False}))
        self.cli(*merge)
        torch.save({"projector.weight": torch.ones(2)}, "adapter/mm_projector.bin")
        self.assertIn("mm_projector.bin", self.cli(*merge, expect=2).stderr)

    def test_no_kind_of_adapter_is_left_behind(self):
        torch.save(llama().state_dict(), "model.pt")
        unwrap = [
            f'--rule={{"rule": "map", "from": "{name}", "to": ""}}' for name in ("base_model.model", "base_layer")
        ]
        for kind in (peft.LoHaConfig, peft.LoKrConfig, peft.HRAConfig, peft.FourierFTConfig):
            extra = {"n_frequency": 4} if kind is peft.FourierFTConfig else {}
            torch.save(trained(llama(), kind(target_modules=["q_proj"], **extra)).state_dict(), "trained.pt")
            refusal = self.cli("export", "trained.pt", "--model", "model.pt", *unwrap, "-o", "x.pt", expect=2).stderr
            self.assertIn("lack the fine-tuning", refusal)

    def test_rank_and_alpha_by_module_with_rslora(self):
        alphas = {"layers.1.self_attn.q_proj": 2, r"^model\.layers\.0\..*down_proj": 11, "proj": 99}
        self.check_merge(
            llama,
            {"rslora": True, "alpha_pattern": alphas},
            target_modules="all-linear",
            use_rslora=True,
            rank_pattern={"v_proj": 5},
            alpha_pattern=alphas,
        )

    def test_embeddings_biases_and_modules_to_save(self):
        self.check_merge(
            llama, {}, target_modules=["embed_tokens", "o_proj"], bias="all", modules_to_save=["lm_head", "norm"]
        )

    def test_fan_in_fan_out(self):
        self.check_merge(gpt2, {}, target_modules=["c_attn", "c_proj"])

    def test_fan_in_fan_out_that_only_the_neighbours_show(self):
        self.check_merge(gpt2, {}, target_modules=["attn.c_proj"])

    def test_convolutions_and_a_wrapped_base(self):
        base = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Conv2d(4, 2, 1))
        torch.save({f"module.{key}": tensor for key, tensor in base.state_dict().items()}, "base.pt")
        wrapped = trained(base, peft.LoraConfig(r=2, lora_alpha=3, target_modules=["0", "1"]))
        wrapped.save_pretrained("adapter")
        merged = self.export("base.pt", "--merge-lora", "adapter")
        for key, tensor in wrapped.merge_and_unload().state_dict().items():
            self.assert_close(merged[f"module.{key}"], tensor)

    def test_multihead_attention_is_refused(self):
        base = nn.ModuleDict({"attention": nn.MultiheadAttention(4, 2)})
        torch.save(base.state_dict(), "base.pt")
        trained(base, peft.LoraConfig(target_modules=["attention"])).save_pretrained("adapter")
        refusal = self.cli("export", "base.pt", "--merge-lora", "adapter", "-o", "x.pt", expect=2).stderr
        self.assertIn("nn.MultiheadAttention", refusal)

    def test_an_alpha_beside_the_pair_counts(self):
        pair = {"l.lora_A.weight": torch.ones(2, 3), "l.lora_B.weight": torch.ones(4, 2), "l.alpha": torch.tensor(1.0)}
        torch.save({"l.weight": torch.zeros(4, 3), **pair}, "training.pt")
        self.assert_same(self.export("training.pt", "--lora-alpha", 4), {"l.weight": torch.ones(4, 3)})

    def test_a_merge_that_may_be_out_of_order_warns(self):
        llama().save_pretrained("base")
        trained(llama(), peft.LoraConfig(target_modules=["q_proj"])).save_pretrained("adapter")
        merge = '{"rule": "merge-lora", "adapter": "adapter"}'
        for earlier, words in [
            ('{"rule": "rope-permute", "keys": "q_proj", "to": "pairs"}', "move this rule above"),
            ('{"rule": "map", "from": "layers.{i}", "to": "layers.{1-i}"}', "move this rule above"),
            (merge, "already merged"),
        ]:
            self.assertIn(
                words, self.cli("export", "base", "--rule", earlier, "--rule", merge, "-o", "x.pt", "--dry-run").stderr
            )

    def test_a_head_that_was_trained_apart_is_untied(self):
        gpt2().save_pretrained("base")
        base = transformers.GPT2LMHeadModel.from_pretrained("base")
        wrapped = trained(base, peft.LoraConfig(target_modules=["c_attn"], modules_to_save=["lm_head"]))
        wrapped.save_pretrained("adapter")
        self.cli("export", "base", "--merge-lora", "adapter", "-o", "merged")
        self.assertIs(json.loads(Path("merged/config.json").read_text())["tie_word_embeddings"], False)
        self.assert_close(self.load_pretrained(type(base), "merged")(TOKENS).logits, wrapped(TOKENS).logits)

    def test_a_new_head_comes_from_the_adapter(self):
        model = llama(transformers.LlamaForSequenceClassification)
        model.save_pretrained("model")
        torch.save({key: tensor for key, tensor in model.state_dict().items() if key != "score.weight"}, "base.pt")
        wrapped = trained(model, peft.LoraConfig(target_modules=["q_proj"], task_type="SEQ_CLS"))
        wrapped.save_pretrained("adapter")
        self.cli("export", "base.pt", "--model", "model", "--merge-lora", "adapter", "-o", "merged")
        self.assert_close(self.load_pretrained(type(model), "merged")(TOKENS).logits, wrapped(TOKENS).logits)

    def test_one_of_several_adapters(self):
        wrapped = trained(
            llama(), peft.LoraConfig(lora_alpha=4, target_modules=["q_proj"], modules_to_save=["lm_head"])
        )
        wrapped.add_adapter(
            "other", peft.LoraConfig(target_modules=["v_proj"], modules_to_save=["norm"], init_lora_weights=False)
        )
        torch.save(wrapped.state_dict(), "training.pt")
        self.assertIn(
            "default, other", self.cli("export", "training.pt", "--lora-alpha", 4, "-o", "x.pt", expect=2).stderr
        )
        fresh = llama()
        fresh.load_state_dict(
            self.export("training.pt", "--rule", '{"rule": "merge-lora", "alpha": 4, "name": "default"}')
        )
        self.assert_close(fresh(TOKENS).logits, wrapped(TOKENS).logits)

    def test_other_kinds_are_refused_by_name(self):
        llama().save_pretrained("base")
        targets = {"target_modules": ["q_proj"]}
        for name, config in {
            "PiSSA": peft.LoraConfig(init_lora_weights="pissa", **targets),
            "OFT": peft.OFTConfig(r=2, oft_block_size=0, **targets),
        }.items():
            trained(llama(), config).save_pretrained("adapter")
            self.assertIn(
                f"is {name}", self.cli("export", "base", "--merge-lora", "adapter", "-o", "x.pt", expect=2).stderr
            )
        torch.save(trained(llama(), config).state_dict(), "oft.pt")
        self.assertIn("OFT", self.cli("export", "oft.pt", "--lora-alpha", 8, "-o", "x.pt", expect=2).stderr)

    def test_an_adapter_for_another_model_is_refused(self):
        gpt2().save_pretrained("base")
        trained(llama(), peft.LoraConfig(target_modules=["q_proj"])).save_pretrained("adapter")
        self.assertIn("q_proj", self.cli("export", "base", "--merge-lora", "adapter", "-o", "x.pt", expect=2).stderr)
        self.cli("diff", "base", "base", "--merge-lora", "adapter", expect=1)


@unittest.skipUnless(hasattr(torch, "float8_e4m3fn"), "needs float8")
class Float8(Case):
    @staticmethod
    def codes(*shape):
        return torch.randn(shape).to(torch.float8_e4m3fn)

    def test_scales_per_tensor_channel_and_block(self):
        weights, wanted = {}, {}
        for name, suffix, shape, grid, block in [
            ("tensor", "_scale", (6, 6), (), None),
            ("one", "_scale", (6, 4), (1,), None),
            ("rows", "_scale", (6, 6), (6, 1), None),
            ("vector", "_scale", (6, 6), (6,), None),
            ("experts", "_scale", (3, 6, 4), (3,), None),
            ("blocks", "_scale_inv", (576, 256), (5, 2), 128),
            ("could_be_96", "_scale_inv", (192, 256), (2, 2), 128),
        ]:
            weight, scale = self.codes(*shape), torch.rand(grid)
            weights |= {
                f"{name}.weight": weight,
                f"{name}.weight{suffix}": scale,
                f"{name}.input_scale": torch.ones(()),
            }
            spread = (
                torch.kron(scale, torch.ones(block, block))[: shape[0]]
                if block
                else scale.reshape(-1, *[1] * (len(shape) - 1))
            )
            wanted[f"{name}.weight"] = weight.float() * spread
        save_file(weights, "model.safetensors")
        self.assert_same(self.export("model.safetensors", "--dequantize"), wanted)
        self.assert_same(self.python_of("model.safetensors", "--dequantize")(weights), wanted)

    def test_a_tensor_beside_the_codes_that_is_not_understood_stops_it(self):
        for name in ("weight_offset", "pre_quant_scale", "novel"):
            weights = {"l.weight": self.codes(4, 4), "l.weight_scale": torch.rand(4, 1), f"l.{name}": torch.rand(4)}
            save_file(weights, "model.safetensors")
            self.assertIn(name, self.cli("export", "model.safetensors", "--dequantize", "-o", "x.pt", expect=2).stderr)

    def test_scales_are_not_applied_to_rows_that_have_moved(self):
        save_file({"l.weight": self.codes(8, 8), "l.weight_scale": torch.rand(8, 1)}, "model.safetensors")
        rules = ("--rule", '{"rule": "swap-halves", "keys": "l.weight"}', "--rule", '{"rule": "dequantize"}')
        self.assertIn(
            "move this rule above", self.cli("export", "model.safetensors", *rules, "-o", "x.pt", expect=2).stderr
        )

    def test_a_doubtful_block_needs_the_config_or_the_rule(self):
        Path("fp8").mkdir()
        weight, scale = self.codes(192, 4), torch.rand(2, 1)
        save_file({"w.weight": weight, "w.weight_scale_inv": scale}, "fp8/model.safetensors")
        self.assertIn("size of a block", self.cli("export", "fp8", "--dequantize", "-o", "x.pt", expect=2).stderr)
        by_rule = self.export("fp8", "--rule", '{"rule": "dequantize", "block": [96, 4]}')
        self.assert_same(by_rule, {"w.weight": weight.float() * scale.repeat_interleave(96, 0)})

        Path("fp8/config.json").write_text('{"quantization_config": {"weight_block_size": [128, 128]}}')
        self.cli("export", "fp8", "--dequantize", "-o", "plain")
        self.assert_same(self.export("plain"), {"w.weight": weight.float() * scale.repeat_interleave(128, 0)[:192]})
        self.assertNotIn("quantization_config", Path("plain/config.json").read_text())


if __name__ == "__main__":
    unittest.main()
