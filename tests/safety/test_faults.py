"""An export on a failing disk: the inputs stay, the target is the old or the whole new one, and nothing is left."""

import itertools
import json
import os
import resource
import shutil
import signal
import unittest
from pathlib import Path

from sandbox import Sandbox, snapshot

OUTPUTS = {"out/x.safetensors": [], "out/x.pt": [], "out/x": ["--max-shard-size", "20KB"]}


class Faults(Sandbox):
    injected = 0

    @classmethod
    def tearDownClass(cls):
        print(f"{cls.injected} faults were injected")

    def prepare(self, case, output, has_old, **shim):
        for folder in ("in", "out", "start"):
            shutil.rmtree(folder, ignore_errors=True)
        source = self.take(case)
        self.output, self.shim, self.inputs = output, shim, snapshot("in")
        # With one thread, the nth operation is the same one in every run.
        self.export = ["export", source, "-o", output, *OUTPUTS[output], "--force", "--threads", 1]
        os.mkdir("out")
        if has_old:
            self.succeeds(*self.export, "--dtype", "fp16")
        self.old = snapshot(output)
        shutil.copytree("out", "start")
        self.succeeds(*self.export, report="counts", **shim)
        self.new = snapshot(output)
        self.assertNotEqual(self.old, self.new)
        return {name: int(count) for name, count in map(str.split, Path("counts").read_text().splitlines())}

    def inject(self, fault):
        shutil.rmtree("out")
        shutil.copytree("start", "out")
        Faults.injected += 1
        done = self.cli(*self.export, fail=fault, **self.shim)
        self.assertIn(done.returncode, (0, 2, -signal.SIGKILL, -signal.SIGINT), fault)
        self.assertTrue(done.returncode != 2 or done.stderr.startswith("ckptscope: "), fault)
        allowed = [self.new] if done.returncode == 0 else [self.old, self.new]
        # Where folders cannot be swapped, the old one lies aside for a moment, and the next run puts it back.
        is_aside = "plain_rename" in self.shim and snapshot(self.output) is None
        self.assertTrue(is_aside or snapshot(self.output) in allowed, fault)
        if done.returncode == -signal.SIGKILL or (is_aside and self.old):
            self.cli(*self.export, fail="create 1 once")
            self.assertTrue(snapshot(self.output) in allowed, fault)
        self.assertLessEqual(set(os.listdir("out")), {Path(self.output).name}, fault)
        return done

    def inject_everywhere(self, counts, operations, actions):
        for operation, action in itertools.product(operations, actions):
            for number in range(1, counts[operation] + 1):
                done = self.inject(f"{operation} {number} {action}")
                if operation != "read" and action in ("once", "lasting"):
                    self.assertEqual(done.returncode, 2, (operation, number))
                    self.assertIn(self.output, done.stderr)
        self.assertEqual(snapshot("in"), self.inputs)

    def test_each_step_of_writing(self):
        for output, has_old, shim in itertools.product(OUTPUTS, (False, True), ({}, {"plain_rename": 1})):
            with self.subTest(output=output, has_old=has_old, **shim):
                counts = self.prepare("sharded-llama-by-folder", output, has_old, **shim)
                self.assertTrue(all(counts.values()), counts)
                operations = ["create", "flush", "close", "rename", *["write"] * (has_old and not shim)]
                self.inject_everywhere(counts, operations, ["once", "lasting", "kill", "interrupt"])

    def test_each_read(self):
        for case in [
            "sharded-llama-by-one-shard",
            "sharded-peft-lora",
            "torch-rezipped-deflate",
            "deepspeed-zero2-bf16-latest",
            "deepspeed-zero3-fp16-lora-step",
            "lightning-files-folder-latest",
            "dcp-zstd",
            "megatron-dist-bf16-distopt-masters",
            "megatron-legacy-bf16-masters-step",
        ]:
            with self.subTest(case):
                output = "out/x" if case.startswith("sharded") else "out/x.pt"
                self.inject_everywhere(self.prepare(case, output, True), ["read"], ["once"])

    def test_a_second_signal_ends_an_export_that_hangs(self):
        self.prepare("torch-zip-state-dict", "out/x.pt", True)
        hang = "kill -TERM $PPID; sleep 1.5; kill -TERM $PPID; sleep 0.5"
        self.assertEqual(self.cli(*self.export, fail=f"write 1 {hang}").returncode, 128 + signal.SIGTERM)
        self.succeeds(*self.export)
        self.assertEqual(snapshot("out"), {"x.pt": self.new})

    def test_a_source_that_changes_midway(self):
        counts = self.prepare("torch-zip-state-dict", "out/x.pt", True)
        source = self.export[1]
        sound = source.read_bytes()
        Path("other").write_bytes(sound[:3000] + bytes(len(sound) - 5000) + sound[-2000:])
        for change in (f"truncate -s 3000 {source}", f"cat other > {source}", f"cp other next; mv next {source}"):
            for number in range(1, counts["read"] + 1):
                source.write_bytes(sound)
                os.utime(source, (0, 0))
                done = self.inject(f"read {number} {change}")
                if "mv" not in change:  # an open file outlives its name
                    self.assertEqual(done.returncode, 2, (change, number))

    def test_room_is_checked_first(self):
        self.prepare("sharded-llama-by-folder", "out/x", True)
        self.refuses("the disk has .* free", *self.export, free_blocks=1, report="counts")
        self.assertIn("write 0\n", Path("counts").read_text())
        self.refuses("Free some space", *self.export, limits={resource.RLIMIT_FSIZE: 2000})
        self.assertEqual(snapshot("out"), {"x": self.new})

    def test_an_input_is_never_the_output(self):
        source = self.take("sharded-llama-by-folder")
        shard = next(source.glob("*.safetensors"))
        os.symlink(shard, "soft.safetensors")
        os.link(shard, "hard.safetensors")
        os.symlink(source, "folder")
        before = snapshot(".")
        for output in (shard, "soft.safetensors", "hard.safetensors", source, "folder", f"folder/{shard.name}"):
            self.refuses("inputs are never written to", "export", source, "-o", output, "--force")
        for command in (["spec", source], ["suggest", source, source]):
            self.refuses("inputs are never written to", *command, "-o", "hard.safetensors", "--force")
        self.assertEqual(snapshot("."), before)

    def test_a_file_that_is_not_read_still_belongs_to_its_checkpoint(self):
        run, model = self.take("deepspeed-zero2-bf16-latest", "ds"), self.take("sharded-llama-by-folder")
        before = snapshot(".")
        for output in (*run.glob("*/*_optim_states.pt"), run / "latest"):
            self.refuses(
                "belongs to an input", "export", run, "--no-masters", "-o", output, "--format=torch", "--force"
            )
        self.refuses("belongs to an input", "spec", model, "-o", model / "config.json", "--force")
        self.assertEqual(snapshot("."), before)

    def test_a_folder_keeps_what_was_edited(self):
        self.prepare("sharded-llama-by-folder", "out/x", True)
        Path("out/x/config.json").write_bytes(self.new["config.json"].replace(b"llama", b"lxama"))
        self.refuses("changed since .config.json", *self.export)

    def test_a_folder_keeps_weights_that_were_trained_in_place(self):
        self.prepare("sharded-llama-by-folder", "out/x", True)
        shard = next(Path("out/x").glob("*.safetensors"))
        trained = self.new[shard.name][:-1] + bytes([self.new[shard.name][-1] ^ 1])
        Path("trained").write_bytes(trained)
        self.refuses(f"changed since .{shard.name}", *self.export, fail=f"write 1 cp trained {shard}")
        self.refuses(f"changed since .{shard.name}", *self.export)
        self.refuses(f"changed since .{shard.name}", *self.export, "--dry-run")
        self.assertEqual(snapshot("out"), {"x": self.new | {shard.name: trained}})

    def test_a_folder_is_replaced_whose_list_has_no_crc_of_the_data(self):
        self.prepare("sharded-llama-by-folder", "out/x", True)
        manifest = json.loads(self.new[".ckptscope-export.json"])
        self.assertTrue(any([record.pop("data_crc32", None) for record in manifest["written"].values()]))
        Path("out/x/.ckptscope-export.json").write_text(json.dumps(manifest))
        self.succeeds(*self.export)

    def test_another_step_is_kept_and_an_export_beside_it_is_not(self):
        self.take("lightning-files-folder-latest")
        run = Path("in/checkpoints")
        for step in (1, 2):
            shutil.copy(run / "epoch=8-step=99.ckpt", f"step{step}.pt")
        for source, output in [(run, run / "epoch=8-step=99.ckpt"), (".", "step1.pt"), ("step2.pt", "step1.pt")]:
            self.refuses("inputs are never written to", "export", source, "-o", output, "--force")
        for _ in range(2):
            self.succeeds("export", "step2.pt", "-o", "step2-fp32.pt", "--force")

    def test_an_output_keeps_its_permissions_and_may_have_a_long_name(self):
        output = Path("x" * 250 + ".pt")
        output.touch(0o600)
        self.succeeds("export", self.take("torch-zip-state-dict"), "-o", output, "--force")
        self.assertEqual(output.stat().st_mode & 0o777, 0o600)

    def test_a_folder_keeps_what_no_export_wrote(self):
        self.prepare("sharded-llama-by-folder", "out/x", True)
        self.refuses("notes.txt", *self.export, fail="write 1 echo mine > out/x/notes.txt")
        self.refuses("notes.txt", *self.export)
        self.assertEqual(snapshot("out"), {"x": self.new | {"notes.txt": b"mine\n"}})


unittest.main()
