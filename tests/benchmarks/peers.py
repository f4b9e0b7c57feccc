"""The same work in PyTorch: `peers.py WORK ARGUMENTS`. The last line printed has the seconds after the imports."""

import json
import mmap
import os
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file


def load(path):
    return load_file(path) if path.endswith(".safetensors") else torch.load(path, mmap=True, weights_only=True)


def ls(path):
    return {key: list(value.shape) for key, value in load(path).items()}


def check(path):
    with safe_open(path, "pt") as file:
        tensors = ((key, file.get_tensor(key)) for key in file.keys())
        return {key: [int(each.isnan().sum()), int(each.isinf().sum()), bool(each.any())] for key, each in tensors}


def compare(first, second, dtype):
    found = {}
    with safe_open(first, "pt") as left, safe_open(second, "pt") as right:
        for key in left.keys():
            a, b = (side.get_tensor(key).flatten().to(getattr(torch, dtype)) for side in (left, right))
            difference, norm = a - b, b.norm()
            found[key] = [
                float(each) for each in (difference.abs().max(), difference.norm() / norm, a @ b / a.norm() / norm)
            ]
    return found


def widen(source, target):
    torch.save({key: value.float() for key, value in load(source).items()}, target)


def same(first, second):
    left, right = load(first), load(second)
    return left.keys() == right.keys() and all(
        left[key].dtype == right[key].dtype and torch.equal(left[key], right[key]) for key in left
    )


def average(target, *sources):
    sums = {}
    for source in sources:
        for key, value in load(source).items():
            sums[key] = sums[key].add_(value) if key in sums else value.double()
    save_file({key: (value / len(sources)).float() for key, value in sums.items()}, target)


def merge_and_unload(base, adapter, target):
    model = PeftModel.from_pretrained(LlamaForCausalLM.from_pretrained(base, dtype=torch.float32), adapter)
    save_file(model.merge_and_unload().state_dict(), target)


def dequantize_4bit(source, target):
    saved = load(source)
    result = {key: value.float() for key, value in saved.items() if "_proj" not in key}
    for key in [key for key in saved if key.endswith("_proj.weight")]:
        state = {name: value for name, value in saved.items() if name.startswith(key + ".")}
        result[key] = functional.dequantize_4bit(saved[key], functional.QuantState.from_dict(state, "cpu")).float()
    save_file(result, target)


def close(first, second):
    left, right = load(first), load(second)
    return left.keys() == right.keys() and all(torch.allclose(left[key], right[key], atol=1e-6) for key in left)


def zero_to_fp32(source, target):
    convert_zero_checkpoint_to_fp32_state_dict(source, target, max_shard_size=None)


def touched(state):
    """Reads every value, which a mapped file has not done yet. Integers sum quickly."""
    return sum(int(each.reshape(-1).view(torch.int64).sum()) for each in state.values()) % 2**64


def touch_ours(path):
    return touched(ckptscope.load(path))


def touch_theirs(path):
    return touched(load_file(path) if path.endswith(".safetensors") else torch.load(path, weights_only=True))


def touch_unmapped(path):
    return touched(load_file(path, backend="pread"))


def touch_copy(path):
    """The least that any loader does which does not map the file: its bytes go into new, large pages."""
    page = 2 << 20
    memory = mmap.mmap(-1, os.path.getsize(path) // page * page, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    with open(path, "rb") as file, ThreadPoolExecutor(os.cpu_count()) as threads:
        starts = range(0, len(memory), page)
        list(threads.map(lambda at: os.preadv(file.fileno(), [memoryview(memory)[at : at + page]], at), starts))
    return touched({"": torch.frombuffer(memory, dtype=torch.uint8)})


def touch_zero(path):
    return touched({key: each.detach() for key, each in get_fp32_state_dict_from_zero_checkpoint(path).items()})


def load_into(path):
    """Returns the megabytes that loading adds to the peak."""
    model = Model()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ckptscope.load_into(model, path)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6


def write_gguf(target, name):
    kind = gguf.GGMLQuantizationType[name]
    values, size = gguf.GGML_QUANT_SIZES[kind]
    writer = gguf.GGUFWriter(target, "llama")
    for index in range(16):  # small bytes make finite scales
        codes = torch.randint(60, (4096, 2048 // values * size), dtype=torch.uint8)
        writer.add_tensor(f"blk.{index}", codes.numpy(), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


def touch_gguf(path):
    tensors = gguf.GGUFReader(path).tensors
    return touched({each.name: torch.from_numpy(gguf.dequantize(each.data, each.tensor_type)) for each in tensors})


if sys.argv[1] in ("touch_ours", "load_into"):
    import ckptscope
    from trained_inputs import Model
elif sys.argv[1] == "touch_zero":
    from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint
elif sys.argv[1].endswith("_gguf"):
    import gguf
elif sys.argv[1] == "zero_to_fp32":
    from deepspeed.utils.zero_to_fp32 import convert_zero_checkpoint_to_fp32_state_dict
elif sys.argv[1] == "dcp_to_torch_save":
    from torch.distributed.checkpoint.format_utils import dcp_to_torch_save  # noqa: F401
elif sys.argv[1] == "merge_and_unload":
    from peft import PeftModel
    from transformers import LlamaForCausalLM
elif sys.argv[1] == "dequantize_4bit":
    from bitsandbytes import functional

if sys.argv[1].startswith("touch_"):
    # A virtual machine gives free memory back to its host, and fetching it again would take longer than the work.
    with mmap.mmap(-1, 4 << 30, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        torch.frombuffer(memory, dtype=torch.uint8)[::4096] = 1

start = time.perf_counter()
result = globals()[sys.argv[1]](*sys.argv[2:])
print("\n" + json.dumps({"seconds": time.perf_counter() - start, "result": result}))
