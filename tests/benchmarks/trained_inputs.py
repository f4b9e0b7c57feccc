"""Writes the inputs that real frameworks must write, into the current folder: `trained_inputs.py NAME`."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from safetensors.torch import save_file
from torch import nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "fixtures/generators"))
RANKS = 4


class Model(nn.Module):
    """By default 403 M parameters, in the proportions of a Llama."""

    def __init__(self, width=1536, hidden=4096, depth=11, vocabulary=29_856):
        super().__init__()
        shapes = {"q": (width, width), "k": (width, width), "v": (width, width), "o": (width, width)}
        shapes |= {"gate": (width, hidden), "up": (width, hidden), "down": (hidden, width)}
        self.embed = nn.Embedding(vocabulary, width)
        self.layers = nn.ModuleList(
            nn.ModuleDict(
                {name: nn.Linear(*shape, bias=False) for name, shape in shapes.items()}
                | {"norm1": nn.RMSNorm(width), "norm2": nn.RMSNorm(width)}
            )
            for _ in range(depth)
        )
        self.head = nn.Linear(width, vocabulary, bias=False)

    def forward(self, tokens):
        x = self.embed(tokens)
        for layer in self.layers:
            y = layer.norm1(x)
            x = x + layer.o(layer.q(y) * layer.k(y) * layer.v(y))
            y = layer.norm2(x)
            x = x + layer.down(layer.gate(y) * layer.up(y))
        return self.head(x).float().square().mean()


def on_ranks(work, count=RANKS):
    def run(rank):
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count))
        dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=count)
        torch.manual_seed(0)
        work()
        dist.barrier()

    store = Path(f"store-{os.getpid()}").resolve()
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="0", GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    context = torch.multiprocessing.get_context("fork")
    ranks = [context.Process(target=run, args=(rank,)) for rank in range(count)]
    for action in ("start", "join"):
        for rank in ranks:
            getattr(rank, action)()
    store.unlink(missing_ok=True)
    assert not any(rank.exitcode for rank in ranks)


def zero(name, stage, **sizes):
    from deepspeed_cpu import deepspeed

    def train():
        model = Model(**sizes).bfloat16()
        buckets = {"reduce_bucket_size": 10**7, "allgather_bucket_size": 10**7, "sub_group_size": 10**8}
        config = {"train_micro_batch_size_per_gpu": 1, "bf16": {"enabled": True}}
        config["zero_optimization"] = {"stage": stage, **buckets}
        optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
        engine = deepspeed.initialize(model=model, optimizer=optimizer, config=config)[0]
        engine.backward(engine(torch.tensor([[1, 2]])))
        engine.step()
        engine.save_checkpoint(name)

    on_ranks(train)


def dcp(name, dim):
    import torch.distributed.checkpoint as checkpoint
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

    def save():
        mesh = init_device_mesh("cpu", (RANKS,))
        state = {
            key: distribute_tensor(value, mesh, [Shard(min(dim, value.dim() - 1))], src_data_rank=None)
            for key, value in Model().state_dict().items()
        }
        checkpoint.save(state, checkpoint_id=name)

    on_ranks(save)


def many_ranks(name, count=1024):
    """1,024 ranks need a cluster, so the files of a real run on 4 are cut again, as stage 3 cuts them."""
    zero(name, 3, width=64, hidden=128, depth=32, vocabulary=999)
    from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint

    weights = get_fp32_state_dict_from_zero_checkpoint(name)
    save_file({key: value.clone() for key, value in weights.items()}, "ranks-expected.safetensors")
    tag = Path(name, "global_step1")
    optimizer_name, model_name = (
        "bf16_zero_pp_rank_{}_mp_rank_00_optim_states.pt",
        "zero_pp_rank_{}_mp_rank_00_model_states.pt",
    )
    states, model = (torch.load(tag / each.format(0), weights_only=False) for each in (optimizer_name, model_name))
    shares = [weights[key].flatten() for group in model["param_shapes"] for key in group]
    flat = torch.cat([nn.functional.pad(each, (0, -len(each) % count)).view(count, -1) for each in shares], 1)
    optimizer = states["optimizer_state_dict"]
    optimizer["partition_count"] = model["dp_world_size"] = count
    for rank in range(count):
        optimizer["fp32_flat_groups"] = [flat[rank].clone()]
        optimizer["optimizer_state_dict"]["state"][0].update(exp_avg=flat[rank] * 0, exp_avg_sq=flat[rank] * 0)
        torch.save(states, tag / optimizer_name.format(rank))
        torch.save(model, tag / model_name.format(rank))


def plain(name):
    torch.manual_seed(0)
    state = Model().bfloat16().state_dict()
    if name.startswith("tuned"):
        state = {key: value + torch.randn_like(value) / 100 for key, value in state.items()}
    save_file(state, name) if name.endswith(".safetensors") else torch.save(state, name)


def hollow(name):
    """Real headers over holes."""
    with torch._subclasses.FakeTensorMode():
        if name == "7b.pt":
            state = {key: value.bfloat16() for key, value in Model(4096, 11008, 32, 32000).state_dict().items()}
        else:
            state = {"weight": torch.empty(40_000, 50_000).t()}
    with torch.serialization.skip_data(materialize_fake_tensors=True):
        torch.save(state, name)


MAKERS = {
    "zero2": lambda name: zero(name, 2),
    "zero3": lambda name: zero(name, 3),
    "dcp": lambda name: dcp(name, 0),
    "dcp-columns": lambda name: dcp(name, 1),
    "zero3-64": lambda name: many_ranks(name, 64),
    "zero3-1024": many_ranks,
    **dict.fromkeys(["bf16.safetensors", "bf16.pt", "tuned.safetensors"], plain),
    **dict.fromkeys(["7b.pt", "transposed.pt"], hollow),
}

if __name__ == "__main__":
    MAKERS[sys.argv[1]](sys.argv[1])
