"""Where a live model keeps its values: on the meta device, or in the shards of DTensors."""

from __future__ import annotations

import math
from typing import Any

from ._errors import Error


def require_own_tensors(model: Any, state: dict[str, Any]) -> None:
    """Writing into a copy that `state_dict` has made would change nothing."""
    if any(hasattr(each, "_hf_hook") for each in model.modules()) and any(each.is_meta for each in state.values()):
        raise Error(
            type(model).__name__,
            "accelerate has offloaded some of its weights, and would put the old ones back for each run",
            "Load before you offload it, or export a folder for from_pretrained",
        )
    own = {id(each) for each in (*model.parameters(), *model.buffers())}
    for key, tensor in state.items():
        if (id(tensor) not in own and not key.endswith("_extra_state")) or hasattr(tensor, "ds_shape"):
            raise Error(
                type(model).__name__,
                f"its state dict's '{key}' is not the memory that it computes with, as under FSDP1, ZeRO-3 or a hook",
                "Load before you wrap it, or pass what ckptscope.load returns to its load_state_dict",
            )


def _is_distributed(tensor: Any) -> bool:
    return hasattr(tensor, "placements") and hasattr(tensor, "device_mesh")


def local_part(key: str, tensor: Any) -> tuple[Any, list[int]]:
    """What this process holds of a tensor, and where that starts in the whole."""
    start, size = [0] * tensor.ndim, list(tensor.shape)
    if not _is_distributed(tensor):
        if (
            not tensor.is_sparse
            and any(step == 0 and length > 1 for step, length in zip(tensor.stride(), size, strict=True))
            and tensor.numel()
        ):
            raise Error("", f"'{key}' is an expanded view, which cannot be written to", "Leave it out with `excludes`")
        return tensor.detach(), start
    local = tensor._local_tensor.detach()
    mesh, coordinate = tensor.device_mesh.shape, tensor.device_mesh.get_coordinate()
    if coordinate is None:  # this rank is not in its mesh
        return local, start
    axes = [(axis, each) for axis, each in enumerate(tensor.placements) if type(each).__name__ != "Replicate"]
    plain = [(axis, each) for axis, each in axes if type(each).__name__ == "Shard"]
    strided = [(axis, each) for axis, each in axes if type(each).__name__ == "_StridedShard"]
    # FSDP2 cuts what tensor parallelism has cut before. Any other strided shard is not one box.
    is_box = all(
        each.split_factor == math.prod(mesh[n] for n, other in plain if other.dim == each.dim) for _, each in strided
    )
    is_in_order = all(
        list(each.mesh_dims) == sorted(each.mesh_dims) for each in getattr(tensor._spec, "shard_order", None) or ()
    )
    for axis, each in plain + strided:
        chunk = -(-size[each.dim] // mesh[axis])
        offset = min(chunk * coordinate[axis], size[each.dim])
        start[each.dim] += offset
        size[each.dim] = min(chunk, size[each.dim] - offset)
    fits = list(local.shape) == size or local.numel() == math.prod(size) == 0
    if len(plain + strided) < len(axes) or len(strided) > 1 or not (is_box and is_in_order and fits):
        raise Error(
            "",
            f"'{key}' is placed as {tensor.placements}, which ckptscope does not load into",
            "Export with format='dcp', and load that with torch.distributed.checkpoint",
        )
    return local, start


def overlapping(tensors: dict[int, Any]) -> set[int]:
    """Those whose memory may be another's too, as with a transposed view of a weight."""
    spans = sorted(
        (
            each.data_ptr(),
            sum((length - 1) * step for length, step in zip(each.shape, each.stride(), strict=True)),
            index,
        )
        for index, each in tensors.items()
        if not each.is_sparse and not hasattr(each, "__tensor_flatten__")
    )
    found: set[int] = set()
    furthest = (0, 0)
    for start, last, index in spans:
        found |= {index, furthest[1]} if start < furthest[0] else set()
        furthest = max(furthest, (start + (last + 1) * tensors[index].element_size(), index))
    return found


def give_memory(model: Any, tensors: list[Any], device: Any) -> None:
    """To those that are on the meta device. Every module that shares one gets the same new tensor."""
    import torch

    empty = {id(each): each for each in tensors if each.is_meta}
    made = {}
    for identity, tensor in empty.items():
        if not _is_distributed(tensor):
            made[identity] = torch.empty_like(tensor, device=device or "cpu")
            if isinstance(tensor, torch.nn.Parameter):
                made[identity] = torch.nn.Parameter(made[identity], tensor.requires_grad)
            vars(made[identity]).update(vars(tensor))
    for module in model.modules():
        for table in (module._parameters, module._buffers):
            for name, tensor in list(table.items()):
                if id(tensor) in made:
                    setattr(module, name, made[id(tensor)])  # through which an RNN hears of it

    def with_memory(tensor: Any) -> Any:
        is_meant = id(tensor) in empty and tensor.is_meta
        return torch.empty_like(tensor, device=device or tensor.device_mesh.device_type) if is_meant else tensor

    if len(made) < len(empty):
        model._apply(with_memory)  # FSDP2 keeps its own view of each shard, and renews it after this
