"""Adapters beyond plain LoRA, and files without a config, against PEFT and diffusers."""

import copy
import json
import unittest
from pathlib import Path

import torch
from harness import CORPUS, Case, gpt2, optional, randomised
from safetensors.torch import load_file, save_file
from torch import nn

peft = optional("peft")
diffusers = optional("diffusers")


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(9, 12)
        self.square = nn.Linear(12, 12)
        self.wide = nn.Linear(12, 20)
        self.conv = nn.Conv2d(12, 16, 3)


def llama(**options):
    import transformers

    sizes = {"vocab_size": 20, "hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    return randomised(transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, num_hidden_layers=1, **options)))


class AdapterCase(Case):
    def assert_agrees(self, got, wanted):
        self.assertEqual(sorted(got), sorted(wanted))
        for key, tensor in wanted.items():
            torch.testing.assert_close(got[key], tensor, rtol=2e-5, atol=2e-5, msg=lambda text, key=key: key + text)

    def assert_refused(self, words, *arguments):
        self.assertIn(words, self.cli("export", *arguments, "-o", "never.pt", expect=2).stderr)


@unittest.skipUnless(peft, "needs peft")
class PeftTest(AdapterCase):
    def trained(self, model, config, folder="adapter"):
        """Saves the adapter, and returns the live model."""
        live = peft.get_peft_model(copy.deepcopy(model), config)
        for parameter in live.parameters():
            if parameter.requires_grad:
                nn.init.normal_(parameter, std=0.4)
        live.save_pretrained(folder)
        return live.eval()

    def check(self, model, config):
        torch.save(model.state_dict(), "base.pt")
        wanted = self.trained(model, config).merge_and_unload().state_dict()
        self.assert_agrees(self.export("base.pt", "--merge-lora", "adapter"), wanted)
        convert = self.python_of("base.pt", "--merge-lora", "adapter")
        self.assert_agrees(convert(model.state_dict(), load_file("adapter/adapter_model.safetensors")), wanted)

    def test_each_kind_on_each_layer(self):
        all_but_table = ["square", "wide", "conv"]
        lycoris = {"r": 2, "alpha": 5, "target_modules": all_but_table, "alpha_pattern": {"wide": 3}}
        for config in [
            peft.LoraConfig(r=3, lora_alpha=5, use_dora=True, target_modules=[*all_but_table, "table"]),
            peft.LoraConfig(r=3, lora_alpha=5, use_rslora=True, lora_bias=True, target_modules=all_but_table),
            peft.IA3Config(target_modules=all_but_table, feedforward_modules=[]),
            peft.IA3Config(target_modules=all_but_table, feedforward_modules=all_but_table),
            peft.LoHaConfig(**lycoris),
            peft.LoHaConfig(**lycoris, use_effective_conv2d=True),
            peft.LoKrConfig(**lycoris, rank_pattern={"square": 7}),
            peft.LoKrConfig(**lycoris | {"r": 1}, decompose_both=True),
            peft.LoKrConfig(**lycoris | {"r": 1}, use_effective_conv2d=True),
        ]:
            with self.subTest(config):
                self.check(randomised(Layers()), config)

    def test_weights_that_are_stored_transposed(self):
        modules = ["c_attn", "c_proj", "c_fc"]
        self.check(gpt2(), peft.LoraConfig(r=2, use_dora=True, target_modules=modules, fan_in_fan_out=True))
        for feedforward in ([], modules):
            self.check(gpt2(), peft.IA3Config(target_modules=modules, feedforward_modules=feedforward))

    def test_trainable_tokens_keep_a_tie(self):
        for config in [
            peft.LoraConfig(r=2, target_modules=["q_proj"], trainable_token_indices=[19, 0, 7]),
            peft.TrainableTokensConfig(token_indices=[4, 5]),
        ]:
            model = llama(tie_word_embeddings=True)
            model.save_pretrained("base")
            live = self.trained(model, config)
            self.cli("export", "base", "--merge-lora", "adapter", "-o", "merged", "--force", "--strict")
            tokens = torch.tensor([[19, 4, 7, 1]])
            self.assert_close(self.load_pretrained(type(model), "merged")(tokens).logits, live(tokens).logits)

    def test_dora_inside_a_checkpoint(self):
        live = self.trained(Layers(), peft.LoraConfig(r=3, lora_alpha=5, use_dora=True, target_modules=["wide"]))
        torch.save(live.state_dict(), "last.pt")
        self.assert_agrees(self.export("last.pt", "--lora-alpha", 5), live.merge_and_unload().state_dict())

    def test_several_in_turn_at_their_strengths(self):
        model = randomised(Layers())
        torch.save(model.state_dict(), "base.pt")
        for folder, strength in [("first", 0.5), ("second", -2)]:
            live = self.trained(model, peft.LoraConfig(r=2, target_modules=["square", "conv"]), folder)
            for layer in live.modules():
                if isinstance(layer, peft.tuners.lora.LoraLayer):
                    layer.scale_layer(strength)
            model = live.merge_and_unload()
            vars(model).pop("peft_config", None)
        both = ["--merge-lora", "first", "--lora-strength", 0.5, "--merge-lora", "second", "--lora-strength", -2]
        self.assert_agrees(self.export("base.pt", *both, "--strict"), model.state_dict())
        self.assert_refused("already merged", "base.pt", "--merge-lora", "first", "--merge-lora", "first", "--strict")

    def assert_same_logits(self, live, *flags):
        self.cli("export", "base", *flags, "-o", "merged", "--force")
        tokens = torch.tensor([[19, 4, 7, 1]])
        merged = self.load_pretrained(type(live.get_base_model()), "merged")
        self.assert_close(merged(input_ids=tokens).logits, live(input_ids=tokens).logits)

    def test_a_second_adapter_keeps_what_the_first_did_to_the_tables(self):
        model = llama()
        model.save_pretrained("base")
        config = peft.LoraConfig(r=2, target_modules=["embed_tokens", "lm_head"])
        self.trained(model, config, "second")
        live = self.trained(model, config, "first")
        live.load_adapter("second", "second")
        live.base_model.set_adapter(["default", "second"])
        self.assert_same_logits(live, "--merge-lora", "first", "--merge-lora", "second", "--strict")

    def test_a_tied_head_is_parted_under_any_saved_names(self):
        import transformers

        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        text = sizes | {"vocab_size": 20, "num_key_value_heads": 1, "head_dim": 8}
        config = transformers.Gemma3Config(
            text_config=text, vision_config=sizes | {"image_size": 8, "patch_size": 4}, mm_tokens_per_image=1
        )
        for model in [llama(tie_word_embeddings=True), randomised(transformers.Gemma3ForConditionalGeneration(config))]:
            model.save_pretrained("base")
            for adapted, whole in [
                (["embed_tokens"], None),
                (["lm_head", "up_proj"], None),
                (["up_proj"], ["embed_tokens"]),
            ]:
                with self.subTest(model=type(model), adapted=adapted):
                    live = self.trained(model, peft.LoraConfig(r=2, target_modules=adapted, modules_to_save=whole))
                    self.assert_same_logits(live, "--merge-lora", "adapter")
                    self.assert_refused("tie_word_embeddings", "base", "--merge-lora", "adapter", "--model", "base")

    def test_a_file_without_its_config_needs_an_alpha(self):
        model = randomised(Layers())
        torch.save(model.state_dict(), "base.pt")
        live = self.trained(model, peft.LoraConfig(r=2, lora_alpha=6, target_modules=["square"]))
        self.assert_refused(
            "its own settings", "base.pt", "--rule", '{"rule": "merge-lora", "adapter": "adapter", "alpha": 2}'
        )
        tensors, wanted = load_file("adapter/adapter_model.safetensors"), live.merge_and_unload().state_dict()
        save_file(tensors, "bare.safetensors")
        self.assert_refused("does not record its alpha", "base.pt", "--merge-lora", "bare.safetensors")
        self.assert_agrees(self.export("base.pt", "--merge-lora", "bare.safetensors", "--lora-alpha", 6), wanted)
        save_file(tensors, "noted.safetensors", {"lora_alpha": "6"})
        self.assert_agrees(self.export("base.pt", "--merge-lora", "noted.safetensors"), wanted)

    def test_what_a_config_announces_must_be_there(self):
        model = Layers()
        torch.save(model.state_dict(), "base.pt")
        self.trained(model, peft.LoraConfig(r=2, use_dora=True, target_modules=["square"]))
        self.assert_refused("strength", "base.pt", "--merge-lora", "adapter", "--lora-strength", 0.5)
        tensors = load_file("adapter/adapter_model.safetensors")
        save_file({key: t for key, t in tensors.items() if "magnitude" not in key}, "adapter/adapter_model.safetensors")
        self.assert_refused("use_dora", "base.pt", "--merge-lora", "adapter")

    def test_qlora_merges_into_its_four_bit_base(self):
        import transformers

        case = CORPUS / "quant-bnb4"
        model = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.from_pretrained(case / "quantized")
        )
        model.load_state_dict(load_file(case / "expected.safetensors"), strict=False)
        live = self.trained(model, peft.LoraConfig(r=2, target_modules="all-linear"))
        self.cli("export", case / "quantized", "--merge-lora", "adapter", "-o", "merged", "--strict")
        self.assertNotIn("quantization_config", json.loads(Path("merged/config.json").read_text()))
        tokens = torch.tensor([[1, 2, 3]])
        self.assert_close(self.load_pretrained(type(model), "merged")(tokens).logits, live(tokens).logits)


@unittest.skipUnless(peft and diffusers, "needs peft and diffusers")
class DiffusersTest(AdapterCase):
    unet = CORPUS / "adapter-lora-kohya/unet"

    def test_alpha_from_the_metadata(self):
        unet = diffusers.UNet2DConditionModel.from_pretrained(self.unet)
        config = peft.LoraConfig(
            r=2, lora_alpha=7, target_modules=["to_q", "to_v"], alpha_pattern={"to_v": 1}, init_lora_weights=False
        )
        unet.add_adapter(config)
        unet.save_lora_adapter("alone")
        layers = peft.get_peft_model_state_dict(unet)
        diffusers.StableDiffusionPipeline.save_lora_weights(
            "pipeline", layers, unet_lora_adapter_metadata=config.to_dict()
        )
        unet.fuse_lora()
        unet.unload_lora()
        for folder in ("alone", "pipeline"):
            merged = self.export(self.unet, "--merge-lora", f"{folder}/pytorch_lora_weights.safetensors", "--strict")
            self.assert_agrees(merged, unet.state_dict())

    def test_the_names_of_attention_processors(self):
        unet = diffusers.UNet2DConditionModel.from_pretrained(self.unet)
        scope = "unet.down_blocks.0.attentions.0.transformer_blocks.0.attn1.processor"
        shapes = {"down": (2, 4), "up": (4, 2)}
        tensors = {
            f"{scope}.{name}_lora.{half}.weight": torch.randn(shape)
            for name in ("to_q", "to_out")
            for half, shape in shapes.items()
        }
        save_file(tensors, "old.safetensors")
        unet.load_lora_adapter(tensors, prefix="unet")
        unet.fuse_lora()
        unet.unload_lora()
        self.assert_agrees(self.export(self.unet, "--merge-lora", "old.safetensors"), unet.state_dict())

    def test_a_part_that_is_not_merged_is_never_passed_over(self):
        tensors = load_file(CORPUS / "adapter-lora-kohya/subject.safetensors")
        encoder = {"lora_te_fc.lora_down.weight": torch.ones(1, 3), "lora_te_fc.lora_up.weight": torch.ones(3, 1)}
        save_file(tensors | encoder, "both.safetensors")
        self.assert_refused("'lora_te', which is not in", self.unet, "--merge-lora", "both.safetensors", "--strict")
        # A file of the whole pipeline, whose UNet has other names.
        save_file(
            {"cond_stage_model.fc.weight": torch.eye(3), "model.input_blocks.weight": torch.eye(4)}, "all.safetensors"
        )
        self.assert_refused("to merge into", "all.safetensors", "--merge-lora", "both.safetensors")
        save_file(tensors | {"lora_unet_conv_in.diff": torch.ones(3)}, "more.safetensors")
        self.assert_refused("lora_unet_conv_in.diff", self.unet, "--merge-lora", "more.safetensors")


if __name__ == "__main__":
    unittest.main()
