"""Ports between real codebases: each result loads strictly and gives the source's outputs."""

import json
import os
import subprocess
import unittest
from pathlib import Path

import torch
import transformers
from harness import TOKENS, Case, gpt2, optional, randomised
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

RULES = Path(__file__).resolve().parents[2] / "resources/rules"
timm = optional("timm")


class RmsNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        return self.weight * x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)


def linears(**sizes):
    return nn.ModuleDict({name: nn.Linear(*size, bias=False) for name, size in sizes.items()})


def attend(q, k, v):
    """Causal. All are [batch, position, head, size], and k and v may have fewer heads."""
    k, v = (each.repeat_interleave(q.shape[2] // each.shape[2], 2) for each in (k, v))
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5
    scores = scores + torch.full(scores.shape[-2:], -torch.inf).triu(1)
    return torch.einsum("bhqk,bkhd->bqhd", scores.softmax(-1), v).flatten(2)


class PairedLlama(nn.Module):
    """With Meta's names, and its rotation of neighbouring pairs as complex numbers."""

    def __init__(self):
        super().__init__()
        self.tok_embeddings = nn.Embedding(20, 128)
        self.layers = nn.ModuleList(
            nn.ModuleDict(
                {
                    "attention": linears(wq=(128, 128), wk=(128, 32), wv=(128, 32), wo=(128, 128)),
                    "feed_forward": linears(w1=(128, 24), w2=(24, 128), w3=(128, 24)),
                    "attention_norm": RmsNorm(128),
                    "ffn_norm": RmsNorm(128),
                }
            )
            for _ in range(2)
        )
        self.norm = RmsNorm(128)
        self.output = nn.Linear(128, 20, bias=False)

    def forward(self, tokens):
        angles = torch.outer(torch.arange(tokens.shape[1]), 10000 ** -(torch.arange(0, 4, 2) / 4))
        turn = torch.polar(torch.ones_like(angles), angles)[:, None]
        x = self.tok_embeddings(tokens)
        for layer in self.layers:
            q, k, v = (layer.attention[w](layer.attention_norm(x)).unflatten(-1, (-1, 4)) for w in ("wq", "wk", "wv"))
            q, k = (
                torch.view_as_real(torch.view_as_complex(t.unflatten(-1, (2, 2))) * turn).flatten(3) for t in (q, k)
            )
            x = x + layer.attention.wo(attend(q, k, v))
            mlp, h = layer.feed_forward, layer.ffn_norm(x)
            x = x + mlp.w2(functional.silu(mlp.w1(h)) * mlp.w3(h))
        return self.output(self.norm(x))


class LinearGpt(nn.Module):
    """GPT-2 with nn.Linear, under nanoGPT's names."""

    def __init__(self):
        super().__init__()
        blocks = nn.ModuleList(
            nn.ModuleDict(
                {
                    "ln_1": nn.LayerNorm(8),
                    "attn": nn.ModuleDict({"c_attn": nn.Linear(8, 24), "c_proj": nn.Linear(8, 8)}),
                    "ln_2": nn.LayerNorm(8),
                    "mlp": nn.ModuleDict({"c_fc": nn.Linear(8, 32), "c_proj": nn.Linear(32, 8)}),
                }
            )
            for _ in range(2)
        )
        self.transformer = nn.ModuleDict(
            {"wte": nn.Embedding(20, 8), "wpe": nn.Embedding(9, 8), "h": blocks, "ln_f": nn.LayerNorm(8)}
        )
        self.lm_head = nn.Linear(8, 20, bias=False)

    def forward(self, tokens):
        x = self.transformer.wte(tokens) + self.transformer.wpe.weight[: tokens.shape[1]]
        for block in self.transformer.h:
            x = x + block.attn.c_proj(attend(*block.attn.c_attn(block.ln_1(x)).unflatten(-1, (3, 2, 4)).unbind(2)))
            x = x + block.mlp.c_proj(functional.gelu(block.mlp.c_fc(block.ln_2(x)), approximate="tanh"))
        return self.lm_head(self.transformer.ln_f(x))


def llama():
    config = transformers.LlamaConfig(
        vocab_size=20,
        hidden_size=128,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    return transformers.LlamaForCausalLM(config).eval()


class Ports(Case):
    def port(self, weights, model, *rules):
        """Loads `model` strictly, and holds the copied command and the copied Python to the same tensors."""
        source = weights if isinstance(weights, str) else "source.pt"
        if source is not weights:
            torch.save(weights, source)
        torch.save(model.state_dict(), "model.pt")
        exported = self.export(source, "--model", "model.pt", *rules)
        model.load_state_dict(exported, strict=True)

        self.assert_same(self.python_of(source, "model.pt", *rules)(self.export(source)), exported)
        command = self.cli("rules", source, "model.pt", *rules, "--as", "command").stdout
        path = os.path.dirname(os.environ["CKPTSCOPE"]) + os.pathsep + os.environ["PATH"]
        subprocess.run(["bash", "-c", command], check=True, capture_output=True, env={**os.environ, "PATH": path})
        self.assert_same(load_file("converted.safetensors"), exported)
        os.remove("converted.safetensors")
        return model

    @unittest.skipUnless(timm, "needs timm")
    def test_timm_vit_to_transformers(self):
        source = randomised(timm.models.VisionTransformer(16, 8, num_classes=5, embed_dim=12, depth=2, num_heads=3))
        config = transformers.ViTConfig(
            image_size=16,
            patch_size=8,
            num_labels=5,
            hidden_size=12,
            num_hidden_layers=2,
            num_attention_heads=3,
            intermediate_size=48,
            layer_norm_eps=1e-6,
        )
        # The rules give the names of the files, which transformers 5 changes as it loads them.
        transformers.ViTForImageClassification(config).save_pretrained("model")
        torch.save(source.state_dict(), "source.pt")
        rules = ("--rules", RULES / "vit_timm_to_hf.json")
        self.cli("export", "source.pt", "--model", "model", *rules, "-o", "ported")
        ported = self.load_pretrained(transformers.ViTForImageClassification, "ported")
        image = torch.randn(2, 3, 16, 16)
        self.assert_close(ported(image).logits, source(image))
        self.assert_same(self.python_of("source.pt", "model", *rules)(source.state_dict()), self.export("ported"))

    def test_gpt2_to_linear_layers(self):
        source = gpt2()
        ported = self.port(source.transformer.state_dict(), LinearGpt(), "--rules", RULES / "gpt2_hf_to_nanogpt.json")
        self.assert_close(ported(TOKENS), source(TOKENS).logits)

    def test_llama_needs_its_rotary_permutation(self):
        source = randomised(PairedLlama())
        ported = self.port(source.state_dict(), llama(), "--rules", RULES / "llama3_meta_to_hf.json")
        self.assert_close(ported(TOKENS).logits, source(TOKENS))

        rules = json.loads((RULES / "llama3_meta_to_hf.json").read_text())["rules"]
        renames = [word for rule in rules if rule["rule"] == "map" for word in ("--rule", json.dumps(rule))]
        only_renamed = self.port(source.state_dict(), llama(), *renames)
        with self.assertRaises(AssertionError):
            self.assert_close(only_renamed(TOKENS).logits, source(TOKENS))

    def test_mixtral_experts_to_stacked(self):
        config = transformers.MixtralConfig(
            vocab_size=20,
            hidden_size=16,
            intermediate_size=12,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
            num_local_experts=11,
        )
        source = randomised(transformers.MixtralForCausalLM(config))
        if not any(key.endswith("gate_up_proj") for key in source.state_dict()):
            self.skipTest("needs transformers 5, which stacks the experts")
        source.save_pretrained("experts", max_shard_size="20KB")
        self.assertIn("experts.10.w3.weight", Path("experts/model.safetensors.index.json").read_text())
        ported = self.port(
            "experts",
            transformers.MixtralForCausalLM(config).eval(),
            "--rules",
            RULES / "mixtral_experts_to_stacked.json",
        )
        self.assert_close(ported(TOKENS).logits, source(TOKENS).logits)

    def test_grouped_qkv_as_megatron_lays_it_out(self):
        source = randomised(llama())
        weights = source.state_dict()
        for layer in range(2):
            scope = f"model.layers.{layer}.self_attn."
            parts = [weights.pop(f"{scope}{part}_proj.weight").unflatten(0, (8, -1)) for part in "qkv"]
            weights[scope + "qkv.weight"] = torch.cat(parts, 1).flatten(0, 1)
        rule = {"rule": "split", "from": "qkv", "to": ["q_proj", "k_proj", "v_proj"], "groups": 8}
        self.assert_close(self.port(weights, llama(), "--rule", json.dumps(rule))(TOKENS).logits, source(TOKENS).logits)

    def test_python_gives_what_export_does_for_every_other_rule_and_any_key(self):
        odd = 'it\'s "{a}", \\ $(id)\n\x1b é'
        weights = {
            f"{odd}.{layer}.{name}": torch.randn(4, 6, 2).bfloat16() for layer in range(3) for name in "abcdefgh"
        }
        torch.save({**weights, "count": torch.tensor(3), "007": torch.ones(1)}, "source.pt")
        rules = [
            {"rule": "concat", "from": ["a", "b"], "to": "ab", "dim": 1, "groups": 3},
            {"rule": "unstack", "from": "c", "to": "c.{n}"},
            {"rule": "transpose", "keys": "ab", "order": [2, 0, 1]},
            {"rule": "reshape", "keys": "d", "shape": [-1]},
            {"rule": "swap-halves", "keys": "e", "dim": -2},
            {"rule": "rope-permute", "keys": "e", "to": "pairs", "head_size": 6, "dim": 1},
            {"rule": "resize", "keys": "f", "dim": 1, "size": 9, "fill": "mean"},
            {"rule": "resize", "keys": "g", "size": 5, "fill": "zeros"},
            {"rule": "resize", "keys": "h", "size": 3},
        ]
        Path("rules.json").write_text(json.dumps({"version": 1, "rules": rules}))
        converted = self.python_of("source.pt", "--rules", "rules.json")(torch.load("source.pt"))
        self.assert_same(converted, self.export("source.pt", "--rules", "rules.json"))

    def test_new_rows_from_the_model(self):
        source, model = nn.Embedding(4, 3), nn.Embedding(6, 3)
        torch.save(source.state_dict(), "source.pt")
        torch.save(model.state_dict(), "model.pt")
        rule = ("--rule", '{"rule": "resize", "keys": "weight", "fill": "model"}')
        wanted = {"weight": torch.cat([source.weight, model.weight[4:]]).detach()}
        self.assert_same(self.export("source.pt", "--model", "model.pt", *rule), wanted)
        self.assert_same(
            self.python_of("source.pt", "model.pt", *rule)(source.state_dict(), model.state_dict()), wanted
        )


if __name__ == "__main__":
    unittest.main()
