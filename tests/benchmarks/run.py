"""`run.py BUILD_FOLDER [PART ...]` prints the table of docs/performance.md. Times are best / median."""

import json
import math
import os
import sys
from importlib.metadata import version
from pathlib import Path

from inputs import given
from measure import ROUNDS, clear, interleaved, pair, ratio, row, run, times
from remote import places, slurm

BUILD = Path(sys.argv[1]).resolve()
OURS = BUILD / "bin/ckptscope"
SHIM = str(BUILD / "tests/libio_shim.so")
PEER = [sys.executable, Path(__file__).resolve().with_name("peers.py")]
SOURCES = ["zero2", "zero3", "dcp", "bf16.safetensors", "bf16.pt"]


def require_same(first, second):
    assert run([*PEER, "same", first, second]).report["result"], f"{first} differs from {second}"


def agreement():
    """Every export that is timed gives what the peer gives."""
    for source in map(given, [*SOURCES, "dcp-columns"]):
        clear()
        work = {"zer": "zero_to_fp32", "dcp": "dcp_to_torch_save"}.get(source[:3], "widen")
        run([*PEER, work, source, "out/peer"])
        for ending in ("safetensors", "pt"):
            run([OURS, "export", source, "-o", f"out/ours.{ending}", "--no-sync"])
            require_same(f"out/ours.{ending}", "out/peer/pytorch_model.bin" if "zero" in source else "out/peer")


def widened():
    run([OURS, "export", given("bf16.pt"), "-o", "fp32.safetensors", "--skip-existing"])
    return "fp32.safetensors"


def export():
    for flushes in (False, True):
        for source in SOURCES:
            commands = {"copy": [BUILD / "tests/plain_copy", widened(), "out/copy", *["flush"] * flushes]}
            for ending in ("safetensors", "pt"):
                commands[ending] = [
                    OURS,
                    "export",
                    given(source),
                    "-o",
                    f"out/x.{ending}",
                    *["--no-sync"] * (not flushes),
                ]
            runs = interleaved(commands)
            copy = times(runs.pop("copy"))
            for ending, each in runs.items():
                ratios = ratio(times(each), copy)
                work = f"export {source} to .{ending}" + ", flushed" * flushes
                row(work, pair(times(each)), f"copy {pair(copy)}", pair(ratios, "×"), ratios[1] <= 1.25)


def converters():
    for source, work in [("zero3", "zero_to_fp32"), ("dcp", "dcp_to_torch_save")]:
        ours = [OURS, "export", given(source), "-o", "out/x.pt", "--no-sync"]
        runs = interleaved({"ours": ours, "peer": [*PEER, work, source, "out/peer"]})
        ratios = ratio(times(runs["peer"]), times(runs["ours"]))
        row(
            f"export {source} against `{work}`",
            f"{pair(times(runs['ours']))}, {runs['ours'][0].megabytes:.0f} MB",
            f"{pair(times(runs['peer']))} ({pair(times(runs['peer'], False))} without imports), "
            f"{runs['peer'][0].megabytes:.0f} MB",
            pair(ratios, "× faster", 1),
            ratios[1] >= 10 if source == "zero3" else None,
        )


def memory():
    for source in map(given, ["zero3", "30gb.safetensors", "8gb.safetensors", "transposed.pt", "dcp-columns"]):
        clear()
        runs = [
            run([OURS, "export", source, "-o", "out/x.pt"], LD_PRELOAD=SHIM, IO_SHIM_DISCARD="1"),
            run([OURS, "check", source]),
            run([OURS, "compare", source, "8gb.safetensors" if source == "transposed.pt" else source]),
        ]
        peaks = [each.megabytes for each in runs]
        seconds = ", ".join(f"{each.seconds:.1f}" for each in runs) + " s"
        text = ", ".join(f"{peak:.0f}" for peak in peaks) + " MB"
        row(f"export, `check` and `compare` of {source}", seconds, "", text, max(peaks) < 300)


def listing():
    runs = interleaved({"ours": [OURS, "ls", given("7b.pt")], "peer": [*PEER, "ls", "7b.pt"]})
    listed = json.loads(run([OURS, "ls", "7b.pt", "--json"]).output)["tensors"]
    assert {each["key"]: each["shape"] for each in listed} == runs["peer"][0].report["result"]
    ours, peer = times(runs["ours"]), times(runs["peer"])
    against = f"`torch.load` {pair(peer)} ({pair(times(runs['peer'], False))} without imports)"
    ratios = ratio(peer, ours)
    row("`ls` of 7 B", pair(ours, digits=3), against, pair(ratios, "× faster", 0), ours[1] < 0.03 and ratios[1] >= 50)


def diff():
    rules = ["--rules", given("rules.json")]
    runs = interleaved(
        {name: [OURS, "diff", given(name), given(f"{name}-model"), *rules] for name in ("experts", "experts10")}
    )
    assert all("100% of the model" in each[0].output for each in runs.values())
    small, large = map(times, runs.values())
    peak, large_peak = (max(each.megabytes for each in group) for group in runs.values())
    row("`diff`, 120,000 keys a side, 20 rules", pair(small), "", f"{peak:.0f} MB", small[1] < 1 and peak < 200)
    growth = ratio(large, small)
    row("ten times the keys", pair(large), "", f"{pair(growth, '×', 1)}, {large_peak:.0f} MB", growth[1] <= 12)
    each = interleaved({"": [OURS, "diff", "experts", "experts-model", *rules, "--json"]})[""]
    row("the first as JSON", pair(times(each)), "", f"{max(one.megabytes for one in each):.0f} MB")
    for work, flags in [("one key", ["--rules", given("all-but-one.json")]), ("all 120,000 keys", [])]:
        each = interleaved({"": [OURS, "diff", "experts", "experts-model", *flags]})[""]
        row(
            f"`diff` that must explain {work}", pair(times(each)), "", f"{each[0].megabytes:.0f} MB", times(each)[1] < 2
        )


def learning():
    for size in ("250m", "7b"):
        files = [given(f"example-{size}"), given(f"example-{size}-ported")]
        for direction, order in [("", files), (", backwards", files[::-1])]:
            command = [OURS, "learn", *order]
            each = interleaved({"": command})[""]
            assert "all of the example's" in each[0].output, each[0].output
            run(command, LD_PRELOAD=SHIM, IO_SHIM_REPORT="counts")
            counts = dict(map(str.split, Path("counts").read_text().splitlines()))
            share = int(counts["bytes"]) / sum(map(os.path.getsize, files))
            peak = max(one.megabytes for one in each)
            result = f"{peak:.0f} MB, reads {share:.3%} in {int(counts['read']):,} calls"
            is_met = times(each)[1] < 5 and peak < 300 and share <= 0.02
            row(f"`learn` {size}{direction}", pair(times(each)), "", result, is_met)


def thorough_learning():
    files = [given("example-250m"), given("example-250m-ported")]
    each = interleaved({"": [OURS, "learn", *files, "--thorough"]})[""]
    row("`learn --thorough` 250m", pair(times(each)), "", f"{each[0].megabytes:.0f} MB", each[0].megabytes < 300)


def ranks():
    limited = ["bash", "-c", 'ulimit -n 256 && exec "$@"', "-", OURS]
    opening = interleaved({"": [*limited, "ls", given("zero3-1024")]})[""]
    run([*limited, "export", "zero3-1024", "-o", "out/x.safetensors"])
    require_same("out/x.safetensors", "ranks-expected.safetensors")
    seconds = times(opening)
    row("opening ZeRO-3 of 1,024 ranks", pair(seconds), "", f"{opening[0].megabytes:.0f} MB", seconds[1] < 2)


def dcp():
    for count in (512, 2048):
        each = interleaved({"": [OURS, "ls", given(f"dcp-index-{count}")]})[""]
        assert "723 tensors" in each[0].output and "unreadable" not in each[0].output, each[0].output
        peak = max(one.megabytes for one in each)
        is_met = times(each)[1] < 5 and peak < 1000 if count == 512 else None
        row(f"`ls` of DCP with Adam's moments on {count:,} ranks", pair(times(each)), "", f"{peak:.0f} MB", is_met)


def window():
    program = BUILD / "tests/window_bench"
    settings = {name: str(Path("out").resolve()) for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    settings |= {} if "DISPLAY" in os.environ else {"QT_QPA_PLATFORM": "offscreen"}
    seconds = times(interleaved({"": [program, given("7b.pt")]}, **settings)[""])
    row("window shown with 7 B", pair(seconds), "", "", seconds[1] < 0.5)
    runs = interleaved({"": [program, *map(given, ["experts", "experts-model", "rules.json"])]}, **settings)[""]
    steps = [[line.split() for line in each.output.splitlines()] for each in runs]
    for work, names, column, target in [
        ("slowest edit of a rule for some keys", {"edit"}, 1, 150),
        ("slowest edit of a rule for all keys", {"sweeping-edit"}, 1, 150),
        ("slowest filter", {"filter"}, 1, 150),
        ("longest event", {"open", "edit", "sweeping-edit", "filter", "select"}, 2, 50),
    ]:
        worst = sorted(max(int(step[column]) for step in each if step[0] in names) for each in steps)
        median = worst[len(worst) // 2]
        row(f"window at 120,000 keys: {work}", pair((worst[0], median), " ms", 0), "", "", median < target)


def values():
    files = [given("tuned.safetensors"), given("bf16.safetensors")]
    runs = interleaved(
        {
            "check": [OURS, "check", files[0], "--json"],
            "loop": [*PEER, "check", files[0]],
            "compare": [OURS, "compare", *files, "--json"],
            **{dtype: [*PEER, "compare", *files, dtype] for dtype in ("float64", "float32")},
        }
    )
    assert json.loads(runs["check"][0].output)["ok"]
    assert all(found == [0, 0, True] for found in runs["loop"][0].report["result"].values())
    truth = runs["float64"][0].report["result"]
    for each in json.loads(runs["compare"][0].output)["keys"]:
        assert all(map(math.isclose, (each["max_abs"], each["relative"], each["cosine"]), truth.pop(each["key"])))
    assert not truth
    for work, peer in [("check", "loop"), ("compare", "float64"), ("compare", "float32")]:
        ours, theirs = times(runs[work]), times(runs[peer], False)
        ratios = ratio(theirs, ours)
        against = f"PyTorch {peer} {pair(theirs)} without imports"
        row(
            f"`{work}`", pair(ours), against, pair(ratios, "× faster", 1), None if peer == "float32" else ratios[1] >= 2
        )


def fine_tuning_input(name):
    folder = Path("fine-tuning")
    if not (folder / "wide-lora.safetensors").exists():
        clear(folder)
        run([sys.executable, Path(__file__).resolve().with_name("fine_tuning_inputs.py"), folder])
    return str(folder / name)


def averaging():
    files = [fine_tuning_input(f"{step}.safetensors") for step in range(5)]
    commands = {
        "ours": [OURS, "average", *files, "-o", "out/ours.safetensors", "--no-sync"],
        "read": [BUILD / "tests/plain_read", *files],
        "loop": [*PEER, "average", "out/loop.safetensors", *files],
    }
    clear()
    for command in commands.values():
        run(command)
    require_same("out/ours.safetensors", "out/loop.safetensors")
    for where, cold in [("in the cache", []), ("on the disk", files)]:
        runs = interleaved(commands, cold)
        ours, read, loop = times(runs["ours"]), times(runs["read"]), times(runs["loop"], False)
        work, text = f"`average` of five, {where}", f"{pair(ours)}, {runs['ours'][0].megabytes:.0f} MB"
        row(work, text, f"reading them {pair(read)}", pair(ratio(ours, read), "×"), ratio(ours, read)[1] <= 1.5)
        faster = ratio(loop, ours)
        row(work, text, f"PyTorch {pair(loop)} without imports", pair(faster, "× faster", 1), faster[1] >= 3)


def decoding():
    def export_of(name, *flags):
        return [OURS, "export", fine_tuning_input(name), *flags, "-o", "out/ours.safetensors", "--no-sync"]

    adapter = fine_tuning_input("adapter")
    schemes = ["nf4", "int8", "int4", "nvfp4", "mxfp4", "gptq", "awq", "float8"]
    ours = {f"dequantize {name}": export_of(name, "--dequantize") for name in schemes}
    ours["merge a LoRA of rank 64"] = export_of("base", "--merge-lora", adapter)
    peers = {
        "dequantize nf4": ["dequantize_4bit", fine_tuning_input("nf4/model.safetensors")],
        "merge a LoRA of rank 64": ["merge_and_unload", fine_tuning_input("base"), adapter],
    }
    commands = {"plain": export_of("base")} | ours
    for work, peer in peers.items():
        clear()
        commands[peer[0]] = [*PEER, *peer, "out/peer.safetensors"]
        run(ours[work])
        run(commands[peer[0]])
        assert run([*PEER, "close", "out/ours.safetensors", "out/peer.safetensors"]).report["result"], work
    runs = interleaved(commands)
    plain = times(runs["plain"])
    for work in ours:
        seconds = times(runs[work])
        against = f"plain export {pair(plain)}"
        if work in peers:
            against += f"; `{peers[work][0]}` {pair(times(runs[peers[work][0]], False))} without imports"
        text = f"{pair(seconds)}, {runs[work][0].megabytes:.0f} MB"
        row(work, text, against, pair(ratio(seconds, plain), "×"), ratio(seconds, plain)[1] <= 2)

    clear()
    files = [fine_tuning_input(name) for name in ("wide.safetensors", "wide-lora.safetensors")]
    command = export_of("wide.safetensors", "--merge-lora", files[1], "--threads", "32")
    done = run(command, LD_PRELOAD=SHIM, IO_SHIM_DISCARD="1", IO_SHIM_REPORT="out/counts")
    read = int(dict(map(str.split, Path("out/counts").read_text().splitlines()))["bytes"])
    share = read / sum(map(os.path.getsize, files))
    result = f"{done.megabytes:.0f} MB, reads {share:.3f}× its inputs"
    row("merge into 8192×28672, 32 threads", f"{done.seconds:.2f} s", "", result, done.megabytes < 300 and share < 1.01)


def python():
    package = {"PYTHONPATH": str(BUILD / "python")}
    for name in ("Q4_K", "Q8_0"):
        run([*PEER, "write_gguf", f"{name}.gguf", name])
    for source, peer, against, target, cold in [
        (given("bf16.safetensors"), "touch_theirs", "`load_file`", 1, []),
        ("bf16.safetensors", "touch_theirs", "`load_file`", 1, ["bf16.safetensors"]),
        ("bf16.safetensors", "touch_unmapped", "`load_file` with `pread`", 1, []),
        (given("bf16.pt"), "touch_theirs", "`torch.load`", 1.5, []),
        (given("zero3"), "touch_zero", "`get_fp32_state_dict_from_zero_checkpoint`", 4, []),
        ("Q4_K.gguf", "touch_gguf", "the `gguf` package", 5, []),
        ("Q8_0.gguf", "touch_gguf", "the `gguf` package", 5, []),
    ]:
        runs = interleaved({"ours": [*PEER, "touch_ours", source], "peer": [*PEER, peer, source]}, cold, **package)
        assert runs["ours"][0].report["result"] == runs["peer"][0].report["result"], source
        ours, theirs = (times(each, imports=False) for each in runs.values())
        gain = ratio(theirs, ours)
        work = f"`load` {source}" + ", from the disk" * bool(cold)
        row(work, pair(ours), f"{against} {pair(theirs)}", pair(gain, "×"), gain[1] >= target)
    for source, same_bytes in [("bf16.safetensors", "bf16.safetensors"), ("zero3", widened())]:
        runs = interleaved(
            {"ours": [*PEER, "touch_ours", source], "copy": [*PEER, "touch_copy", same_bytes]}, **package
        )
        ours, copy = (times(each, imports=False) for each in runs.values())
        row(f"`load` {source}", pair(ours), f"a bare copy {pair(copy)}", pair(ratio(ours, copy), "×"))
    for source in ("bf16.pt", "zero3"):
        added = run([*PEER, "load_into", source], **package).report["result"]
        row(f"`load_into` {source}", f"the model plus {added:.0f} MB", "", "", added < 300)
    runs = interleaved({code: [sys.executable, "-c", code] for code in ("import ckptscope", "pass")}, **package)
    seconds = [ours - bare for ours, bare in zip(*map(times, runs.values()), strict=True)]
    row("`import ckptscope`", pair(seconds, digits=3), "", "", seconds[1] < 0.05)


def reads():
    def counted(*arguments):
        clear()
        run([OURS, *arguments], LD_PRELOAD=SHIM, IO_SHIM_DISCARD="1", IO_SHIM_REPORT="out/counts")
        counts = dict(line.split() for line in Path("out/counts").read_text().splitlines())
        return f"{int(counts['read']):,} calls, {int(counts['bytes']) / 1e6:,.2f} MB"

    for source in map(given, [*SOURCES, "dcp-columns", "transposed.pt", "zero3-1024"]):
        row(
            f"reads of {source}",
            "open: " + counted("ls", source),
            "",
            "export: " + counted("export", source, "-o", "out/x.pt"),
        )


PARTS = [
    agreement,
    export,
    converters,
    memory,
    listing,
    diff,
    learning,
    thorough_learning,
    ranks,
    dcp,
    window,
    values,
    averaging,
    decoding,
    python,
    reads,
    places,
    slurm,
]

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    if unknown := set(sys.argv[2:]) - set(parts):
        sys.exit(f"There is no part {unknown.pop()}. The parts are: {' '.join(parts)}")
    (BUILD / "bench").mkdir(exist_ok=True)
    os.chdir(BUILD / "bench")
    os.environ.update(CKPTSCOPE=str(OURS), DS_ACCELERATOR="cpu", TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1")
    print(f"{os.cpu_count()} cores, {ROUNDS} rounds, torch {version('torch')}, DeepSpeed {version('deepspeed')}\n")
    print("| Work | ckptscope | Against | Result | Target |\n|---|---|---|---|---|")
    for name in sys.argv[2:] or parts:
        parts[name]()
    clear()
