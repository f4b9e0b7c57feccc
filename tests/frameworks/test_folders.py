"""An exported folder's config fits its weights, as the libraries' from_pretrained finds."""

import json
import re
import runpy
import shutil
import sys
import unittest
from pathlib import Path
from unittest import mock

import torch
import transformers
from harness import CORPUS, TOKENS, Case, bert_config, gpt2, optional, randomised
from safetensors import safe_open
from safetensors.torch import load_file, save_file

peft = optional("peft")
diffusers = optional("diffusers")
HELPER = Path(__file__).resolve().parents[2] / "resources/python/describe_model.py"
SIZES = {"vocab_size": 20, "hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}


def llama(**settings):
    return randomised(transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES | settings)))


def rule(kind, **fields):
    return "--rule", json.dumps({"rule": kind, **fields})


def rename(old, new, kind="map"):
    return rule(kind, **{"from": old, "to": new})


def config_of(folder):
    return json.loads(Path(folder, "config.json").read_text())


def metadata_of(path):
    with safe_open(str(path), "pt") as file:
        return file.metadata()


def save_beside_config(model, folder, weights):
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    torch.save(weights, f"{folder}/pytorch_model.bin")


class FolderCase(Case):
    def to_folder(self, source, *arguments):
        """Returns the warnings."""
        return "\n".join(self.report("export", source, "-o", "out", "--force", "--no-sync", *arguments)["warnings"])

    def assert_loads_as(self, model, **inputs):
        loaded = self.load_pretrained(type(model), "out")
        self.assert_close(loaded(TOKENS, **inputs).logits, model(TOKENS, **inputs).logits)
        return loaded

    def refusal(self, source, *arguments):
        message = self.cli("export", source, "-o", "refused", *arguments, expect=2).stderr
        self.assertFalse(Path("refused").exists())
        return message


class WhoseConfig(FolderCase):
    def describe(self, *arguments):
        """In this process, which has imported transformers already."""
        with mock.patch.object(sys, "argv", [str(HELPER), *arguments]):
            runpy.run_path(str(HELPER), run_name="__main__")

    def test_a_model_from_python_brings_its_own(self):
        source = randomised(transformers.BertModel(bert_config(), add_pooling_layer=False))
        source.save_pretrained("bert")
        wanted = ("--class", "BertForTokenClassification", "--kwargs", '{"num_labels": 5, "num_hidden_layers": 1}')
        self.describe("bert", "bert/values.pt", "--values", *wanted)
        self.cli("spec", "--python", "bert", "--interpreter", sys.executable, "-o", "bert/spec.json", *wanted)
        self.cli("spec", "bert/values.pt", "-o", "again.json")
        for model in ("bert/values.pt", "bert/spec.json", "again.json"):
            self.to_folder("bert", "--model", model, *rename("^", "bert"), "--fill", "bert/values.pt")
            self.assertEqual(config_of("out")["architectures"], ["BertForTokenClassification"])
            loaded = self.load_pretrained(transformers.AutoModelForTokenClassification, "out")
            self.assertEqual(loaded(TOKENS).logits.shape[-1], 5)
            self.assert_close(loaded.bert(TOKENS)[0], source(TOKENS, output_hidden_states=True).hidden_states[1])

    def test_a_spec_without_one_takes_none_from_beside_it(self):
        model = llama()
        model.save_pretrained("source")
        gpt2().save_pretrained("other")
        self.cli("spec", "source", "-o", "other/spec.json")
        self.assertEqual(self.to_folder("source", "--model", "other/spec.json"), "")
        self.assert_loads_as(model)

        torch.save(llama(num_hidden_layers=1).state_dict(), "source/shallow.pt")
        self.assertIn("'model.layers.1' is gone", self.to_folder("source", "--model", "source/shallow.pt"))

    def test_the_checkpoints_survives_wrappers_and_leftovers(self):
        model = llama()
        for prefix in ("module._orig_mod.", "model.", "student.net."):
            weights = {prefix + key: tensor for key, tensor in model.state_dict().items()}
            save_beside_config(model, "source", weights | {"loss.layers.0.weight": torch.ones(2)})
            rules = (*rule("drop", keys="^loss"), *rename("^" + prefix[:-1], ""))
            self.assertEqual(self.to_folder("source", *rules), "")
            self.assert_loads_as(model)
        save_beside_config(model, "source", torch.nn.DataParallel(model).state_dict())
        self.assertIn("wrapper's prefix", self.to_folder("source"))

    def test_the_checkpoints_is_not_written_for_another_layout(self):
        llama().save_pretrained("source")
        for words, rules in [
            ("has become", rename("self_attn", "attention")),
            ("has become", rename("^", "backbone")),
            ("is gone", rule("drop", keys="layers.1")),
            ("where it was", rule("transpose", keys="up_proj.weight")),
            ("keeps its 20 tokens", rule("resize", keys="embed_tokens.weight", size=16)),
        ]:
            self.assertRegex(self.to_folder("source", *rules), "No config.json is written.*" + words)
            self.assertFalse(Path("out/config.json").exists())

    @unittest.skipUnless(diffusers, "needs diffusers")
    def test_a_diffusers_config_gains_no_field(self):
        case = CORPUS / "fault-folder-diffusers"
        Path("unets.py").write_text(
            "from diffusers import UNet2DConditionModel as Net\n"
            f"def build(): return Net.from_config(Net.load_config({str(case / 'unet')!r}))"
        )
        self.describe("unets.py:build", "spec.json")
        for source, arguments in [
            (case / "unet", ("--max-shard-size", "8KB")),
            (case / "expected.safetensors", ("--model", "spec.json")),
            (case / "unet", ()),
        ]:
            self.to_folder(source, *arguments)
            loaded = self.load_pretrained(diffusers.UNet2DConditionModel, "out")
            self.assert_same(loaded.state_dict(), load_file(case / "expected.safetensors"))
        self.assertEqual(config_of("out"), config_of(case / "unet"))

    def test_an_unmerged_adapter_is_refused(self):
        case = CORPUS / "fault-folder-unmerged-lora"
        self.assertIn("--lora-alpha", self.refusal(case / "run"))
        self.to_folder(case / "run", "--lora-alpha", "8")
        loaded = self.load_pretrained(transformers.AutoModelForCausalLM, "out")
        self.assert_close(dict(loaded.state_dict()), load_file(case / "expected.safetensors"))

    @unittest.skipUnless(peft, "needs peft")
    def test_an_adapter_stays_one(self):
        llama().save_pretrained("base")
        for alpha in (4, 16):
            config = peft.LoraConfig(r=2, lora_alpha=alpha, init_lora_weights=False)
            wrapped = peft.get_peft_model(self.load_pretrained(transformers.LlamaForCausalLM, "base"), config)
            wrapped.save_pretrained(f"alpha{alpha}")
        self.assertEqual(self.to_folder("alpha16"), "")
        loaded = peft.PeftModel.from_pretrained(self.load_pretrained(transformers.LlamaForCausalLM, "base"), "out")
        self.assert_close(loaded(TOKENS).logits, wrapped(TOKENS).logits)
        self.assertIn("another strength", self.to_folder("alpha16", "--model", "alpha4"))


class Vocabulary(FolderCase):
    def test_an_adapter_with_added_tokens(self):
        case = CORPUS / "fault-folder-grown-vocabulary"
        self.to_folder(case / "base", "--merge-lora", case / "adapter")
        loaded = self.load_pretrained(transformers.AutoModelForCausalLM, "out").state_dict()
        for key, tensor in load_file(case / "expected.safetensors").items():
            self.assert_close(loaded[key], tensor)

    def test_a_trimmed_language_model_inside_another(self):
        vision = {"model_type": "clip_vision_model", "image_size": 8, "patch_size": 4, **SIZES}
        del vision["vocab_size"]
        config = transformers.LlavaConfig(vision_config=vision, text_config={"model_type": "llama", **SIZES})
        model = randomised(transformers.LlavaForConditionalGeneration(config))
        model.save_pretrained("source")
        rules = [
            part for keys in ("embed_tokens.weight", "lm_head.weight") for part in rule("resize", keys=keys, size=16)
        ]
        self.to_folder("source", *rules)
        self.assert_close(self.load_pretrained(type(model), "out")(TOKENS).logits, model(TOKENS).logits[..., :16])

    def test_a_config_from_before_tokens_were_added(self):
        model = llama(vocab_size=23)
        save_beside_config(llama(), "source", model.state_dict())
        self.assertIn("now has 23", self.to_folder("source"))
        self.assert_loads_as(model)


class Ties(FolderCase):
    def save_with_own_head(self, model, weights):
        """The head differs from the embedding in its last value only."""
        head = model.get_output_embeddings()
        head.weight = torch.nn.Parameter(head.weight.detach().clone())
        head.weight.data[-1, -1] += 1
        save_beside_config(model, "source", {key: t for key, t in model.state_dict().items() if weights(key)})

    def test_a_head_that_differs_is_untied_whatever_it_is_called(self):
        neox = transformers.GPTNeoXForCausalLM(transformers.GPTNeoXConfig(**SIZES, tie_word_embeddings=True))
        for model in (gpt2(), randomised(neox), randomised(transformers.BertForMaskedLM(bert_config()))):
            self.save_with_own_head(model, lambda key: True)
            self.to_folder("source")
            self.assertIs(self.assert_loads_as(model).config.tie_word_embeddings, False)

    @unittest.skipUnless(peft, "needs peft")
    def test_an_adapter_on_one_of_the_two_unties_them(self):
        llama(tie_word_embeddings=True).save_pretrained("base")
        for module in ("embed_tokens", "lm_head"):
            base = self.load_pretrained(transformers.LlamaForCausalLM, "base")
            wrapped = peft.get_peft_model(base, peft.LoraConfig(target_modules=[module], init_lora_weights=False))
            wrapped.save_pretrained("adapter", save_embedding_layers=False)
            self.to_folder("base", "--merge-lora", "adapter")
            self.assertIs(config_of("out")["tie_word_embeddings"], False)
            self.assert_close(self.load_pretrained(type(base), "out")(TOKENS).logits, wrapped(TOKENS).logits)

    @unittest.skipUnless(peft, "needs peft")
    def test_an_embedding_that_was_trained_whole_leaves_the_head_as_it_was(self):
        llama(tie_word_embeddings=True).save_pretrained("base")
        base = self.load_pretrained(transformers.LlamaForCausalLM, "base")
        config = peft.LoraConfig(target_modules=["q_proj"], modules_to_save=["embed_tokens"])
        wrapped = peft.get_peft_model(base, config)
        torch.nn.init.normal_(base.model.embed_tokens.modules_to_save.default.weight)
        wrapped.save_pretrained("adapter")
        self.to_folder("base", "--merge-lora", "adapter")
        self.assertIs(config_of("out")["tie_word_embeddings"], False)
        self.assert_close(self.load_pretrained(type(base), "out")(TOKENS).logits, wrapped(TOKENS).logits)

    @unittest.skipUnless(peft, "needs peft")
    def test_a_merge_that_breaks_a_tie_needs_a_key_for_each(self):
        llama(tie_word_embeddings=True).save_pretrained("tied")
        llama().save_pretrained("untied")
        for module in ("embed_tokens", "lm_head"):
            base = self.load_pretrained(transformers.LlamaForCausalLM, "tied")
            wrapped = peft.get_peft_model(base, peft.LoraConfig(target_modules=[module], init_lora_weights=False))
            torch.save(wrapped.state_dict(), "full.pt")
            refused = self.cli("export", "full.pt", "--lora-alpha", 8, "--model", "tied", "-o", "no", expect=2)
            self.assertIn("were tied", refused.stderr)
            self.to_folder("full.pt", "--lora-alpha", 8, "--model", "untied")
            self.assert_close(self.load_pretrained(type(base), "out")(TOKENS).logits, wrapped(TOKENS).logits)

    def test_an_equal_copy_stays_tied(self):
        model = llama(tie_word_embeddings=True)
        save_beside_config(model, "source", {key: tensor.clone() for key, tensor in model.state_dict().items()})
        self.assertEqual(self.to_folder("source"), "")
        loaded = self.assert_loads_as(model)
        self.assertIs(loaded.lm_head.weight, loaded.model.embed_tokens.weight)

    def test_t5_keeps_the_setting_that_also_scales_its_output(self):
        config = transformers.T5Config(vocab_size=20, d_model=8, d_kv=4, d_ff=12, num_layers=1, num_heads=2)
        model = randomised(transformers.T5ForConditionalGeneration(config))
        self.save_with_own_head(model, lambda key: True)
        self.assertIn("still ties them", self.to_folder("source"))
        self.assert_loads_as(model, decoder_input_ids=TOKENS)

    def test_a_bias_that_hangs_on_the_tie_is_not_lost(self):
        model = randomised(transformers.BertForMaskedLM(bert_config()))
        self.save_with_own_head(model, lambda key: not key.endswith("decoder.bias"))
        self.assertIn("still ties them", self.to_folder("source"))
        self.assert_loads_as(model)

    def test_no_head_under_an_untied_config_is_named(self):
        model = llama(tie_word_embeddings=False)
        model.lm_head.weight.data.copy_(model.model.embed_tokens.weight)
        save_beside_config(model, "source", model.model.state_dict(prefix="model."))
        self.assertIn("has no head", self.to_folder("source"))
        self.assertEqual(self.to_folder("source", *rename("model.embed_tokens", "lm_head", "copy")), "")
        self.assert_loads_as(model)


class Doubts(FolderCase):
    def doubts_of(self, *arguments):
        verdict = self.report("export", *arguments, "-o", "out", "--dry-run")["verdict"]
        return [doubt["about"] for doubt in verdict["doubts"]]

    def test_configs_that_disagree(self):
        llama().save_pretrained("source")
        for settings, doubts in [
            ({"num_attention_heads": 4}, ["other_config"]),
            ({"hidden_act": "gelu"}, ["other_config"]),
            ({"attention_dropout": 0.5, "max_position_embeddings": 7}, []),
        ]:
            llama(**settings).save_pretrained("model")
            self.assertEqual(self.doubts_of("source", "--model", "model"), doubts, settings)

    @unittest.skipUnless(hasattr(torch, "float8_e4m3fn"), "needs float8")
    def test_float8_with_its_scales_elsewhere(self):
        save_file({"a.weight": torch.ones(2, 2).to(torch.float8_e4m3fn), "scales.a": torch.ones(1)}, "w.safetensors")
        self.assertEqual(self.doubts_of("w.safetensors"), ["companion"])
        self.assertEqual(self.doubts_of("w.safetensors", "--dtype", "keep"), [])

    @unittest.skipUnless(peft, "needs peft")
    def test_an_adapter_beside_its_base(self):
        base = llama()
        base.save_pretrained("both")
        peft.get_peft_model(base, peft.LoraConfig(target_modules=["q_proj"])).save_pretrained("both")
        self.assertEqual(self.doubts_of("both"), ["adapter_beside"])
        self.assertEqual(self.doubts_of("both", "--merge-lora", "both"), [])


@unittest.skipUnless(hasattr(torch, "float8_e4m3fn"), "needs float8")
class Quantization(FolderCase):
    def setUp(self):
        super().setUp()
        self.model = llama()
        self.weights = dict(self.model.state_dict())
        for key in [key for key in self.weights if key.endswith("proj.weight")]:
            codes = (self.weights[key] * 4).to(torch.float8_e4m3fn)
            self.weights[key].copy_(codes.float() / 4)
            self.weights |= {key: codes, key + "_scale_inv": torch.tensor([[0.25]])}
        self.model.save_pretrained("plain")
        self.save("fp8", self.weights)

    def save(self, folder, weights):
        shutil.copytree("plain", folder)
        save_file(weights, f"{folder}/model.safetensors", {"format": "pt"})
        config = config_of("plain") | {"quantization_config": {"quant_method": "fp8"}}
        Path(folder, "config.json").write_text(json.dumps(config))

    def test_it_goes_with_the_last_quantized_weight(self):
        self.assertEqual(self.to_folder("fp8", "--dtype", "keep"), "")
        self.assertIn("quantization_config", config_of("out"))
        self.to_folder("fp8", "--dequantize")
        self.assert_loads_as(self.model)

    def test_it_stays_when_nothing_was_dequantized(self):
        self.save("packed", {"q.qweight": torch.ones(2, 2, dtype=torch.int32), "q.scales": torch.ones(1, 2)})
        self.save("unknown", {"q.weight": torch.ones(2, 2)})
        self.assertIn("no weight is stored as a quantized one", self.to_folder("unknown", "--dequantize"))
        self.assertIn("quantization_config", config_of("out"))
        self.to_folder("packed", "--dtype", "keep")
        self.assertIn("quantization_config", config_of("out"))

    def test_plain_floats_are_not_put_under_it(self):
        self.assertIn("plain floats", self.refusal("plain", "--model", "fp8", "--allow-partial"))
        self.assertIn("plain floats", self.refusal("plain", "--model", "fp8", "--fill", "model"))
        torch.save({"model.norm.weight": torch.ones(8)}, "norm.pt")
        self.to_folder("norm.pt", "--model", "fp8", "--fill", "model", "--dtype", "keep")
        self.assertIn("quantization_config", config_of("out"))
        self.save("mixed", self.weights | {"extra.weight": torch.ones(2, 2, dtype=torch.int8)})
        self.assertIn("'extra.weight' is not", self.refusal("mixed", "--dequantize"))


class SideFiles(FolderCase):
    def save_tokenizer(self, folder, *words):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
        tokenizer = transformers.BertTokenizer.from_pretrained(folder)
        tokenizer.chat_template = {"default": "<{{ messages[0].content }}>", "terse": "{{ messages[0].content }}!"}
        tokenizer.save_pretrained(folder)
        return tokenizer

    def test_chat_templates_come_along_and_can_be_replaced(self):
        llama().save_pretrained("source")
        self.save_tokenizer("source", "hello")
        self.assertEqual(self.to_folder("source") + self.to_folder("source"), "")
        tokenizer = transformers.AutoTokenizer.from_pretrained("out")
        chat = [{"role": "user", "content": "hello"}]
        self.assertEqual(tokenizer.apply_chat_template(chat, tokenize=False), "<hello>")
        self.assertEqual(tokenizer.apply_chat_template(chat, tokenize=False, chat_template="terse"), "hello!")

        if not Path("source/additional_chat_templates").exists():
            return  # an older transformers keeps them all in tokenizer_config.json
        for name in ("additional_chat_templates/terse.jinja", "additional_chat_templates/mine.jinja"):
            Path("out", name).write_text("mine")
            self.assertIn(name, self.cli("export", "source", "-o", "out", "--force", expect=2).stderr)

    def test_every_file_that_a_tokenizer_of_transformers_names(self):
        gpt2().save_pretrained("source")
        names = set()
        for path in Path(transformers.__file__).parent.glob("models/*/tokenization_*.py"):
            for table in re.findall(r"^VOCAB_FILES_NAMES = \{.*?\}", path.read_text(), re.MULTILINE | re.DOTALL):
                names.update(re.findall(r': "(.*?)"', table))
        self.assertIn("merges.txt", names)
        for name in names:
            Path("source", name).write_text("{}")
        self.to_folder("source")
        self.assertEqual(names - {path.name for path in Path("out").iterdir()}, set())

    def test_a_second_tokenizer_and_what_a_config_names(self):
        gpt2().save_pretrained("source")
        self.save_tokenizer("source/qformer_tokenizer", "second")
        config = {"auto_map": {"AutoTokenizer": ["letters.Letters", None]}, "table_file": "/elsewhere/table.csv"}
        files = {
            "tokenizer_config.json": json.dumps(config),
            "letters.py": "from .helpers import Base\nNAMES = {'vocab_file': 'letters.dat'}",
            **dict.fromkeys(["helpers.py", "letters.dat", "table.csv"], "1"),
        }
        for name, text in (files | {"trainer_state.json": "{}"}).items():
            Path("source", name).write_text(text)
        self.to_folder("source")
        self.assertEqual({name: Path("out", name).read_text() for name in files}, files)
        self.assertFalse(Path("out/trainer_state.json").exists())
        second = transformers.AutoTokenizer.from_pretrained("out", subfolder="qformer_tokenizer")
        self.assertEqual(second("second")["input_ids"], [2, 5, 3])

    def test_the_tokenizer_beside_an_adapter_has_its_added_tokens(self):
        shutil.copytree(CORPUS / "fault-folder-grown-vocabulary", "case")
        self.save_tokenizer("case/base", "hello")
        wanted = self.save_tokenizer("case/adapter", "hello", "added")
        self.to_folder("case/base", "--merge-lora", "case/adapter")
        self.assertEqual(transformers.BertTokenizer.from_pretrained("out").get_vocab(), wanted.get_vocab())

    def test_a_pointer_and_a_dangling_link_are_named(self):
        gpt2().save_pretrained("source")
        Path("source/tokenizer.model").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
        Path("source/chat_template.jinja").symlink_to("../blobs/absent")
        warnings = self.to_folder("source")
        self.assertIn("source/tokenizer.model is a Git LFS pointer", warnings)
        self.assertIn("source/chat_template.jinja is a link to a file that is absent", warnings)
        self.assertFalse(Path("out/tokenizer.model").exists())


class Metadata(FolderCase):
    LORA = CORPUS / "fault-metadata-lora-alpha"

    def carried(self, source, *arguments):
        report = self.report("export", source, "-o", "out.safetensors", "--force", "--no-sync", *arguments)
        return metadata_of("out.safetensors"), "\n".join(report["warnings"])

    @unittest.skipUnless(diffusers and peft, "needs diffusers and peft")
    def test_a_diffusers_lora_loads_at_its_strength(self):
        inputs = torch.randn(1, 4, 4, 4), 1, torch.randn(1, 3, 5)

        def output(path):
            unet = diffusers.UNet2DConditionModel.from_pretrained(self.LORA / "unet")
            unet.load_lora_adapter(str(path.parent), weight_name=path.name, prefix="unet")
            return unet(*inputs).sample

        source = self.LORA / "pytorch_lora_weights.safetensors"
        self.assertEqual(self.carried(source), (metadata_of(source), ""))
        self.assertTrue(torch.equal(output(Path("out.safetensors")), output(source)))
        save_file(load_file(source), "bare.safetensors")
        self.assertFalse(torch.equal(output(Path("bare.safetensors")), output(source)))

    def test_a_lost_alpha_is_a_warning(self):
        source = self.LORA / "pytorch_lora_weights.safetensors"
        self.assertIn("lora_adapter_metadata", self.cli("export", source, "-o", "out.pt").stderr)
        metadata, warnings = self.carried(source, *rename("^unet", "transformer"))
        self.assertEqual(metadata, {"format": "pt"})
        self.assertIn("lora_adapter_metadata", warnings)

    def test_only_what_still_holds_is_kept(self):
        lasting = {"format": "pt", "note": "naïve"}
        adapter = {"ss_network_alpha": "2", "ss_sd_model_hash": "0a"}
        stale = {"sshs_model_hash": "1b", "modelspec.hash_sha256": "2c"}
        weights = {f"q.{name}": torch.randn(2, 2) for name in ("weight", "lora_A.weight", "lora_B.weight")}
        save_file(weights, "in.safetensors", lasting | adapter | stale | {"dtype": "float32"})
        self.assertEqual(self.carried("in.safetensors", "--dtype", "bf16"), (lasting | adapter, ""))
        self.assertEqual(self.carried("in.safetensors", "--lora-alpha", "2", "--dtype", "bf16")[0], lasting)

        self.to_folder("in.safetensors", "--max-shard-size", "16", "--dtype", "bf16")
        self.assertEqual([metadata_of(path) for path in Path("out").glob("*.safetensors")], [lasting | adapter] * 2)
        self.assertEqual(self.carried("out")[0], lasting | adapter)

    def test_a_recorded_tie_does_not_bring_back_a_dropped_key(self):
        save_file({"embed": torch.ones(2)}, "in.safetensors", {"head": "embed"})
        self.assertEqual(self.carried("in.safetensors", *rule("drop", keys="head"))[0], {"format": "pt"})

    @unittest.skipUnless(hasattr(torch, "float8_e4m3fn"), "needs float8")
    def test_quantization_markers_go_with_the_codes(self):
        marker = {"format": "pt", "_quantization_metadata": '{"layers": {"q": {"format": "float8_e4m3fn"}}}'}
        weights = {"q.weight": torch.ones(2, 2).to(torch.float8_e4m3fn), "q.weight_scale": torch.tensor(2.0)}
        save_file(weights, "in.safetensors", marker)
        self.assertEqual(self.carried("in.safetensors", "--dtype", "keep"), (marker, ""))
        self.assertEqual(self.carried("in.safetensors", "--dequantize"), ({"format": "pt"}, ""))


if __name__ == "__main__":
    unittest.main()
