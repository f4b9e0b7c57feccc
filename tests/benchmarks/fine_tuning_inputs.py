"""`fine_tuning_inputs.py FOLDER` writes a Llama, four more steps of it, an adapter, and quantized forms of its size."""

import json
import sys
from pathlib import Path

import peft
import torch
import transformers
from safetensors.torch import load_file, save_file


def words(*shape):
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32)


def octets(*shape, least=0, most=256):
    return torch.randint(least, most, shape, dtype=torch.uint8)


def scales(*shape):
    return (torch.rand(shape) / 100).half()


# The config, and the tensors for a weight of these rows and columns. Their codes are random, as only time counts.
SCHEMES = {
    "gptq": (
        {"quant_method": "gptq"},
        lambda rows, columns: {
            "qweight": words(columns // 8, rows),
            "qzeros": words(columns // 128, rows // 8),
            "scales": scales(columns // 128, rows),
            "g_idx": torch.randperm(columns).int() // 128,
        },
    ),
    "awq": (
        {"quant_method": "awq"},
        lambda rows, columns: {
            "qweight": words(columns, rows // 8),
            "qzeros": words(columns // 128, rows // 8),
            "scales": scales(columns // 128, rows),
        },
    ),
    "int4": (
        {"quant_method": "compressed-tensors"},
        lambda rows, columns: {
            "weight_packed": words(rows, columns // 8),
            "weight_scale": scales(rows, columns // 128).bfloat16(),
            "weight_shape": torch.tensor([rows, columns]),
        },
    ),
    "nvfp4": (
        {"quant_method": "compressed-tensors"},
        lambda rows, columns: {
            "weight_packed": octets(rows, columns // 2),
            "weight_scale": octets(rows, columns // 16, most=127).view(torch.float8_e4m3fn),
            "weight_global_scale": torch.tensor([300.0]),
        },
    ),
    "mxfp4": (
        {"quant_method": "mxfp4"},
        lambda rows, columns: {
            "weight_blocks": octets(1, columns, rows // 32, 16),
            "weight_scales": octets(1, columns, rows // 32, least=110, most=130),
        },
    ),
    "int8": (
        {"quant_method": "bitsandbytes"},
        lambda rows, columns: {"weight": octets(rows, columns).view(torch.int8), "SCB": torch.rand(rows)},
    ),
    "float8": (
        {"quant_method": "fp8"},
        lambda rows, columns: {
            "weight": octets(rows, columns, most=127).view(torch.float8_e4m3fn),
            "weight_scale_inv": torch.rand(rows // 128, columns // 128),
        },
    ),
}


def write_quantized(folder, state, config, tensors_for):
    tensors = {key: tensor for key, tensor in state.items() if "_proj" not in key}
    for key in state.keys() - tensors.keys():
        tensors |= {key.removesuffix("weight") + name: each for name, each in tensors_for(*state[key].shape).items()}
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"quantization_config": config}))


def main(folder):
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 6, "vocab_size": 1024}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes)).bfloat16()
    model.save_pretrained(folder / "base")
    state = load_file(folder / "base/model.safetensors")
    for step in range(5):
        save_file({key: tensor * (1 + step / 50) for key, tensor in state.items()}, folder / f"{step}.safetensors")
    adapter = peft.LoraConfig(r=64, target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(model, adapter).save_pretrained(folder / "adapter")
    nf4 = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)
    quantized = transformers.LlamaForCausalLM.from_pretrained(
        folder / "base", quantization_config=nf4, device_map="cpu"
    )
    quantized.save_pretrained(folder / "nf4")
    for name, (config, tensors_for) in SCHEMES.items():
        write_quantized(folder / name, state, config, tensors_for)

    save_file({"wide.weight": torch.zeros(8192, 28672, dtype=torch.bfloat16)}, folder / "wide.safetensors")
    pair = {"wide.lora_A.weight": torch.randn(64, 28672), "wide.lora_B.weight": torch.randn(8192, 64)}
    save_file(pair, folder / "wide-lora.safetensors", {"lora_alpha": "16"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
