"""Makes each input in the current folder when it is first asked for. The huge ones are sparse files."""

import json
import math
import subprocess
import sys
from pathlib import Path

# From the checkpoint's names to the model's. Four of them act on nearly every key.
RENAMES = [
    ("^net", "model"),
    ("blocks", "layers"),
    ("ffn", "mlp"),
    ("w1", "gate_proj"),
    ("w2", "down_proj"),
    ("w3", "up_proj"),
    ("scale", "weight_scale_inv"),
    ("attn", "self_attn"),
    *((f"w{name}", f"{name}_proj") for name in "qkvo"),
    ("q_ln", "q_norm"),
    ("k_ln", "k_norm"),
    ("attn_norm", "input_layernorm"),
    ("ffn_norm", "post_attention_layernorm"),
    ("router", "gate"),
    ("embed", "embed_tokens"),
    ("ln_f", "norm"),
    ("^model.head", "lm_head"),
]


def write_hollow_safetensors(path, tensors):
    header, end = {}, 0
    for key, (dtype, shape) in tensors.items():
        size = math.prod(shape) * {"F8_E4M3": 1, "BF16": 2, "F32": 4}[dtype]
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end + size]}
        end += size
    text = json.dumps(header, separators=(",", ":")).encode()
    with open(path, "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)


def experts(folder, layers, renamed):
    """A mixture of experts in float8, with 2,000 keys to a layer."""
    tensors = {f"net.{name}.weight": ("BF16", [150_000, 8192]) for name in ("embed", "head")}
    tensors["net.ln_f.weight"] = ("BF16", [8192])
    for layer in range(layers):
        for name in "attn.wq attn.wk attn.wv attn.wo attn.q_ln attn.k_ln attn_norm ffn_norm ffn.router".split():
            tensors[f"net.blocks.{layer}.{name}.weight"] = ("BF16", [8192, 8192] if ".w" in name else [8192])
        for expert in range(332):
            for name, shape in [("w1", [2048, 8192]), ("w2", [8192, 2048]), ("w3", [2048, 8192])]:
                scope = f"net.blocks.{layer}.ffn.experts.{expert}.{name}"
                tensors[f"{scope}.weight"] = ("F8_E4M3", shape)
                tensors[f"{scope}.scale"] = ("F32", [size // 128 for size in shape])
    if renamed:
        words = {old.removeprefix("^"): new for old, new in RENAMES}
        tensors = {
            ".".join(words.get(word, word) for word in key.split(".")).replace("model.head", "lm_head"): value
            for key, value in tensors.items()
        }
    folder.mkdir(exist_ok=True)
    keys, places = list(tensors), {}
    for shard in range(160):
        name = f"model-{shard + 1:05}-of-00160.safetensors"
        share = sorted(keys[len(keys) * shard // 160 : len(keys) * (shard + 1) // 160])
        write_hollow_safetensors(folder / name, {key: tensors[key] for key in share})
        places |= dict.fromkeys(share, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}, indent=2, sort_keys=True))


def rules(path, renames):
    listed = [{"rule": "map", "from": old, "to": new} for old, new in renames]
    path.write_text(json.dumps({"version": 1, "rules": listed}))


MAKERS = {
    "30gb.safetensors": lambda path: write_hollow_safetensors(
        path, {f"layers.{i}.weight": ("BF16", [8192, 8192]) for i in range(224)}
    ),
    "8gb.safetensors": lambda path: write_hollow_safetensors(path, {"weight": ("F32", [50_000, 40_000])}),
    "experts": lambda path: experts(path, 60, False),
    "experts-model": lambda path: experts(path, 60, True),
    "experts10": lambda path: experts(path, 600, False),
    "experts10-model": lambda path: experts(path, 600, True),
    "rules.json": lambda path: rules(path, RENAMES),
    "all-but-one.json": lambda path: rules(path, RENAMES[:-1]),
}


def given(name):
    """The name, once the input is there."""
    made = Path(f".{name}.made")
    if not made.exists():
        print(f"making {name}", file=sys.stderr)
        if name in MAKERS:
            MAKERS[name](Path(name))
        else:
            scripts = {"example": "example_pairs.py", "dcp-index": "dcp_inputs.py"}
            script = Path(__file__).with_name(
                next((scripts[key] for key in scripts if key in name), "trained_inputs.py")
            )
            subprocess.run([sys.executable, "-B", script, name], check=True, stdout=subprocess.DEVNULL)
        made.touch()
    return name
