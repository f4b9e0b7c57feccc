#pragma once

/// What each command's --help says below its options.
namespace ckptscope::cli {

constexpr const char* mainFooter =
    R"(A checkpoint is a torch.save or safetensors file, a folder of shards, a DeepSpeed, Lightning,
DCP or Megatron folder (a run, one step or one rank's file), a PEFT adapter or a model spec.
Nothing in it is ever run. It may lie on a disk, or at HOST:PATH, ssh://[USER@]HOST[:PORT]/PATH,
s3://BUCKET/KEY, hf://ORG/NAME[@REVISION][/PATH] or an https URL.

Exit status: 0 done, or no differences; 1 differences or damage; 2 an error or a refusal.

Examples:
  ckptscope ls last.ckpt
  ckptscope diff last.ckpt hf-model/
  ckptscope export last.ckpt -o model.safetensors
  ckptscope export --help)";

constexpr const char* lsFooter = R"(Examples:
  ckptscope ls model.safetensors
  ckptscope ls last.ckpt --all
  ckptscope ls runs/asr --step 4200
  ckptscope ls last.ckpt --root ema.shadow --flat)";

constexpr const char* diffFooter =
    R"(With no rules, the result is what load_state_dict would say. Exits with 1 if any key is
missing, unexpected, of the wrong shape, in conflict or unreadable.

Examples:
  ckptscope diff last.ckpt hf-model/
  ckptscope diff last.ckpt error.txt
  ckptscope diff last.ckpt model.json --rules port.json --json
  ckptscope diff asr.pt model.pt --scope-map encoder.,audio_encoder. --excludes ctc.)";

constexpr const char* suggestFooter =
    R"(Each suggestion is certain, or needs your decision. In the file, the rules of those have a
note that starts with UNCERTAIN, and they are listed on standard error. Read them: a wrong
mapping loads as well as a right one. If MODEL holds related weights, as a published base model
does, their values settle most questions.

Examples:
  ckptscope suggest last.ckpt hf-model/
  ckptscope suggest last.ckpt model.json --rules mine.json -o port.json
  ckptscope suggest last.ckpt hf-model/ --answer rotary=2 --accept names_only -o port.json)";

constexpr const char* learnFooter =
    R"(CHECKPOINT and TO hold one model in two layouts, such as a base model that is published in
both. The rules then convert any checkpoint of that family. Exits with 0 if they give every
tensor of TO, and with 1 if some are unexplained. If nothing was learnt, no file is written.

Example:
  ckptscope learn base-hf/ base-torchtune.pt -o port.json
  ckptscope export my-finetune/ --rules port.json -o mine.pt)";

constexpr const char* verifyFooter =
    R"(A TARGET is package.module:callable, file.py:callable, or a Hugging Face config. This runs
that code. Exits with 0 if the outputs agree, and with 1 if they differ. If --source-kwargs
builds a model that the checkpoint does not fit, such as a small one, random weights are used.

Examples:
  ckptscope verify hf-model/ --source hf-model/ --model my.py:build --rules port.json
  ckptscope verify hf-model/ --source hf-model/ --model my.py:build --fix -o port.json)";

constexpr const char* averageFooter =
    R"(Floats are summed in fp64 and rounded once. Integer and boolean tensors are those of the
last checkpoint. Rules and the other options act on the average, as they do in export.

Examples:
  ckptscope average a.pt b.pt c.pt -o mean.safetensors
  ckptscope average runs/sft --last 5 -o mean
  ckptscope average base/ math/ code/ --weights=-1,1,1 -o both)";

constexpr const char* exportFooter =
    R"(OUT decides the format: .safetensors; .pt, .pth, .bin or .ckpt for a torch file; no
extension for a folder that from_pretrained opens. With --model, the output has the
model's keys in the model's order.

Examples:
  ckptscope export last.ckpt -o model.safetensors
  ckptscope export last.ckpt -o init.pt --model new.pt --rules port.json --fill model
  ckptscope export 'epoch=4-step=40.ckpt' -o fp32.ckpt --wrap lightning
  ckptscope export last.ckpt -o port --model hf-model/ --rules port.json --strict
  ckptscope export base/ --merge-lora adapter/ -o merged
  ckptscope export asr.pt --init-param lm.pt:decoder:decoder -o init.pt
  ckptscope export llama/ -o llama-bf16 --dtype bf16 --max-shard-size 2GB
  ckptscope export cluster:/scratch/run -o s3://models/final.safetensors
  ckptscope export run/ -o final --slurm 16 --sbatch "-p cpu -c 8" --wait)";

constexpr const char* checkFooter =
    R"(Exits with 1 for an absent or cut file, a wrong zip CRC, an unreadable tensor, NaN or Inf,
or master weights that do not round to their 16-bit copies. All-zero weights are a note.

Examples:
  ckptscope check last.ckpt
  ckptscope check runs/asr --step 4200 --json)";

constexpr const char* compareFooter =
    R"(The rules apply to CHECKPOINT. Exits with 1 if any |a - b| > atol + rtol * |b|, or if a key
has no counterpart and no drop or keep rule. Types may differ, and NaN equals NaN.

Examples:
  ckptscope compare last.ckpt exported.safetensors
  ckptscope compare tuned/ base/ --sort relative
  ckptscope compare llama.pth hf-llama/ --rules port.json --rtol 0.004)";

constexpr const char* specFooter =
    R"(A spec opens wherever a checkpoint or a model does, so rules can be written far from the
weights.

--python runs your code in your interpreter, and builds the model without its values.

Examples:
  ckptscope spec hf-model/ -o model.json
  ckptscope spec --python my_package.models:build_small -o model.json
  ckptscope spec --python bert/ --class BertForTokenClassification \
      --kwargs '{"num_labels": 9}' --values -o model.pt
  ckptscope spec --snippet)";

constexpr const char* rulesFooter =
    R"(--as file      the rules as a rules file (the default)
--as command   an export command that has the rules in it
--as python    a function that needs only torch, for checkpoints with these keys
--as funasr    scope_map and excludes that load the same; needs MODEL

Examples:
  ckptscope rules llama.pth model.json --rules port.json --as python > convert.py
  ckptscope rules asr.pt model.pt --rules port.json --as funasr)";

} // namespace ckptscope::cli
