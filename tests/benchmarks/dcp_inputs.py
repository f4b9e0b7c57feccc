"""`dcp_inputs.py dcp-index-RANKS` writes the index of a Llama of 72 B and Adam's moments, with hollow data files.

PyTorch's own planner and writer make the index. Each rank's plan and results pass through pickle, as they do when
they are gathered, so no two ranks share a string or a size.
"""

import gc
import math
import pickle
import sys
from pathlib import Path

import torch
from torch.distributed.checkpoint import FileSystemWriter
from torch.distributed.checkpoint.default_planner import create_default_global_save_plan
from torch.distributed.checkpoint.filesystem import _StorageInfo
from torch.distributed.checkpoint.metadata import ChunkStorageMetadata, MetadataIndex, TensorProperties
from torch.distributed.checkpoint.planner import SavePlan, TensorWriteData, WriteItem, WriteItemType
from torch.distributed.checkpoint.storage import WriteResult

ARCHIVE_BYTES = 1577
LAYER = {
    "self_attn.q_proj": (8192, 8192),
    "self_attn.k_proj": (2048, 8192),
    "self_attn.v_proj": (2048, 8192),
    "self_attn.o_proj": (8192, 8192),
    "mlp.gate_proj": (28672, 8192),
    "mlp.up_proj": (28672, 8192),
    "mlp.down_proj": (8192, 28672),
    "input_layernorm": (8192,),
    "post_attention_layernorm": (8192,),
}
WEIGHTS = {
    "model.embed_tokens.weight": (131072, 8192),
    **{f"model.layers.{layer}.{name}.weight": shape for layer in range(80) for name, shape in LAYER.items()},
    "model.norm.weight": (8192,),
    "lm_head.weight": (131072, 8192),
}
SHAPES = {("model", key): shape for key, shape in WEIGHTS.items()} | {
    ("optimizer", "state", key, moment): shape for key, shape in WEIGHTS.items() for moment in ("exp_avg", "exp_avg_sq")
}


def gathered(value):
    return pickle.loads(pickle.dumps(value))


def plan_of(rank, ranks):
    items = []
    for path, shape in SHAPES.items():
        rows = shape[0] // ranks
        start = torch.Size([rank * rows, *[0] * len(shape[1:])])
        chunk = ChunkStorageMetadata(start, torch.Size([rows, *shape[1:]]))
        data = TensorWriteData(chunk, TensorProperties(torch.float32), torch.Size(shape))
        items.append(WriteItem(MetadataIndex(".".join(path), start), WriteItemType.SHARD, tensor_data=data))
    return SavePlan(items)


def write_hollow(plan, path):
    results, end, name = [], 0, path.name
    for item in plan.items:
        length = 4 * math.prod(item.tensor_data.chunk.sizes) + ARCHIVE_BYTES
        results.append(WriteResult(item.index, length, _StorageInfo(name, end, length)))
        end += length
    with open(path, "wb") as file:
        file.truncate(end)
    return results


def write(folder, ranks):
    folder.mkdir(exist_ok=True)
    plans, metadata = create_default_global_save_plan([gathered(plan_of(rank, ranks)) for rank in range(ranks)])
    metadata.planner_data = {".".join(path): path for path in SHAPES}
    results = [gathered(write_hollow(plans.pop(0), folder / f"__{rank}_0.distcp")) for rank in range(ranks)]
    FileSystemWriter(folder).finish(metadata, results)


if __name__ == "__main__":
    gc.disable()  # it would walk the millions of objects again and again
    write(Path(sys.argv[1]), int(sys.argv[1].rpartition("-")[2]))
