"""What a reader does not understand is refused by name, and what is harmless still exports."""

import argparse
import json
import os
import unittest
from pathlib import Path

import torch
from harness import TORCH_2, Case
from torch import nn


def decode(codes, scale):
    return codes * scale


class ByFunction:
    def __reduce__(self):
        return decode, (torch.ones(2, 2, dtype=torch.int8), torch.ones(1))


class ByAttributes:
    def __init__(self):
        self.codes = torch.ones(2, 2, dtype=torch.int8)


class ByBytes:
    def __init__(self):
        self.codes = b"\x01\x02"


class Scaled(torch.Tensor):
    pass


def with_attributes(tensor, **attributes):
    tensor.__dict__.update(attributes)
    return tensor


def save(path, value, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save(value, path, **options)


class Refusing(Case):
    def assert_refused(self, source, *words):
        message = self.cli("export", source, "-o", "out.pt", expect=2).stderr
        for word in words:
            self.assertIn(word, message)
        self.cli("check", source, expect=1)

    def warnings_of(self, source):
        return self.cli("export", source, "-o", "out.pt", "--force", "--no-sync").stderr


class TensorClasses(Refusing):
    def test_a_weight_that_cannot_be_decoded_stays_unreadable(self):
        for weight, words in (
            (ByFunction(), "decode"),
            (ByAttributes(), "ByAttributes"),
            (ByBytes(), "ByBytes"),
            (torch.ones(2).numpy(), "numpy"),
            (torch.ones(2).storage(), "storage"),
            (with_attributes(torch.ones(2).as_subclass(Scaled), factor=torch.ones(1)), "Scaled"),
            (with_attributes(torch.ones(2, dtype=torch.int8).as_subclass(Scaled), step=0.5), "Scaled"),
        ):
            with self.subTest(words):
                save("a.pt", {"model": {"fc.weight": weight, "fc.bias": torch.ones(2)}})
                self.assert_refused("a.pt", "'fc.weight'", words)

    def test_an_object_without_tensors_under_a_dotted_key(self):
        save("a.pt", {"a.pos_embed": ByBytes(), "a.bias": torch.ones(2)})
        self.assert_refused("a.pt", "'a.pos_embed'", "ByBytes")

    def test_also_under_a_plain_name_or_with_no_tensor_beside_it(self):
        save("a.pt", {"table": ByAttributes(), "gain": torch.ones(2)})
        self.assert_refused("a.pt", "'table'")
        save("a.pt", {"model": {"fc.weight": ByFunction()}, "ema": {"fc.weight": torch.ones(2)}})
        self.assert_refused("a.pt", "'fc.weight'")
        for value, key in (({"model": {"table": ByFunction()}}, "'table'"), (ByFunction(), "'tensor'")):
            save("a.pt", value)
            self.assert_refused("a.pt", key)

    @unittest.skipUnless(TORCH_2, "PyTorch 1 drops a parameter's attributes")
    def test_a_parameter_of_codes_in_a_pickled_module(self):
        model = nn.Linear(2, 2)
        codes = nn.Parameter(torch.ones(2, 1, dtype=torch.bfloat16), requires_grad=False)
        model.weight = with_attributes(codes, quant_state=ByAttributes())
        save("a.pt", model)
        self.assert_refused("a.pt", "'weight'", "quant_state")

    def test_harmless_objects_and_attributes(self):
        weights = {"fc.weight": with_attributes(torch.randn(2, 2), main_grad=torch.ones(2, 2), partition_dim=0)}
        beside = {"args": argparse.Namespace(balance=torch.ones(2)), "fc._extra_state": ByAttributes()}
        save("a.pt", {**weights, **beside})
        self.assert_exports("a.pt", weights)

    def test_in_the_readers_of_training_folders(self):
        state = {"fc.weight": ByFunction(), "fc.bias": torch.ones(2)}
        save("deepspeed/mp_rank_00_model_states.pt", {"module": state})
        save("megatron/mp_rank_00/model_optim_rng.pt", {"model": state})
        for rank in range(2):
            save(f"ranks/model_world_size_2_rank_{rank}.pt", state)
        for source in ("deepspeed", "megatron", "ranks"):
            self.assert_refused(source, "'fc.weight'", "decode")

    @unittest.skipUnless(TORCH_2, "PyTorch 1 has no DCP")
    def test_in_dcp(self):
        import torch.distributed.checkpoint as dcp

        for key in ("fc.weight", "table"):
            dcp.save({"model": {key: ByFunction(), "fc.bias": torch.ones(2), "step": 3}}, checkpoint_id=key)
            self.assert_refused(key, f"1 tensor cannot be read, first '{key}'", "decode")

    def test_real_empty_tensors_are_kept(self):
        weights = {"a.weight": torch.randn(2, 2), "a.bias": torch.empty(0), "b.weight": torch.empty(0)}
        save("a.pt", weights)
        self.assert_exports("a.pt", weights)
        self.assertIn("b.weight", self.warnings_of("a.pt"))


def model_of(seed, norm=None):
    generator = torch.Generator().manual_seed(seed)
    own = torch.randn(4, generator=generator)
    return {"fc.weight": torch.randn(3, 4, generator=generator), "norm.weight": own if norm is None else norm}


class Slices(Refusing):
    def test_one_slice_is_never_the_model(self):
        for number, pattern in enumerate((
            "consolidated.0{}.pth",
            "model-tp{}.pt",
            "model_shard{}.pt",
            "model{}-mp2.pt",
            "tp_rank_0{}_pp_rank_00.pt",
            "mp_rank_0{}/model_weights.ckpt",
            "tp_rank_0{}_pp_rank_000/model_weights.ckpt",
        )):  # fmt: skip
            with self.subTest(pattern):
                for rank in range(2):
                    save(f"{number}/" + pattern.format(rank), model_of(rank))
                self.assert_refused(f"{number}/" + pattern.format(0), "one slice")

    def test_a_slice_without_its_siblings(self):
        save("consolidated.01.pth", model_of(0))
        self.assert_refused("consolidated.01.pth", "rank 1")
        save("model_part-0.pt", model_of(0))
        self.assertIn("may be one slice", self.warnings_of("model_part-0.pt"))
        weights = {"tok_embeddings.weight": torch.randn(5, 8), "layers.0.attention.wq.weight": torch.randn(4, 8)}
        save("lone/consolidated.00.pth", weights)
        self.assertIn("may be one slice", self.warnings_of("lone"))
        Path("lone/params.json").write_text(json.dumps({"dim": 8, "n_heads": 2}))
        self.assert_refused("lone", "params.json")
        Path("lone/params.json").write_text(json.dumps({"dim": 8, "n_heads": 2, "head_dim": 2}))
        self.assertEqual(self.warnings_of("lone"), "")

    def test_other_numbers_are_no_ranks(self):
        frozen = torch.randn(4)
        for pattern in ("epoch_{}.pt", "fold{}.pt", "seed{}/model.pt", "model_{}.pt", "http{}.pt"):
            for number in range(2):
                save(pattern.format(number), model_of(number, None if pattern == "model_{}.pt" else frozen))
            self.assertEqual(self.warnings_of(pattern.format(0)), "", pattern)

    def test_copies_are_no_slices(self):
        for rank in range(2):
            save(f"shard{rank}.pt", model_of(0))
        self.assertEqual(self.warnings_of("shard1.pt"), "")

    def test_shared_norms_raise_a_doubt_where_the_name_says_nothing(self):
        for pattern, first in (("a/model_{}.pt", 0), ("b/m_r{}.pt", 0), ("c/{}/m.pt", 0), ("d/model_{}_of_2.pt", 1)):
            for rank in range(2):
                save(pattern.format(first + rank), model_of(rank, torch.arange(4.0)))
            self.assertIn("may be one slice", self.warnings_of(pattern.format(first)), pattern)

    def test_one_element_on_one_rank_is_noticed_with_or_without_crcs(self):
        for zipped in (True, False):
            folder = f"zipped-{zipped}"
            for rank in range(8):
                table = torch.zeros(100, 100)
                table[17, 3] = rank == 2
                save(f"{folder}/rank{rank}.pt", {"table": table}, _use_new_zipfile_serialization=zipped)
            self.assert_refused(folder, "differs between the ranks")
            self.assertFalse(os.path.exists("out.pt"))


class Megatron(Refusing):
    def write(self, ranks, folders=("mp_rank_00", "mp_rank_01"), **args):
        args = argparse.Namespace(**{"tensor_model_parallel_size": 2, "hidden_size": 4, "kv_channels": 2, **args})
        for folder, model in zip(folders, ranks, strict=True):
            state = {"args": args, "checkpoint_version": 3.0, "iteration": 1, "model": model}
            save(f"run/{folder}/model_optim_rng.pt", state)

    def ranks_with(self, key, pieces):
        return [{"embedding.word_embeddings.weight": torch.randn(3, 4), key: piece} for piece in pieces]

    def test_a_norm_that_is_split_is_not_taken_for_a_replica(self):
        key = "decoder.layers.0.self_attention.q_layernorm.weight"
        for pieces in (1 + torch.randn(2, 2) / 1000, torch.ones(2, 3)):
            self.write(self.ranks_with(key, pieces))
            self.assert_refused("run", key)
        self.write(self.ranks_with(key, torch.ones(2, 2)))
        self.assert_same({key: self.export("run")[key]}, {key: torch.ones(2)})

    def test_replicated_names_may_drift_but_not_differ(self):
        for key in ("decoder.final_layernorm.weight", "decoder.layers.0.mlp.linear_fc2.bias"):
            first = torch.randn(4)
            self.write(self.ranks_with(key, (first, first * 1.001)))
            self.assertTrue(torch.equal(self.export("run")[key], first))
            self.write(self.ranks_with(key, torch.randn(2, 4)))
            self.assert_refused("run", key, "different values")

    def test_a_split_needs_evidence(self):
        self.write(self.ranks_with("mlp.linear_fc1.weight", torch.randn(2, 6, 4)), swiglu=True)
        self.assert_refused("run", "linear_fc2")
        self.write(self.ranks_with("attention.linear_qkv.weight", [torch.randn(6, 4)] * 2))
        self.assert_refused("run", "the same values")

    def test_an_unused_bias_needs_no_evidence(self):
        self.write(self.ranks_with("mlp.linear_fc1.bias", torch.empty(2, 0)))
        self.assertEqual(self.export("run")["mlp.linear_fc1.bias"].shape, (0,))

    def test_the_first_releases_name_for_the_number_of_ranks(self):
        self.write(
            [{"fc.weight": torch.ones(2)}], ["mp_rank_00"], tensor_model_parallel_size=None, model_parallel_size=2
        )
        self.assert_refused("run", "mp_rank_01")

    def test_stages_that_repeat_a_name_are_compared(self):
        stages = {"tensor_model_parallel_size": 1, "pipeline_model_parallel_size": 2}
        folders = ("mp_rank_00_000", "mp_rank_00_001")
        self.write([{"blocks.0.weight": torch.randn(4)} for _ in folders], folders, **stages)
        self.assert_refused("run", "blocks.0.weight")
        ends = {"embedding.word_embeddings.weight": torch.randn(3, 4), "output_layer.weight": torch.randn(3, 4)}
        self.write([{key: tensor} for key, tensor in ends.items()], folders, **stages)
        self.assert_exports("run", ends)

    def test_norms_stored_minus_one_are_named(self):
        key = "decoder.final_layernorm.weight"
        self.write(self.ranks_with(key, torch.zeros(2, 4)), layernorm_zero_centered_gamma=True)
        self.assertRegex(self.warnings_of("run"), f"minus one.*{key}")

    def test_masters_in_a_file_of_muons_are_named(self):
        self.write(self.ranks_with("decoder.final_layernorm.weight", torch.ones(2, 4).bfloat16()))
        save("run/mp_rank_00/layer_wise_optimizer_0.pt", {})
        self.assertIn("layer_wise_optimizer_0.pt", self.warnings_of("run"))

    @unittest.skipUnless(TORCH_2, "PyTorch 1 has no DCP")
    def test_torch_dist_with_some_masters_and_the_settings_of_bridge(self):
        import torch.distributed.checkpoint as dcp

        master, norm = torch.randn(3, 4), torch.randn(4).bfloat16()
        state = {
            "output_layer.weight": master.bfloat16(),
            "decoder.final_layernorm.weight": norm,
            "chained_0.chained_1.optimizer.state.fp32_param.output_layer.weight": master,
            "chained_1.optimizer.distributed.bucket_idx_0.param": norm.float(),
        }
        dcp.save(state, checkpoint_id="run")
        Path("run/metadata.json").write_text(json.dumps({"sharded_backend": "torch_dist"}))
        Path("run/run_config.yaml").write_text("model:\n  layernorm_zero_centered_gamma: true\n")
        self.assert_exports("run", {"output_layer.weight": master, "decoder.final_layernorm.weight": norm})
        for words in ("widened", "minus one"):
            self.assertRegex(self.warnings_of("run"), f"{words}.*: decoder.final_layernorm.weight")

    def test_a_ranks_file_away_from_its_folder(self):
        self.write(self.ranks_with("decoder.final_layernorm.weight", torch.ones(2, 4)), padded_vocab_size=6)
        os.rename("run/mp_rank_00/model_optim_rng.pt", "moved.pt")
        self.assert_refused("moved.pt", "tensor-parallel")


class DeepSpeed(Refusing):
    def write(self, module, shapes, master, **optimizer):
        save("tag/mp_rank_00_model_states.pt", {"module": module, "param_shapes": [shapes], "dp_world_size": 1})
        state = {"zero_stage": 2, "partition_count": 1, "single_partition_of_fp32_groups": [master], **optimizer}
        save("tag/zero_pp_rank_0_mp_rank_00_optim_states.pt", {"optimizer_state_dict": state})

    def test_an_unknown_entry_of_the_optimizer(self):
        master = torch.randn(4)
        self.write({"fc.weight": master.bfloat16()}, {"fc.weight": (4,)}, master)
        self.assert_exports("tag", {"fc.weight": master})
        self.write({"fc.weight": master.bfloat16()}, {"fc.weight": (4,)}, master, group_order=[1, 0])
        self.assert_refused("tag", "group_order")
        self.assert_exports("tag", {"fc.weight": master.bfloat16()}, "--no-masters")

    def test_stages_that_disagree_on_a_tied_layer(self):
        for stage in range(2):
            states = {"module": None, "param_shapes": [{"tied_modules.embed.weight": (4,)}], "mp_world_size": 2}
            save(f"tag/mp_rank_0{stage}_model_states.pt", states)
            state = {"zero_stage": 1, "partition_count": 1, "single_partition_of_fp32_groups": [torch.randn(4)]}
            save(f"tag/zero_pp_rank_0_mp_rank_0{stage}_optim_states.pt", {"optimizer_state_dict": state})
        self.assert_refused("tag", "tied_modules.embed.weight", "different master weights")

    def test_a_parameter_that_a_hook_renamed(self):
        master = torch.randn(4)
        self.write({"fc.weight": master.bfloat16()}, {"fc.inner.weight": (4,)}, master)
        self.assert_refused("tag", "'fc.inner.weight'", "'fc.weight'")


class MetaFiles(Case):
    def save(self, ranks, embedding_dim, **more):
        """Cuts a model as fairscale's layers do, and returns it whole."""
        cuts = {"tok_embeddings": ((16, 8), embedding_dim), "output": ((16, 8), 0)}
        cuts |= {f"layers.0.attention.{name}": ((8, 8), int(name == "wo")) for name in ("wq", "wk", "wv", "wo")}
        cuts |= {f"layers.0.feed_forward.{name}": ((8, 8), int(name == "w2")) for name in ("w1", "w2", "w3")}
        whole = {f"{name}.weight": torch.randn(shape) for name, (shape, _) in cuts.items()}
        shared = {"norm.weight": torch.randn(8)} | more
        Path("llama").mkdir(exist_ok=True)
        for rank in range(ranks):
            own = {key: tensor.chunk(ranks, cuts[key[:-7]][1])[rank].clone() for key, tensor in whole.items()}
            torch.save(own | shared, f"llama/consolidated.{rank:02}.pth")
        return whole | shared

    def test_both_cuts_of_the_embedding(self):
        for dim in (0, 1):
            wanted = self.save(4, dim)
            for source in ("llama", "llama/consolidated.02.pth"):
                self.assert_exports(source, wanted)

    def test_what_cannot_be_joined_is_refused(self):
        def refuses(words):
            self.assertIn(words, self.cli("export", "llama", "-o", "out.pt", expect=2).stderr)

        self.save(4, 0, **{"vision.weight": torch.randn(2, 2)})
        refuses("does not tell how it is split")
        self.save(4, 0, **{"layers.0.attention.wk.weight": torch.randn(2, 8)})
        refuses("two hold the same values")
        self.save(4, 0)
        Path("llama/consolidated.03.pth").rename("kept")
        refuses("one slice")
        self.save(4, 0)
        Path("kept").replace("llama/consolidated.03.pth")
        refuses("different saves")


if __name__ == "__main__":
    unittest.main()
