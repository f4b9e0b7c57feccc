"""`load_into` on live models, of which FSDP2's are on real ranks."""

import os
import unittest
import warnings

import torch
from package_case import TORCH_2, PackageCase, ckptscope, network, optional, snapshot
from torch import nn


class IntoModel(PackageCase):
    def test_into_the_models_own_memory(self):
        model = network().bfloat16()
        model.head.weight.data = model.head.weight.data.T.contiguous().T
        model.ctc.double()
        places = [each.data_ptr() for each in model.parameters()]
        wanted = {key: self.saved[key].to(tensor.dtype) for key, tensor in model.state_dict().items()}
        self.assertEqual(ckptscope.load_into(model, "last.ckpt").loaded, list(self.saved))
        self.assert_same(model.state_dict(), wanted)
        self.assertEqual([each.data_ptr() for each in model.parameters()], places)

    def test_a_scope_map_with_excludes_and_another_head(self):
        model = network("speech", classes=9)
        before = snapshot(model)
        options = {"scope_map": "encoder.,speech.", "excludes": {"ctc"}}
        self.assertIn('mismatched="skip"', self.refusal(ckptscope.load_into, model, "last.ckpt", **options))
        self.assert_same(model.state_dict(), before)
        report = ckptscope.load_into(model, "last.ckpt", mismatched="skip", **options)
        self.assertEqual(
            (report.mismatched, report.excluded), (["head.weight", "head.bias"], ["ctc.weight", "ctc.bias"])
        )
        loaded = {
            key: self.saved[key.replace("speech", "encoder")] for key in before if key.startswith(("speech", "embed"))
        }
        self.assert_same(model.state_dict(), before | loaded)

    def test_it_is_strict_unless_told_otherwise(self):
        model = network("speech")
        before = snapshot(model)
        self.assertIn("would get no values", self.refusal(ckptscope.load_into, model, "last.ckpt"))
        self.assertIn("would not be used", self.refusal(ckptscope.load_into, model, "last.ckpt", missing="skip"))
        self.assertIn("another shape", self.refusal(ckptscope.load_into, network(classes=2), "last.ckpt", strict=False))
        guess = {"rule": "map", "from": "encoder", "to": "speech", "note": "UNCERTAIN: a guess"}
        self.assertIn("guessed_rule", self.refusal(ckptscope.load_into, model, "last.ckpt", rules=guess))
        self.assert_same(model.state_dict(), before)
        report = ckptscope.load_into(model, "last.ckpt", strict=False)
        self.assertEqual([len(report.missing), len(report.unexpected)], [9, 9])
        self.assertEqual(len(ckptscope.load_into(model, "last.ckpt", rules=guess, accept="guessed_rule").loaded), 14)

    def test_ties(self):
        saved = snapshot(network(tied=True))
        torch.save(saved, "twice.pt")
        torch.save({key: tensor for key, tensor in saved.items() if key != "head.weight"}, "once.pt")
        for name in ("twice.pt", "once.pt"):
            for device in ("cpu", "meta"):
                model = network(tied=True).to(device)
                model.head.weight = model.embed.weight
                ckptscope.load_into(model, name)
                self.assertIs(model.head.weight, model.embed.weight)
                self.assertTrue(model.head.weight.requires_grad)
                self.assert_same(model.state_dict(), saved)
        torch.save(saved | {"head.weight": saved["head.weight"] + 1}, "apart.pt")
        self.assertIn("different values", self.refusal(ckptscope.load_into, model, "apart.pt", strict=False))

    def test_what_stays_on_the_meta_device_is_named(self):
        with self.assertWarnsRegex(ckptscope.CheckpointWarning, "meta device.*ctc.weight"):
            ckptscope.load_into(network().to("meta"), "last.ckpt", excludes="ctc")

    def test_a_large_tensor_in_another_memory_format(self):
        torch.save(wanted := nn.Conv2d(1500, 1400, 3).state_dict(), "m.pt")
        model = nn.Conv2d(1500, 1400, 3).to(memory_format=torch.channels_last)
        ckptscope.load_into(model, "m.pt")
        self.assert_same(model.state_dict(), wanted)

    def test_a_state_dict_of_copies_is_refused(self):
        model = network()
        model._register_state_dict_hook(lambda _, state, *rest: {key: each.clone() for key, each in state.items()})
        self.assertIn("load_state_dict", self.refusal(ckptscope.load_into, model, "last.ckpt"))

    def test_memory_that_cannot_hold_the_values(self):
        def holder(**tensors):
            model = nn.Module()
            for name, tensor in tensors.items():
                model.register_buffer(name, tensor)
            return model

        torch.save({"a": torch.full((2, 2), 200), "b": torch.ones(2, 2).long()}, "m.pt")
        whole = torch.zeros(2, 4).long()
        for words, a, b in (
            ("expanded", whole[:, 2:], torch.zeros(2).long().expand(2, 2)),
            ("do not fit", torch.zeros(2, 2, dtype=torch.int8), whole[:, 2:]),
            ("shares memory", whole[:, :2], whole[:, 1:3]),
        ):
            self.assertIn(words, self.refusal(ckptscope.load_into, holder(a=a, b=b), "m.pt"))
        ckptscope.load_into(holder(a=whole[:, :2], b=whole[:, 2:]), "m.pt")
        self.assertEqual(whole.tolist(), [[200, 200, 1, 1]] * 2)

    @unittest.skipUnless(optional("accelerate"), "needs accelerate")
    def test_an_offloaded_model_is_refused(self):
        model = optional("accelerate").cpu_offload(network(), execution_device="cpu")
        self.assertIn("offloaded", self.refusal(ckptscope.load_into, model, "last.ckpt"))

    def test_autograd_hears_of_the_change(self):
        model = network()
        loss = model(torch.tensor([1, 2])).sum()
        ckptscope.load_into(model, "last.ckpt")
        self.assertRaisesRegex(RuntimeError, "inplace", loss.backward)

    @unittest.skipUnless(optional("peft"), "needs PEFT")
    def test_an_adapter_is_merged(self):
        import peft

        config = peft.LoraConfig(r=2, target_modules=["ctc"], init_lora_weights=False)
        tuned = peft.get_peft_model(self.trained, config)
        tuned.save_pretrained("adapter")
        ckptscope.load_into(model := network(), "last.ckpt", merge_lora="adapter")
        self.assert_close(model.state_dict(), tuned.merge_and_unload().state_dict())


def wide_network():
    return nn.Sequential(network(tied=True), nn.Linear(1100, 1001), nn.Linear(8, 1))


def bytes_read():
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])


def load_on_a_rank(rank, ranks):
    import torch.distributed as dist
    import torch.distributed.checkpoint as dcp
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/meet-{ranks}", rank=rank, world_size=ranks)
    wanted = torch.load("wide.pt")

    def require_loaded(model):
        for key, tensor in model.state_dict().items():
            assert torch.equal(tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor, wanted[key]), key

    flat = init_device_mesh("cpu", (ranks,))
    model = fully_shard(wide_network(), mesh=flat)
    ckptscope.load_into(fully_shard(wide_network(), mesh=flat), "wide.pt")  # imports read too
    before = bytes_read()
    ckptscope.load_into(model, "wide.pt")
    assert bytes_read() - before < 1.3 * os.path.getsize("wide.pt") / ranks
    require_loaded(model)

    with torch.device("meta"):
        model = wide_network()
    fully_shard(model[0], mesh=flat)
    ckptscope.load_into(fully_shard(model, mesh=flat), "wide.pt")
    require_loaded(model)
    (plain := wide_network()).load_state_dict(wanted)
    tokens = torch.tensor([1, 4])
    model[2].forward = model[1].forward = lambda values: values
    assert torch.equal(model(tokens), plain[0](tokens))

    model = fully_shard(wide_network(), mesh=flat)
    dcp.load(model.state_dict(), checkpoint_id="exported")
    require_loaded(model)

    if ranks == 4:
        mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
        plan = {"0.encoder.0": ColwiseParallel(), "0.encoder.3": RowwiseParallel(), "1": RowwiseParallel()}
        for model in (
            fully_shard(parallelize_module(wide_network(), mesh["tp"], plan), mesh=mesh["dp"]),
            fully_shard(wide_network(), mesh=mesh),
        ):
            ckptscope.load_into(model, "exported")
            require_loaded(model)
    dist.destroy_process_group()


@unittest.skipUnless(TORCH_2, "PyTorch 1 has no FSDP2")
class OnRanks(PackageCase):
    def test_fsdp2_at_two_world_sizes(self):
        torch.save(wide_network().state_dict(), "wide.pt")
        ckptscope.export("wide.pt", "exported", format="dcp", max_shard_size="1MB")
        for ranks in (3, 4):
            torch.multiprocessing.start_processes(load_on_a_rank, (ranks,), nprocs=ranks, start_method="spawn")


if __name__ == "__main__":
    unittest.main()
