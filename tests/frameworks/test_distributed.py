"""Real ranks on gloo write; ckptscope merges; the truth is the live model."""

import os
import shutil
import subprocess
import tempfile
import unittest
import warnings
from collections import OrderedDict
from pathlib import Path

import torch
import torch.distributed as dist
from harness import TORCH_2, Case
from torch import nn


def build():
    torch.manual_seed(1)
    layers = {"embed": nn.Embedding(23, 8), "up": nn.Linear(8, 12), "down": nn.Linear(12, 8), "tiny": nn.Linear(8, 1)}
    model = nn.Sequential(OrderedDict(**layers, norm=nn.BatchNorm1d(5), wide=nn.Linear(1100, 1001, bias=False)))
    model.register_buffer("mask", torch.rand(3) > 0.5)
    return model


def nested():
    model = nn.Sequential(OrderedDict(words=nn.Embedding(7, 8), body=build(), head=nn.Linear(8, 7)))
    torch.nn.init.normal_(model.words.weight)
    model.head.weight = model.words.weight
    return model


def write_everything(rank, folder):
    import torch.distributed.checkpoint as dcp
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import FullyShardedDataParallel, StateDictType, fully_shard
    from torch.distributed.tensor import DTensor, Replicate, Shard
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    warnings.simplefilter("ignore")
    os.chdir(folder)
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=4)

    def save(name, state):
        os.makedirs(name, exist_ok=True)
        torch.save(state, f"{name}/model_world_size_4_rank_{rank}.pt")

    model = fully_shard(build(), mesh=init_device_mesh("cpu", (4,)))
    model.norm.running_mean += rank  # buffers drift apart, and rank 0's count
    save("fsdp2", model.state_dict())
    model.norm.running_mean -= rank
    dcp.save({"model": model.state_dict(), "args": {"lr": 0.25}}, checkpoint_id="dcp")
    dcp.save(model.state_dict(), checkpoint_id="dcp-per-rank", use_collectives=False)
    dcp.save(model.state_dict(), storage_writer=dcp.HuggingFaceStorageWriter("slices", save_distributed=True))

    save("hybrid", fully_shard(build(), mesh=init_device_mesh("cpu", (2, 2), mesh_dim_names=("a", "b"))).state_dict())

    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    plan = {"up": ColwiseParallel(), "down": RowwiseParallel(), "wide": RowwiseParallel()}
    model = fully_shard(parallelize_module(build(), mesh["tp"], plan), mesh=mesh["dp"])
    save("tensor-parallel", model.state_dict())
    if rank == 0:
        exec(subprocess.check_output([os.environ["CKPTSCOPE"], "spec", "--snippet"]), {"model": model})
    dcp.save(model.state_dict(), checkpoint_id="dcp-tiles")

    model = FullyShardedDataParallel(build(), device_id=torch.device("cpu"))
    for name, kind in (("sharded", StateDictType.SHARDED_STATE_DICT), ("local", StateDictType.LOCAL_STATE_DICT)):
        with FullyShardedDataParallel.state_dict_type(model, kind):
            save(f"fsdp1-{name}", model.state_dict())
    model = nested()
    model.body = FullyShardedDataParallel(model.body, device_id=torch.device("cpu"))
    model = FullyShardedDataParallel(model, device_id=torch.device("cpu"))
    with FullyShardedDataParallel.state_dict_type(model, StateDictType.LOCAL_STATE_DICT):
        save("fsdp1-nested", model.state_dict())
        dcp.save(model.state_dict(), checkpoint_id="fsdp1-dcp")
    save("plain-slices", {"weight": build().up.weight.detach().chunk(4)[rank].clone()})

    for name, gap in (("drifted", 1e-6), ("not-replicated", 1)):
        save(name, {"weight": DTensor.from_local(torch.ones(3) + rank * gap, mesh, [Replicate()] * 2)})
    whole = DTensor.from_local(torch.ones(2), mesh["tp"], [Shard(0)])
    save("plain-experts", {"norm.weight": whole, "experts.weight": torch.full((2, 3), float(rank))})
    save("two-of-each", {"norm.weight": whole})
    dcp.save({"experts.weight": torch.full((2, 3), float(rank))}, checkpoint_id="dcp-experts", use_collectives=False)
    dist.destroy_process_group()


@unittest.skipUnless(TORCH_2, "PyTorch 1 has no FSDP2")
class Distributed(Case):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.saved = Path(scratch.name)
        torch.multiprocessing.start_processes(write_everything, (scratch.name,), nprocs=4, start_method="fork")
        cls.live = build().state_dict()

    def test_the_snippet_gives_whole_shapes(self):
        torch.save(self.live, "live.pt")
        self.cli("diff", "live.pt", self.saved / "model.json")

    def test_each_layout_gives_the_live_weights(self):
        names = ("fsdp2", "hybrid", "tensor-parallel", "fsdp1-sharded", "dcp", "dcp-per-rank", "dcp-tiles", "slices")
        for name in names:
            with self.subTest(name):
                self.assert_exports(self.saved / name, self.live)

    def test_one_ranks_file_opens_the_whole(self):
        for name in ("fsdp2/model_world_size_4_rank_2.pt", "dcp/__3_0.distcp"):
            self.assert_exports(self.saved / name, self.live)

    def test_a_verl_run(self):
        for step, name in ((9, "fsdp1-local"), (10, "fsdp2")):
            shutil.copytree(self.saved / name, f"run/global_step_{step}/actor")
            torch.save({"position": step}, f"run/global_step_{step}/data.pt")
        optimizer = "run/global_step_10/actor/optim_world_size_4_rank_1.pt"
        torch.save({"state": {0: {"exp_avg": torch.ones(2)}}}, optimizer)
        self.assert_exports(optimizer, self.live)
        Path("run/latest_checkpointed_iteration.txt").write_text("10")
        self.assert_exports("run", self.live)

    def test_a_lost_rank_is_named_and_the_rest_can_be_browsed(self):
        for name, lost in (
            ("fsdp2", "model_world_size_4_rank_3.pt"),
            ("fsdp1-sharded", "model_world_size_4_rank_0.pt"),
        ):
            shutil.copytree(self.saved / name, name)
            os.remove(f"{name}/{lost}") if name == "fsdp2" else os.truncate(f"{name}/{lost}", 100)
            self.assertIn(lost, self.cli("export", name, "-o", "out.pt", expect=2).stderr)
            shapes = {row["key"]: tuple(row["shape"]) for row in self.report("ls", name)["tensors"]}
            self.assertEqual(shapes, {key: tuple(tensor.shape) for key, tensor in self.live.items()})

    def test_one_rank_is_never_the_whole(self):
        shutil.copy(self.saved / "fsdp2/model_world_size_4_rank_0.pt", "renamed.pt")
        for source, words in (
            ("renamed.pt", "renamed.pt"),
            (self.saved / "fsdp1-local", "local state dict"),
            (self.saved / "plain-slices/model_world_size_4_rank_0.pt", "differs between the ranks"),
        ):
            self.assertIn(words, self.cli("export", source, "-o", "out.pt", expect=2).stderr)

    def test_flat_parameters_are_cut_up_by_the_model(self):
        for name, live in {
            "fsdp1-local": self.live,
            "fsdp1-dcp": (tied := nested().state_dict()),
            "fsdp1-nested": tied,
        }.items():
            torch.save(live, "live.pt")
            self.cli("spec", "live.pt", "-o", "model.json", "--force")
            self.cli("suggest", self.saved / name, "model.json", "-o", "rules.json", "--force")
            self.assert_exports(self.saved / name, live, "--model", "model.json", "--rules", "rules.json")
        by_hand = (self.saved / name, "--model", "model.json", "--rule", '{"rule": "unflatten"}', "--strict")
        self.assertIn("flat_order", self.cli("export", *by_hand, "-o", "x.pt", expect=2).stderr)
        self.assert_exports(by_hand[0], live, *by_hand[1:], "--accept", "flat_order")
        Path("decided.json").write_text(
            self.cli("rules", by_hand[0], "model.json", *by_hand[3:5], "--accept", "flat_order").stdout
        )
        decided = ("export", by_hand[0], "--rules", "decided.json", "--strict", "-o", "x.pt", "--force", "--model")
        self.cli(*decided, "model.json")
        torch.save({key: live[key] for key in sorted(live, key=lambda key: "body.down" not in key)}, "reordered.pt")
        self.assertIn("flat_order", self.cli(*decided, "reordered.pt", expect=2).stderr)
        # As a safetensors file gives it, and with no bias to show the sorting.
        as_restored = {key: live[key] for key in sorted(live) if "bias" not in key and key != "head.weight"}
        as_restored["head.weight"] = live["head.weight"]
        for other, words in (
            (dict(sorted(live.items())), "sorted"),
            (as_restored, "sorted"),
            (live | {"more": torch.ones(1)}, "elements"),
        ):
            torch.save(other, "other.pt")
            self.assertIn(words, self.cli("diff", self.saved / name, "other.pt", expect=1).stdout)

    def test_replicas_are_compared(self):
        self.assert_exports(self.saved / "drifted", {"weight": torch.ones(3)})
        self.assert_exports(self.saved / "two-of-each", {"norm.weight": torch.ones(4)})
        for name, words in (
            ("not-replicated", "recorded as replicated"),
            ("plain-experts", "'experts.weight': it differs between the ranks"),
            ("dcp-experts", "different values for the same part"),
        ):
            self.assertIn(words, self.cli("export", self.saved / name, "-o", "out.pt", expect=2).stderr)
            self.cli("check", self.saved / name, expect=1)

    def test_lost_ranks_outside_the_mesh_are_not_taken_for_replicas(self):
        shutil.copytree(self.saved / "two-of-each", "run")
        os.remove("run/model_world_size_4_rank_3.pt")
        self.assertIn("rank_3.pt is absent", self.cli("export", "run", "-o", "out.pt", expect=2).stderr)

    def test_browsing_dcp_needs_only_its_metadata(self):
        os.mkdir("bare")
        shutil.copy(self.saved / "dcp/.metadata", "bare")
        torch.save(self.live, "model.pt")
        self.cli("diff", "bare", "model.pt")
        self.assertIn("lr = 0.25", self.cli("ls", self.saved / "dcp", "--all").stdout)


if __name__ == "__main__":
    unittest.main()
