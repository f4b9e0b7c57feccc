"""Builds a PyTorch model and writes what ckptscope needs to know of it. ckptscope runs this, and so can you:

python describe_model.py package.module:build model.json
python describe_model.py hf-folder/ model.json --class BertForSequenceClassification
python describe_model.py package.module:build model.pt --values
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

HEAD_COUNTS = {
    "heads": ("num_heads", "num_attention_heads", "n_heads", "n_head", "heads"),
    "kv_heads": ("num_key_value_heads", "num_kv_heads", "n_kv_heads", "n_query_groups"),
    "head_size": ("head_dim", "attention_head_size", "head_size"),
}


def from_callable(target: str, arguments: dict[str, Any]) -> Callable[[], Any]:
    where, _, name = target.rpartition(":")
    if where.endswith(".py"):
        sys.path.insert(0, os.path.dirname(os.path.abspath(where)))
        where = os.path.basename(where)[: -len(".py")]
    sys.path.append(os.getcwd())
    function: Any = functools.reduce(getattr, name.split("."), importlib.import_module(where))
    return lambda: function(**arguments) if not hasattr(function, "_modules") else function


def from_config(target: str, class_name: str | None, arguments: dict[str, Any]) -> Callable[[], Any]:
    import transformers

    config, unused = transformers.AutoConfig.from_pretrained(
        target, trust_remote_code=False, return_unused_kwargs=True, **arguments
    )
    if unknown := sorted(set(unused) & set(arguments)):
        sys.exit(f"the config has no setting called {', '.join(unknown)}")
    name = class_name or (config.architectures or [None])[0]
    if name is None:
        sys.exit("the config names no architecture, so give the class")
    kind = getattr(transformers, name, None)
    if class_name and name.startswith("Auto") and kind is not None:
        return lambda: kind.from_config(config, trust_remote_code=False)
    # The name may come from a file, so it must not call anything but a model class.
    if not (isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)):
        sys.exit(f"transformers {transformers.__version__} has no model class {name}")
    return lambda: kind(config)


@contextlib.contextmanager
def parameters_on_meta() -> Iterator[None]:
    """Frees each parameter as it is made, and leaves other tensors their values."""
    import torch

    register = torch.nn.Module.register_parameter

    def register_on_meta(module: Any, name: str, parameter: Any) -> None:
        if parameter is not None and not parameter.is_meta and not torch.nn.parameter.is_lazy(parameter):
            parameter = torch.nn.Parameter(parameter.to("meta"), parameter.requires_grad)
        register(module, name, parameter)

    torch.nn.Module.register_parameter = register_on_meta
    try:
        yield
    finally:
        torch.nn.Module.register_parameter = register


def without_values(build: Callable[[], Any]) -> Any:
    import torch

    # This fails before PyTorch 2, and for a constructor that reads a tensor. Any other fault will come again.
    with contextlib.suppress(Exception), torch.device("meta"):
        return build()
    with parameters_on_meta():
        return build()


def head_counts(module: Any) -> dict[str, int]:
    counts = {}
    for field, names in HEAD_COUNTS.items():
        values = [getattr(owner, name, None) for owner in (module, getattr(module, "config", None)) for name in names]
        if numbers := [value for value in values if type(value) is int]:
            counts[field] = numbers[0]
    return counts if "heads" in counts and "head_size" in counts else {}


def is_instance(model: Any, module: str, name: str) -> bool:
    """Imports nothing: a model of a library has loaded that library already."""
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def config_of(model: Any) -> str | None:
    """The config.json that save_pretrained would write for a model of transformers or diffusers."""
    if is_instance(model, "diffusers.configuration_utils", "ConfigMixin"):
        return str(model.to_json_string())
    if not is_instance(model, "transformers.modeling_utils", "PreTrainedModel"):
        return None
    config = {**json.loads(model.config.to_json_string()), "architectures": [type(model).__name__]}
    # Only from_pretrained quantizes, so a model that was built from such a config has plain weights.
    if not getattr(model, "is_quantized", False):
        config.pop("quantization_config", None)
    return json.dumps(config)


def metadata_of(model: Any, state: dict[str, Any]) -> dict[str, Any]:
    names: dict[object, list[str]] = {}
    for key, tensor in state.items():
        has_memory = (
            type(tensor).__name__ in ("Tensor", "Parameter")
            and not (tensor.is_sparse or tensor.is_meta)
            and tensor.numel()
        )
        place = (tensor.data_ptr(), tensor.shape, tensor.stride()) if has_memory else id(tensor)
        names.setdefault(place, []).append(key)
    scopes = {key[:end] for key in state for end, letter in enumerate(key) if letter == "."} | {""}
    modules = {path: module for path, module in model.named_modules(remove_duplicate=False) if path in scopes}
    return {
        "ties": [keys for keys in names.values() if len(keys) > 1],
        "modules": {path: type(module).__name__ for path, module in modules.items()},
        "heads": {path: counts for path, module in modules.items() if (counts := head_counts(module))},
        **({"config": config} if (config := config_of(model)) else {}),
    }


def built_model(target: str, class_name: str | None, arguments: dict[str, Any], with_values: bool) -> Any:
    if importlib.util.find_spec("torch") is None:
        sys.exit(f"{sys.executable} has no PyTorch; choose the interpreter that your model runs in")
    import torch

    if ":" in target and not os.path.exists(target):
        build = from_callable(target, arguments)
    else:
        build = from_config(target, class_name, arguments)
    built = build() if with_values else without_values(build)
    models = [each for each in (built if isinstance(built, tuple) else [built]) if isinstance(each, torch.nn.Module)]
    if len(models) != 1:
        sys.exit(f"{target} gave a {type(built).__name__}, and not one torch.nn.Module")
    return models[0]


def state_of(model: Any) -> dict[str, Any]:
    import torch

    return {key: t for key, t in model.state_dict(keep_vars=True).items() if isinstance(t, torch.Tensor)}


def write_spec(model: Any, path: str) -> None:
    state = state_of(model)
    entries = {"__metadata__": metadata_of(model, state)}
    for key, tensor in state.items():
        entries[key] = {"dtype": str(tensor.dtype), "shape": list(getattr(tensor, "ds_shape", tensor.shape))}
    with open(path, "w", encoding="utf-8") as file:
        json.dump(entries, file)


def write_values(model: Any, path: str) -> None:
    import torch

    state = state_of(model)
    if empty := [key for key, tensor in state.items() if tensor.is_meta]:
        raise ValueError(f"{empty[0]} is on the meta device, so it has no values to save")
    metadata = metadata_of(model, state)
    torch.save({"state_dict": {key: t.detach() for key, t in state.items()}, "__metadata__": metadata}, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", help="package.module:callable, file.py:callable, or a Hugging Face config")
    parser.add_argument("output")
    parser.add_argument("--class", dest="class_name", help="for a config; its first architecture by default")
    parser.add_argument("--kwargs", type=json.loads, default={}, help="JSON arguments, or settings of the config")
    parser.add_argument("--values", action="store_true", help="build it for real, and save its initial values")
    args = parser.parse_args()
    model = built_model(args.target, args.class_name, args.kwargs, args.values)
    if args.values:
        try:
            write_values(model, args.output)
        except ValueError as refusal:
            sys.exit(str(refusal))
    else:
        write_spec(model, args.output)


if __name__ == "__main__":
    main()
