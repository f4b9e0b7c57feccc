"""An export on a failing disk: the inputs stay, the target is the old or the whole new one, and nothing is left."""

import json
import os
import resource
import shutil
import signal
import unittest
from pathlib import Path

from failing_disk import OUTPUTS, FailingDisk
from sandbox import snapshot


class Faults(FailingDisk):
    def test_a_failed_write_keeps_the_old_output(self):
        for output in OUTPUTS:
            with self.subTest(output):
                counts = self.prepare("sharded-llama-by-folder", output, True)
                self.inject_everywhere(counts, ["flush", "rename"], ["once", "kill"])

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
