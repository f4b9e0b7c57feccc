"""Slices whose split is not recorded are joined by a model's shapes, and a DCP export goes back into PyTorch."""

import argparse
import json
import os
import unittest
from pathlib import Path

import torch
from harness import TORCH_2, Case

# With grouped-query attention, so that q, k and v have the ratio 2:1:1.
PARTS = {"attn.qkv_proj.weight": [8, 4, 4], "attn.qkv_proj.bias": [8, 4, 4], "mlp.gate_up_proj": [6, 6]}


def slices_of(whole, rank, part_by_part):
    def cut(key, tensor):
        if sizes := PARTS.get(key.split(".", 2)[-1]):
            return torch.cat([part.chunk(2)[rank] for part in (tensor.split(sizes) if part_by_part else [tensor])])
        return tensor if "norm" in key else tensor.chunk(2, int("down" in key))[rank]

    return {key: cut(key, tensor).clone() for key, tensor in whole.items()}


class Slices(Case):
    def setUp(self):
        super().setUp()
        shapes = {"norm.weight": [8], "attn.qkv_proj.weight": [16, 8], "attn.qkv_proj.bias": [16]}
        shapes |= {"mlp.gate_up_proj": [12, 8], "mlp.down_proj.weight": [8, 6]}
        self.whole = {"embed.weight": torch.randn(11, 8)}
        self.whole |= {f"layers.{i}.{key}": torch.randn(shape) for i in range(2) for key, shape in shapes.items()}
        torch.save({key: torch.zeros_like(tensor) for key, tensor in self.whole.items()}, "model.pt")

    def save(self, pattern, part_by_part=True):
        for rank in range(2):
            Path(pattern.format(rank)).parent.mkdir(exist_ok=True)
            torch.save(slices_of(self.whole, rank, part_by_part), pattern.format(rank))
        return pattern.format(1)

    def test_the_best_guess_is_a_doubt_until_it_is_answered(self):
        for pattern in ("a/model_part-{}.pt", "b/model_rank_{}.pt", "tp_rank_0{}/weights.pt"):
            source = self.save(pattern)
            self.assertIn(
                "join-slices", self.cli("export", source, "--model", "model.pt", "-o", "x.pt", expect=2).stderr
            )
            self.cli("suggest", source, "model.pt", "-o", "rules.json", "--force")
            options = ("--model", "model.pt", "--rules", "rules.json")
            self.assert_exports(source, self.whole, *options)
            self.assertIn("guess", self.cli("export", source, *options, "--strict", "-o", "x.pt", expect=2).stderr)
        self.cli("export", source, *options, "-o", pattern.format(0), "--force", expect=2)

    def test_the_other_answer(self):
        source = self.save("a/model_part-{}.pt", part_by_part=False)
        answers = [
            f"--answer={each['id']}={len(each['fixes'])}"
            for each in self.report("suggest", source, "model.pt")["suggestions"]
        ]
        self.cli("suggest", source, "model.pt", "-o", "rules.json", *answers)
        self.assert_exports(source, self.whole, "--model", "model.pt", "--rules", "rules.json", "--strict")

    def save_block(self, block):
        """Each key has its shape, the dimension of the split, and the number of parts that it fuses."""
        splits = {f"layers.{i}.{key}": each for i in range(2) for key, each in block.items()}
        whole = {key: torch.randn(shape) for key, (shape, _, _) in splits.items()}
        torch.save({key: torch.zeros_like(tensor) for key, tensor in whole.items()}, "model.pt")
        for rank in range(2):
            own = {
                key: torch.cat([part.chunk(2, dim)[rank] for part in whole[key].chunk(parts, dim)], dim)
                for key, (_, dim, parts) in splits.items()
            }
            torch.save(own, f"model_part-{rank}.pt")
        return whole

    def general_join(self, expect):
        return self.report("diff", "model_part-0.pt", "model.pt", "--rule", '{"rule": "join-slices"}', expect=expect)

    def test_a_fused_tensor_of_any_name_shows_by_its_shape(self):
        for weight, bias in (("enter.weight", "enter.bias"), ("enter_weight", "enter_bias")):
            block = {f"mix.{weight}": ([24, 8], 0, 2), f"mix.{bias}": ([24], 0, 2), "mix.leave.weight": ([8, 12], 1, 1)}
            whole = self.save_block(block)
            unreadable = [each["key"] for each in self.general_join(1)["keys"] if each["status"] == "unreadable"]
            self.assertEqual(unreadable, [key for key in whole if "enter" in key])
            self.cli("suggest", "model_part-0.pt", "model.pt", "-o", "rules.json", "--force")
            self.assert_exports("model_part-0.pt", whole, "--model", "model.pt", "--rules", "rules.json")

    def test_a_query_that_is_wider_than_the_values_is_not_fused(self):
        self.save_block({"attn.q_proj.weight": ([12, 8], 0, 1), "attn.o_proj.weight": ([8, 8], 1, 1)})
        self.assertEqual(self.general_join(0)["verdict"]["status"], "clear")

    def test_what_may_be_fused_is_a_doubt(self):
        for block in (
            {"moe.enter": ([2, 12, 8], 1, 2)},
            {"ff.0.enter.weight": ([24, 8], 0, 2), "ff.2.weight": ([8, 12], 1, 1)},
            {"enter.weight": ([24, 8], 0, 3), "out.weight": ([8, 8], 1, 1), "down.weight": ([8, 24], 1, 1)},
        ):
            self.save_block(block)
            (doubt,) = self.general_join(0)["verdict"]["doubts"]
            self.assertRegex(doubt["why"], "enter.* end to end")

    def test_what_does_not_fit_stays_unreadable(self):
        source = self.save("a/model_part-{}.pt")

        def problem(**rule):
            rule = json.dumps({"rule": "join-slices", **rule})
            self.cli("export", source, "--model", "model.pt", "--rule", rule, "-o", "x.pt", expect=2)
            return self.report("diff", source, "model.pt", "--rule", rule, expect=1)["rules"][0].get("problem", "")

        self.assertIn("fuses several parts", problem(keys="qkv_proj"))
        self.assertEqual(problem(), "")  # it leaves the fused ones unreadable
        torch.save(slices_of(self.whole, 0, True) | {"layers.1.norm.weight": torch.ones(8)}, "a/model_part-2.pt")
        self.assertIn("do not add up", problem())


class BeforeCore(Case):
    """The names and the splits are those of Megatron-LM's own transformer.py, from before Megatron Core."""

    DIMS = {
        "self_attention.query_key_value": 0,
        "self_attention.dense": 1,
        "mlp.dense_h_to_4h": 0,
        "mlp.dense_4h_to_h": 1,
    }

    def save(self, gated, version=3.0, **settings):
        shapes = dict(zip(self.DIMS, ([24, 8], [8, 8], [12 * (1 + gated), 8], [8, 12]), strict=True))
        whole = {"language_model.embedding.word_embeddings.weight": torch.randn(10, 8)}
        for layer in range(2):
            scope = f"language_model.encoder.layers.{layer}."
            whole[scope + "input_layernorm.weight"] = torch.randn(8)
            for name, shape in shapes.items():
                whole |= {f"{scope}{name}.weight": torch.randn(shape), f"{scope}{name}.bias": torch.randn(shape[0])}
        args = argparse.Namespace(
            tensor_model_parallel_size=2, pipeline_model_parallel_size=2, num_layers=2, **settings
        )
        for rank, stage in ((0, 0), (0, 1), (1, 0), (1, 1)):
            encoder = {}
            for key, tensor in whole.items():
                if name := key.partition(f".layers.{stage}.")[2]:
                    dim = self.DIMS.get(name.rpartition(".")[0], 2)
                    parts = tensor.chunk(2) if gated and "h_to_4h" in name else [tensor]
                    encoder[f"layers.0.{name}"] = (
                        torch.cat([part.chunk(2, dim)[rank] for part in parts]) if dim < tensor.ndim else tensor
                    )
            words = {"weight": whole["language_model.embedding.word_embeddings.weight"].chunk(2)[rank]}
            model = {"language_model": {"encoder": encoder}}
            (model["language_model"] if stage == 0 else model).update(
                {"embedding": {"word_embeddings": words}} if stage == 0 else {"word_embeddings_for_head": words}
            )
            os.makedirs(folder := f"release/mp_rank_0{rank}_00{stage}", exist_ok=True)
            torch.save(
                {"args": args, "checkpoint_version": version, "iteration": 1, "model": model},
                f"{folder}/model_optim_rng.pt",
            )
        return whole

    def test_plain_and_gated(self):
        self.assert_exports("release", self.save(gated=False))
        self.assert_exports("release", self.save(gated=True, swiglu=True))

    def test_orders_that_are_not_known(self):
        for options, words in (({"gated": True}, "swiglu"), ({"gated": False, "version": 0}, "checkpoint_version")):
            self.save(**options)
            self.assertIn(words, self.cli("export", "release", "-o", "x.pt", expect=2).stderr)


class InterleavedExperts(Case):
    def save(self, version):
        gate, up = torch.randn(8, 4), torch.randn(8, 4)
        down = torch.randn(4, 8)
        args = argparse.Namespace(
            tensor_model_parallel_size=2, swiglu=True, moe_mlp_glu_interleave_size=2, moe_grouped_gemm=True
        )
        scope = "decoder.layers.0.mlp.experts."
        for rank in range(2):
            blocks = zip(gate.chunk(2)[rank].split(2), up.chunk(2)[rank].split(2), strict=True)
            model = {
                scope + "linear_fc1.weight0": torch.cat([each for pair in blocks for each in pair]),
                scope + "linear_fc2.weight0": down.chunk(2, 1)[rank],
            }
            os.makedirs(folder := f"release/mp_rank_0{rank}", exist_ok=True)
            torch.save({"args": args, "checkpoint_version": version, "model": model}, f"{folder}/model_optim_rng.pt")
        return {scope + "linear_fc1.weight0": torch.cat([gate, up]), scope + "linear_fc2.weight0": down}

    def test_only_the_version_that_tells(self):
        self.assert_exports("release", self.save(3.0), "--strict")
        self.save(3.1)
        self.assertIn("interleave", self.cli("export", "release", "-o", "x.pt", expect=2).stderr)


@unittest.skipUnless(TORCH_2, "PyTorch 1 has no such format")
class DcpOutput(Case):
    def test_pytorch_reads_it_and_so_does_ckptscope(self):
        from torch.distributed.checkpoint.format_utils import dcp_to_torch_save

        table = torch.randn(5000, 4000)  # more than one chunk
        state = {"embed.weight": table, "head.weight": table, "steps": torch.tensor(3), "none": torch.ones(0, 2)}
        state |= {"low.weight": torch.randn(3, 2).bfloat16().T, "codes": torch.randn(4).to(torch.float8_e4m3fn)}
        torch.save(state, "m.pt")
        for _ in range(2):
            line = self.report(
                "export",
                "m.pt",
                "-o",
                "out",
                "--format",
                "dcp",
                "--dtype",
                "keep",
                "--force",
                "--no-sync",
                "--max-shard-size",
                "70MB",
            )["python"]
        self.assertEqual(sorted(path.name for path in Path("out").glob("*.distcp")), ["__0_0.distcp", "__1_0.distcp"])
        dcp_to_torch_save("out", "theirs.pt")
        self.assert_same(torch.load("theirs.pt"), state)
        self.assert_same(self.export("out", "--dtype", "keep"), state)
        self.cli("check", "out")
        empty = {key: torch.zeros_like(tensor) for key, tensor in state.items()}
        exec(line, {"model": argparse.Namespace(state_dict=lambda: empty)})
        self.assert_same(empty, state)

        with open("out/__1_0.distcp", "r+b") as file:
            file.seek(99_999)
            file.write(b"trained on")
        self.assertIn(
            "changed since", self.cli("export", "m.pt", "-o", "out", "--format", "dcp", "--force", expect=2).stderr
        )

    def test_in_a_run_it_is_not_taken_for_a_step(self):
        import torch.distributed.checkpoint as dcp

        dcp.save(state := {"w": torch.ones(2)}, checkpoint_id="run/step-1")
        self.cli(
            "export", "run", "-o", "run/step-2", "--format", "dcp", "--rule", '{"rule": "map", "from": "w", "to": "v"}'
        )
        self.assert_exports("run", state)


if __name__ == "__main__":
    unittest.main()
