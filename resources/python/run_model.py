"""Builds one model and runs it for `ckptscope verify`, which sends a line of JSON for each step on descriptor 3."""

from __future__ import annotations

import collections
import importlib.util
import json
import os
import sys
from typing import Any

if importlib.util.find_spec("torch") is None:
    sys.exit(f"{sys.executable} has no PyTorch; choose the interpreter that your model runs in")

import torch
from activations import compared, paired_outputs, recording, tensors_in
from describe_model import built_model, from_callable, is_instance, metadata_of, state_of, write_spec
from make_inputs import called, made_inputs
from weight_usage import usage_of


def moved(value: Any, device: str) -> Any:
    if isinstance(value, dict):
        return {name: moved(each, device) for name, each in value.items()}
    if isinstance(value, (tuple, list)):
        return type(value)(moved(each, device) for each in value)
    return value.to(device, copy=True) if isinstance(value, torch.Tensor) else value


def traits_of(module: Any) -> str:
    """What decides its result, besides its weights."""
    owners = [module, *(each for each in module.children() if not list(each.parameters()))]
    names = ("eps", "variance_epsilon", "base", "rope_theta", "scaling", "approximate")
    values = [(name, getattr(owner, name, None)) for owner in owners for name in names]
    settings = [f"{name} {value}" for name, value in values if isinstance(value, (int, float, str))]
    return ", ".join(dict.fromkeys([*(type(owner).__name__ for owner in owners), *settings]))


class Runner:
    def __init__(self, given_inputs: Any = None) -> None:
        """`given_inputs` are for a caller that has the inputs themselves, and no callable to name."""
        self.given_inputs = given_inputs
        self.model: Any = None
        self.device = "cpu"
        self.inputs: Any = None
        self.source: dict[str, Any] = {}
        # The source's, if it returns a dict.
        self.output_names: list[Any] = []
        # By each tied parameter, what its keys were last given.
        self.tied: dict[int, dict[str, Any]] = {}

    def build(self, target: str, class_name: str, arguments: dict[str, Any], device: str, spec: str) -> Any:
        torch.manual_seed(0)
        return self.adopt(built_model(target, class_name or None, arguments, True), device, spec)

    def adopt(self, model: Any, device: str, spec: str) -> Any:
        self.model = model.eval().to(device)
        self.device = device
        if empty := [key for key, tensor in state_of(self.model).items() if tensor.is_meta]:
            sys.exit(f"{empty[0]} is on the meta device, so the model cannot run")
        write_spec(self.model, spec)
        floats = [each.dtype for each in self.model.parameters() if each.is_floating_point()]
        return {
            "epsilon": max((torch.finfo(dtype).eps for dtype in floats), default=0),
            "traits": {path: traits_of(module) for path, module in self.model.named_modules()},
        }

    def randomise(self, path: str) -> Any:
        """Fresh norms are all ones, and fresh matrices so small that attention is uniform. Either hides a mistake."""
        state = state_of(self.model)
        for each in self.model.parameters():
            is_matrix = each.squeeze().ndim > 1
            noise = torch.randn_like(each) * (each[0].numel() ** -0.5 if is_matrix else 0.2)
            each.data.copy_(noise if is_matrix else each + noise)
        for key, tensor in state.items():
            if key.endswith(("running_mean", "running_var")):
                tensor.add_(0.3 * torch.rand_like(tensor))
        saved = {key: tensor.detach() for key, tensor in state.items()}
        torch.save({"state_dict": saved, "__metadata__": metadata_of(self.model, state)}, path)

    def load(self, path: str) -> Any:
        """ckptscope has checked that every key is there, or is one that the user has left out."""
        state = torch.load(path, weights_only=True, **({} if torch.__version__ < "2.1" else {"mmap": True}))
        if unexpected := self.model.load_state_dict(state, strict=False).unexpected_keys:
            sys.exit(f"the model has no key {unexpected[0]}")
        own = state_of(self.model)
        names = collections.Counter(map(id, own.values()))
        for key in state:
            if names[id(own[key])] > 1:
                self.tied.setdefault(id(own[key]), {})[key] = state[key].to(own[key].dtype)

    def check_ties(self) -> Any:
        for (first, value), *others in (each.items() for each in self.tied.values()):
            if apart := [key for key, other in others if not torch.equal(value, other)]:
                sys.exit(f"it ties {apart[0]} to {first}, but they get different values, so one overwrites the other")

    def load_pretrained(self, folder: str) -> Any:
        """For a class that keeps its weights otherwise than its files do, as with fused experts."""
        if not is_instance(self.model, "transformers.modeling_utils", "PreTrainedModel"):
            return False
        kind, config, dtype = type(self.model), self.model.config, self.model.dtype
        self.model = None
        model, report = kind.from_pretrained(
            folder, config=config, torch_dtype=dtype, local_files_only=True, output_loading_info=True
        )
        self.model = model.eval().to(self.device)
        return not any(report.values())

    def choose_inputs(self, target: str) -> None:
        torch.manual_seed(0)
        inputs = self.given_inputs
        if inputs is None:
            inputs = from_callable(target, {})() if target else made_inputs(self.model)
        is_keywords = hasattr(inputs, "keys")
        self.inputs = dict(inputs) if is_keywords else tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,)

    def forward(self) -> Any:
        dtype = next((each.dtype for each in self.model.parameters() if each.is_floating_point()), torch.float32)
        inputs = moved(self.inputs, self.device)
        for tensor in tensors_in(inputs):
            tensor.data = tensor.data.to(dtype)
        torch.manual_seed(0)
        result = called(self.model, inputs)
        names = list(result) if hasattr(result, "keys") else []
        self.output_names = self.source.get("names", names)
        is_reordered = names != self.output_names and set(names) == set(self.output_names)
        return [result[name] for name in self.output_names] if is_reordered else result

    def record(self, inputs: str, path: str) -> Any:
        self.choose_inputs(inputs)
        with torch.no_grad(), recording(self.model, None, None) as record:
            outputs = [each.cpu() for each in tensors_in(self.forward())]
        if not any(each.isfinite().any() and each.nan_to_num().any() for each in outputs):
            sys.exit("the model returns no tensor of numbers other than 0 and NaN, so there is nothing to compare")
        torch.save({"inputs": self.inputs, "outputs": outputs, "names": self.output_names, "record": record}, path)

    def prepare(self, inputs: str, path: str) -> Any:
        self.source = torch.load(path, weights_only=False)  # the source's process wrote it, in a private folder
        self.inputs = self.source["inputs"]
        if inputs:
            self.choose_inputs(inputs)

    def compare(self, pairs: dict[str, list[str]], tolerance: float, until: list[str] | None) -> Any:
        outputs = []
        with torch.no_grad(), recording(self.model, set(pairs), (until[0], until[1]) if until else None) as record:
            outputs = tensors_in(self.forward())
        seen = []
        for (path, end), tensor in record.items():
            sources = [self.source["record"][name, end] for name in pairs[path] if (name, end) in self.source["record"]]
            if result := compared(sources, tensor, tolerance):
                seen.append({"module": path, "end": end, **result})
        gaps = [min(gap, 1e30) for gap, _ in paired_outputs(self.source["outputs"], outputs)]
        if not until and not gaps:
            shapes = [[tuple(each.shape) for each in side] for side in (self.source["outputs"], outputs)]
            sys.exit(f"the source returns {shapes[0]} and the model {shapes[1]}; wrap one so that they can be compared")
        return {"seen": seen, "difference": max(gaps, default=None)}

    def usage(self, tolerance: float) -> Any:
        for each in self.model.parameters():
            each.requires_grad_(each.is_floating_point())
        with recording(self.model, None, None) as record:
            outputs = tensors_in(self.forward())
        chosen = [outputs[index] for _, index in paired_outputs(self.source["outputs"], outputs)]
        return usage_of(self.model, chosen, {path for path, _ in record} | {""}, tolerance)


def main() -> None:
    runner = Runner()
    with open(3, encoding="utf-8") as questions, open(os.dup(3), "w", encoding="utf-8") as answers:
        for line in questions:
            arguments = json.loads(line)
            print(json.dumps(getattr(runner, arguments.pop("step"))(**arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
