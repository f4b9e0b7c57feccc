"""Small models of real libraries, for `ckptscope verify` to build. Only their model code is imported."""

import importlib
import importlib.util
import sys
import types
from unittest.mock import MagicMock


def without_package_code(*packages):
    """A package's __init__ imports its trainers and datasets, and all that those depend on."""
    for name in packages:
        module = sys.modules[name] = types.ModuleType(name)
        top, *rest = name.split(".")
        root = sys.modules[top].__path__[0] if rest else None
        if not rest:
            del sys.modules[name]
            root = importlib.util.find_spec(name).submodule_search_locations[0]
            sys.modules[name] = module
        module.__path__ = ["/".join([root, *rest])]


def torchtune_llama(vocabulary=64, layers=3, heads=4, shared=2, width=32, hidden=48, base=10000, tied=False):
    without_package_code("torchtune", "torchtune.models", "torchtune.models.llama3", "torchtune.models.llama3_2")
    for name in (
        "torchao",
        "torchao.dtypes",
        "torchao.dtypes.nf4tensor",
        "torchtune.utils",
        "torchtune.utils._logging",
    ):
        sys.modules[name] = MagicMock()
    sys.modules["torchtune.utils._logging"].deprecated = lambda **_: lambda function: function
    sys.modules["torchtune.utils._import_guard"] = MagicMock(_SUPPORTS_FLEX_ATTENTION=False)
    sys.modules["torchtune.modules.peft"] = MagicMock()
    options = {"vocab_size": vocabulary, "num_layers": layers, "num_heads": heads, "num_kv_heads": shared}
    options |= {"embed_dim": width, "intermediate_dim": hidden, "max_seq_len": 64, "rope_base": base, "norm_eps": 1e-5}
    if tied:
        return importlib.import_module("torchtune.models.llama3_2._component_builders").llama3_2(
            **options, scale_factor=1
        )
    return importlib.import_module("torchtune.models.llama3._component_builders").llama3(**options)


def litgpt_falcon():
    without_package_code("litgpt")
    sys.modules["litgpt.scripts"] = sys.modules["litgpt.scripts.convert_hf_checkpoint"] = MagicMock()
    from litgpt.config import Config
    from litgpt.model import GPT

    sizes = {"n_layer": 2, "n_head": 8, "n_query_groups": 2, "n_embd": 64, "padded_vocab_size": 64, "block_size": 64}
    return GPT(Config(**sizes, rotary_percentage=1.0, parallel_residual=True, bias=False))


def open_clip_text():
    without_package_code("open_clip")
    from open_clip.transformer import TextTransformer

    return TextTransformer(context_length=16, vocab_size=64, width=32, heads=4, layers=2, output_dim=32)


def timm_vit():
    from timm.models.vision_transformer import VisionTransformer

    return VisionTransformer(img_size=16, patch_size=4, embed_dim=32, depth=2, num_heads=4, num_classes=5)
