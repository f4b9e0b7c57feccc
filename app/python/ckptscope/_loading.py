"""Reads tensors into new memory."""

from __future__ import annotations

import importlib.util
import operator
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ._arguments import Model, Place, arguments, core_request
from ._errors import Error
from ._native import Entry, Selection
from ._progress import Progress, ProgressChoice

Framework = Literal["torch", "numpy"] | None


def _chosen(framework: Framework) -> str:
    if framework not in (None, "torch", "numpy"):
        raise ValueError(f'framework is "torch" or "numpy", and not {framework!r}')
    return framework or ("torch" if importlib.util.find_spec("torch") else "numpy")


def _empty(framework: str, entry: Entry, shape: list[int]) -> tuple[Any, dict[str, Any]]:
    """A new tensor, and the fields of a read that fills it."""
    library = importlib.import_module(framework)
    dtype = entry.dtype
    if framework == "numpy" and dtype.startswith(("bfloat16", "float8")):
        dtype = "float32"  # which holds each of their values exactly
    if not hasattr(library, "bool_" if (framework, dtype) == ("numpy", "bool") else dtype):
        raise Error("", f"'{entry.key}' is {dtype}, which this {framework} does not have", "Drop it with a rule")
    if framework == "torch":
        tensor = library.empty(shape, dtype=getattr(library, dtype), device="cpu")
        if type(tensor) is not library.Tensor:  # as under FakeTensorMode, where it has no memory
            raise Error("", f"torch makes a {type(tensor).__name__} here", "Load outside of that mode")
        return tensor, {"dtype": dtype, "address": tensor.data_ptr()}
    array = library.empty(shape, dtype)
    return array, {"dtype": dtype, "address": array.ctypes.data}


def read_box(selection: Selection, index: int, start: list[int], size: list[int], framework: str = "torch") -> Any:
    tensor, place = _empty(framework, selection.entries[index], size)
    if 0 not in size:
        selection.read([{"index": index, "start": start, "size": size, **place}])
    return tensor


def load(
    checkpoint: Place,
    *,
    model: Model = None,
    dtype: Any = "keep",
    strict: bool = False,
    framework: Framework = None,
    progress: ProgressChoice = True,
    **options: Any,
) -> dict[str, Any]:
    """Returns a checkpoint's weights as a flat dict of tensors on the CPU. Tied keys share one tensor.

    It refuses what an export would, and warns of open doubts, or with `strict` refuses those too. Floating tensors
    keep their types unless `dtype` is "fp32", "bf16", "fp16" or "model". With a `model`, you get just its keys.
    Without torch you get numpy arrays, with bfloat16 and float8 widened to float32.
    """
    framework_name = _chosen(framework)
    with arguments() as given:
        options["dtype"] = dtype or "keep"
        request = core_request("load", checkpoint, given, options, "dtype", "excludes", "accept", "allow_partial")
        if request["dtype"] not in ("keep", "model", "fp32", "bf16", "fp16"):
            raise ValueError(f'dtype is "keep", "model", "fp32", "bf16" or "fp16", and not {dtype!r}')
        selection = Selection(
            {**request, "strict": bool(strict), **({} if model is None else {"model": given.model(model)})}
        )
    tensors: dict[tuple[int, str], Any] = {}
    reads = []
    for entry in selection.entries:
        if (entry.first, entry.dtype) not in tensors:
            tensors[entry.first, entry.dtype], place = _empty(framework_name, entry, entry.shape)
            reads.append({"index": entry.first, **place})
    with Progress(progress, "Loading") as shown:
        selection.read(reads, shown)
    return {entry.key: tensors[entry.first, entry.dtype] for entry in selection.entries}


class LazyTensor:
    """A tensor that has not been read. `tensor[:8, 2]` reads just that part, and `tensor.read()` all of it."""

    def __init__(self, selection: Selection, index: int, framework: str) -> None:
        self._selection, self._index, self._framework = selection, index, framework
        self.shape = tuple(selection.entries[index].shape)
        self.dtype = selection.entries[index].dtype

    def read(self) -> Any:
        """Reads the whole tensor."""
        return self[...]

    def __getitem__(self, index: Any) -> Any:
        parts = list(index) if isinstance(index, tuple) else [index]
        gaps = [place for place, part in enumerate(parts) if part is ...]
        if len(gaps) > 1 or len(parts) - len(gaps) > len(self.shape):
            raise IndexError(f"too many indices for a tensor of shape {self.shape}")
        gap = gaps[0] if gaps else len(parts)
        parts[gap : gap + 1] = [slice(None)] * (len(self.shape) - len(parts) + len(gaps))
        start, size = [], []
        within: list[int | slice] = []
        for part, length in zip(parts, self.shape, strict=True):
            is_slice = isinstance(part, slice)
            if not is_slice and (
                isinstance(part, bool) or getattr(part, "ndim", 0) > 0 or not hasattr(part, "__index__")
            ):
                raise IndexError("only numbers, slices and ... choose a part to read; call read() first for the rest")
            first = 0 if is_slice else range(length)[operator.index(part)]
            chosen = range(length)[part] if is_slice else range(first, first + 1)
            if chosen.step < 0:
                raise IndexError("the step of a slice must be positive")
            start.append(chosen.start)
            size.append(chosen[-1] + 1 - chosen.start if chosen else 0)
            within.append(slice(None, None, chosen.step) if is_slice else 0)
        return read_box(self._selection, self._index, start, size, self._framework)[(*within, ...)]

    def __repr__(self) -> str:
        return f"LazyTensor(shape={self.shape}, dtype={self.dtype})"


class Checkpoint(Mapping[str, LazyTensor]):
    """An opened checkpoint, which maps each key to a LazyTensor."""

    def __init__(self, selection: Selection, framework: str) -> None:
        self._summary = selection.reply["summary"]
        self._tensors = {
            each.key: LazyTensor(selection, index, framework) for index, each in enumerate(selection.entries)
        }

    def __getitem__(self, key: str) -> LazyTensor:
        return self._tensors[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __enter__(self) -> Checkpoint:
        return self

    def __exit__(self, *_: object) -> None:
        self._tensors = {}

    def __repr__(self) -> str:
        return f"<ckptscope.Checkpoint: {self._summary}>"


def open(checkpoint: Place, *, framework: Framework = None, **options: Any) -> Checkpoint:
    """Opens a checkpoint without reading its values, so that you can read one tensor or a slice of one.

    You get each tensor as it is stored, or as the rules make it. No verdict is made, so quantized codes stay codes.
    """
    with arguments() as given:
        return Checkpoint(Selection(core_request("open", checkpoint, given, options)), _chosen(framework))
