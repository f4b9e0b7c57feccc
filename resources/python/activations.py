"""Records what goes into and out of each module, and compares two such records."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch

# By the module's path and "in" or "out", in the order in which they happened. Only a module's first call counts.
Record = dict[tuple[str, str], Any]


# Values from this size on are taken for a mask, where both sides have them.
MASK = 1e4
SMALLEST_VOCABULARY = 16


class StopRun(BaseException):
    """The module that was waited for has run."""


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value] if value.is_floating_point() and value.numel() else []
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, (tuple, list)) else ()
    return [tensor for item in items for tensor in tensors_in(item)]


@contextlib.contextmanager
def recording(model: Any, wanted: set[str] | None, until: tuple[str, str] | None) -> Iterator[Record]:
    record: Record = {}

    def note(place: tuple[str, str], value: Any) -> None:
        if place not in record and (tensors := tensors_in(value)):
            record[place] = tensors[0].detach().to("cpu", copy=True)
        if place == until:
            raise StopRun

    def watched(path: str, forward: Any) -> Any:
        def run(*arguments: Any, **keywords: Any) -> Any:
            first = arguments[0] if arguments else next(iter(tensors_in(keywords)), None)
            note((path, "in"), first)
            result = forward(*arguments, **keywords)
            note((path, "out"), result)
            return result

        return run

    # Hooks see no keywords before PyTorch 2.
    modules = [(path, each) for path, each in model.named_modules() if path and (wanted is None or path in wanted)]
    own = [vars(module).get("forward") for _, module in modules]
    for path, module in modules:
        vars(module)["forward"] = watched(path, module.forward)
    try:
        with contextlib.suppress(StopRun):
            yield record
    finally:
        for (_, module), forward in zip(modules, own):  # noqa: B905, since strict needs Python 3.10
            del vars(module)["forward"]
            vars(module).update({"forward": forward} if forward else {})


def distance(first: Any, second: Any) -> float:
    """The root mean square of the differences, over the spread of the first."""
    first, second = first.float().flatten(), second.float().flatten()
    # A mask of -inf or -1e9 would swamp the spread. NaN agrees with nothing.
    if (is_large := first.abs() >= MASK).any():
        is_mask = is_large & (first.bfloat16() == second.bfloat16())
        if not is_mask.all():
            first, second = first[~is_mask], second[~is_mask]
    spread = float(first.std()) if first.numel() > 3 else 0.0
    gap = float((first - second).square().mean().sqrt())
    return math.inf if not math.isfinite(gap) else gap / (spread or float(first.abs().mean()) or 1e-30)


def unmasked(tensor: Any) -> Any:
    is_plain = tensor.abs() < MASK
    return tensor[is_plain] if is_plain.any() else tensor[tensor.isfinite()]


def difference(source: Any, target: Any) -> float | None:
    """In whichever order of dimensions they agree best. None if they cannot be compared."""
    source, target = source.squeeze(), target.squeeze()
    if source.numel() != target.numel():
        return None
    orders = itertools.permutations(range(source.ndim)) if source.ndim <= 4 else []
    views = [source, *(source.permute(order) for order in itertools.islice(orders, 1, None))]
    return min(distance(view, target) for view in views if view is source or view.shape == target.shape)


def compared(sources: list[Any], target: Any, tolerance: float) -> dict[str, Any] | None:
    """Several sources are rivals, or else the parts of a fused module."""
    differences = [each for source in sources if (each := difference(source, target)) is not None]
    whole = [source for source in sources if source.numel() == target.numel()]
    if not whole and sum(source.numel() for source in sources) == target.numel():
        whole = [torch.cat([source.flatten() for source in sources])]
    if not whole:
        return None
    least = min(differences, default=math.inf)
    ordered = target.flatten().sort().values if least > tolerance else None
    gaps = [distance(each.flatten().sort().values, ordered) for each in whole if ordered is not None]
    # Any two sets of values are alike once they are sorted, so the gap must be far smaller than the tolerance.
    is_rearranged = bool(gaps) and min(gaps) <= min(tolerance, 0.02 * min(least, 1))
    return {"difference": min(least if differences else min(gaps), 1e30), "rearranged": is_rearranged}


def paired_outputs(source: list[Any], target: list[Any]) -> list[tuple[float, int]]:
    """For each output of the side that has fewer, its difference from its best partner, and the target's index."""

    # Where nothing says that they are arranged otherwise, the best partner would hide two that have changed places.
    if [each.shape for each in source] == [each.shape for each in target]:
        return [(distance(each, target[index].detach().cpu()), index) for index, each in enumerate(source)]

    def trimmed(first: Any, second: Any) -> float | None:
        """One side may pad its vocabulary."""
        if first.ndim == second.ndim > 2 and first.shape[:-1] == second.shape[:-1] and len(source) == len(target):
            common = min(first.shape[-1], second.shape[-1])
            if common >= SMALLEST_VOCABULARY:
                return difference(first[..., :common], second[..., :common])
        return difference(first, second)

    table = {
        (row, column): gap
        for (row, first), (column, second) in itertools.product(enumerate(source), enumerate(target))
        if (gap := trimmed(first, second.detach().cpu())) is not None
    }
    side = 0 if len(source) <= len(target) else 1
    own = {pair[side] for pair in table}
    return [min((gap, pair[1]) for pair, gap in table.items() if pair[side] == index) for index in sorted(own)]
