"""Reads tensors into a model's own memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, Literal

from ._arguments import Place, arguments, core_request
from ._errors import Error, printable, warn
from ._loading import read_box
from ._native import Selection
from ._placement import give_memory, local_part, overlapping, require_own_tensors
from ._progress import Progress, ProgressChoice
from ._scripts import script

Handling = Literal["error", "skip"] | None

# Of a block on its way to a GPU, or to memory that is not laid out row by row.
_STAGED_ELEMENTS = 1 << 24


class LoadReport:
    """What `load_into` did, as lists of keys.

    `loaded` got their values from the checkpoint, and `tied` through a tie to one of those. `missing`, `mismatched`
    and `excluded` kept the model's own. `unexpected` are the checkpoint's that were not used.
    """

    def __init__(self, selection: Selection) -> None:
        keys = selection.reply["keys"]
        self.loaded: list[str] = [entry.key for entry in selection.entries]
        self.tied: list[str] = keys["tied"]
        self.missing: list[str] = keys["missing"]
        self.mismatched: list[str] = keys["mismatched"]
        self.excluded: list[str] = keys["excluded"]
        self.unexpected: list[str] = keys["unexpected"]
        self.verdict: dict[str, Any] = selection.reply["verdict"]

    def __repr__(self) -> str:
        lines = [f"{len(self.loaded)} loaded"]
        for name in ("tied", "missing", "mismatched", "excluded", "unexpected"):
            if keys := getattr(self, name):
                lines.append(printable(f"{len(keys)} {name}: {', '.join(keys[:5])}{', …' * (len(keys) > 5)}"))
        return "\n".join(lines)


def _takes_bytes(tensor: Any, dtype: str) -> bool:
    import torch

    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    is_lazy_view = tensor.is_conj() or tensor.is_neg()
    is_here = tensor.device.type == "cpu" and str(tensor.dtype) == f"torch.{dtype}"
    return bool(is_plain and is_here and tensor.is_contiguous() and not is_lazy_view)


def _blocks(selection: Selection, index: int, tensor: Any, start: list[int]) -> Iterator[tuple[Any, Any]]:
    """Parts of the tensor, each with the checkpoint's values for it."""
    size = list(tensor.shape)
    if tensor.numel() <= _STAGED_ELEMENTS or hasattr(tensor, "__tensor_flatten__"):  # a wrapper may have no views
        yield tensor, read_box(selection, index, start, size)
        return
    rows = max(_STAGED_ELEMENTS // math.prod(size[1:]), 1)
    for row in range(0, size[0], rows):
        block = tensor[row : row + rows]
        yield block, read_box(selection, index, [start[0] + row, *start[1:]], list(block.shape))


def _require_values(selection: Selection, index: int, tensor: Any, start: list[int], why: str) -> None:
    for block, values in _blocks(selection, index, tensor, start):
        held = block.cpu().to(values.dtype)
        if not ((held == values) | (held.isnan() & values.isnan())).all():
            raise Error("", f"'{selection.entries[index].key}' does not hold the checkpoint's values: {why}")


def _fill(selection: Selection, parts: dict[int, tuple[Any, list[int]]], progress: Callable[[float], None]) -> None:
    import torch

    direct = {index for index, (tensor, _) in parts.items() if _takes_bytes(tensor, selection.entries[index].dtype)}
    total = max(sum(tensor.numel() for tensor, _ in parts.values()), 1)
    done = sum(parts[index][0].numel() for index in direct)
    reads = [
        {
            "index": index,
            "dtype": selection.entries[index].dtype,
            "address": tensor.data_ptr(),
            "start": start,
            "size": list(tensor.shape),
        }
        for index, (tensor, start) in parts.items()
        if index in direct
    ]
    selection.read(reads, lambda share: progress(share * done / total))
    for index, (tensor, start) in parts.items():
        with torch.inference_mode(tensor.is_inference()), torch.no_grad():
            if index in direct:
                tensor.view(-1)[:0].zero_()  # tells autograd that it has changed
            else:
                for block, values in _blocks(selection, index, tensor, start):
                    block.copy_(values)
                if not tensor.is_floating_point():
                    _require_values(selection, index, tensor, start, f"they do not fit into {tensor.dtype}")
                done += tensor.numel()
                progress(done / total)
    for index in overlapping({index: tensor for index, (tensor, _) in parts.items()}):
        _require_values(selection, index, *parts[index], "it shares memory with a key that got others")
    progress(1)


def _handlings(strict: bool, **given: Handling) -> dict[str, str]:
    for name, value in given.items():
        if value not in (None, "error", "skip"):
            raise ValueError(f'{name} is "error" or "skip", and not {value!r}')
    return {name: value or ("error" if strict or name == "mismatched" else "skip") for name, value in given.items()}


def load_into(
    model: Any,
    checkpoint: Place,
    *,
    strict: bool = True,
    missing: Handling = None,
    unexpected: Handling = None,
    mismatched: Handling = None,
    device: Any = None,
    progress: ProgressChoice = True,
    **options: Any,
) -> LoadReport:
    """Streams a checkpoint into a module's own parameters and buffers, with no second copy of the model.

    All is checked before anything is changed. A missing, unexpected or mismatched key is an Error unless its keyword is
    "skip", and so is an open doubt unless `accept` names it. `strict=False` skips missing and unexpected keys, and only
    warns of doubts. Ties are kept. Tensors on the meta device get memory on `device`, which is the CPU by default.
    Of a DTensor, each rank reads only its own shard, so call this on every rank.
    """
    import torch

    handlings = _handlings(strict, missing=missing, unexpected=unexpected, mismatched=mismatched)
    state_of = script("describe_model").state_of
    with arguments() as given:
        request = core_request("load_into", checkpoint, given, options, "excludes", "accept")
        require_own_tensors(model, state_of(model))
        selection = Selection(
            {**request, **handlings, "strict": bool(strict), "dtype": "model", "model": given.model(model)}
        )
    extra = [each for each in enumerate(selection.entries) if each[1].key.endswith("_extra_state")]
    weights = {
        entry.key: index for index, entry in enumerate(selection.entries) if not entry.key.endswith("_extra_state")
    }
    state = state_of(model)
    for key in weights:
        local_part(key, state[key])  # refuses a placement that is not understood

    give_memory(model, [state[key] for key in weights], device)
    state = state_of(model)
    once = {id(state[key]): key for key in weights}.values()
    parts = {weights[key]: local_part(key, state[key]) for key in once}
    try:
        with Progress(progress, "Loading") as shown:
            _fill(selection, {index: part for index, part in parts.items() if part[0].numel() > 0}, shown)
        for index, entry in extra:
            owner = model.get_submodule(entry.key.rpartition(".")[0])
            owner.set_extra_state(read_box(selection, index, [0] * len(entry.shape), entry.shape))
    except Error as error:
        raise Error(error.file, f"{error.cause}; the model is now only partly loaded", error.way_out) from None

    tensors = [*model.named_parameters(), *model.named_buffers()]
    if empty := [key for key, tensor in tensors if tensor.is_meta]:
        warn([f"Still on the meta device, with no values: {', '.join(empty[:5])}{', …' * (len(empty) > 5)}"])
    if others := [key for key, value in model.state_dict().items() if not isinstance(value, torch.Tensor)]:
        warn([f"Extra state that is no tensor is not loaded, such as {others[0]}"])
    return LoadReport(selection)
