"""Exports that are killed and go on, and exports in parts. The output is the old one or the whole new one."""

import json
import os
import random
import shutil
import struct
import unittest
from pathlib import Path

from remote_case import RemoteCase, safetensors_header, snapshot, write_weights


class Unfinished(RemoteCase):
    def setUp(self):
        super().setUp()
        write_weights("w.safetensors", 30)
        Path("to").mkdir()

    def kill(self, *arguments, action="kill"):
        done = self.cli("export", "w.safetensors", *arguments, fail=f"write 30 {action}")
        self.assertEqual(done.returncode, -9 if action == "kill" else 2, done.stderr)

    def resumed_bytes(self, output, *arguments):
        report = json.loads(
            self.succeeds("export", "w.safetensors", "-o", f"to/{output}", *arguments, "--resume", "--json")
        )
        self.assertTrue(snapshot("to") == {output: self.exported("w.safetensors", *arguments, output=output)})
        shutil.rmtree("to")
        Path("to").mkdir()
        return report["resumed_bytes"]

    def draft(self):
        return next(Path("to").glob(".*/new"))

    def part(self, part, *arguments):
        return self.cli("export", "w.safetensors", "-o", "to/out.pt", "--force", "--part", part, *arguments)

    def test_each_format_goes_on(self):
        for output, *arguments in (["out.safetensors"], ["out.pt"], ["out", "--max-shard-size", "7MB"]):
            self.kill("-o", f"to/{output}", *arguments)
            self.assertGreater(self.resumed_bytes(output, *arguments), 10e6)

    def test_what_is_kept_is_not_written_again(self):
        self.kill("-o", "to/out.safetensors")
        self.succeeds("export", "w.safetensors", "-o", "to/out.safetensors", "--resume", report="counts")
        self.assertLess(int(dict(map(str.split, Path("counts").read_text().splitlines()))["write"]), 20)

    def test_only_the_rest_needs_room(self):
        self.kill("-o", "to/out.safetensors")
        rest = max(os.path.getsize("w.safetensors") - self.draft().stat().st_blocks * 512, 0)
        blocks = rest // os.statvfs("to").f_frsize + 8
        self.succeeds("export", "w.safetensors", "-o", "to/out.safetensors", "--resume", free_blocks=blocks)

    def test_a_stopped_export_keeps_its_draft_only_if_it_may_be_resumed(self):
        for action in ("interrupt", "lasting"):
            self.kill("-o", "to/out.pt", action=action)
            self.assertEqual(os.listdir("to"), [])
            self.kill("-o", "to/out.pt", "--resume", action=action)
            self.assertGreater(self.resumed_bytes("out.pt"), 10e6)

    def test_other_rules_start_afresh(self):
        self.kill("-o", "to/out.pt")
        self.assertEqual(self.resumed_bytes("out.pt", "--rule", '{"rule": "swap-halves", "keys": "w0", "dim": 0}'), 0)

    def test_another_source_of_the_same_size_and_time_starts_afresh(self):
        self.kill("-o", "to/out.pt")
        before = os.stat("w.safetensors")
        write_weights("w.safetensors", 30, seed=1)
        os.utime("w.safetensors", ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(self.resumed_bytes("out.pt"), 0)

    def test_bytes_that_did_not_reach_the_disk_are_written_again(self):
        self.kill("-o", "to/out.pt")
        with open(self.draft(), "r+b") as draft:
            draft.seek(1_000_000)
            draft.write(bytes(4096))
            draft.truncate(11_000_000)
        self.assertLess(self.resumed_bytes("out.pt"), 9e6)

    def test_parts_in_any_order_number_and_repetition(self):
        wanted = self.exported("w.safetensors", output="out.pt")
        for count in (1, 3, 7, 40):
            Path("to/out.pt").write_text("old")
            self.assertEqual(self.part("prepare").returncode, 0)
            indices = random.Random(count).sample(range(count), count)
            for index in [*indices[:2], *indices]:
                self.assertEqual(self.part(f"{index}/{count}").returncode, 0)
            self.assertEqual(snapshot("to/out.pt"), b"old")
            self.assertEqual(self.part("publish").returncode, 0)
            for late in (f"0/{count}", "publish"):
                self.assertIn("has no draft", self.part(late).stderr)
            self.assertTrue(snapshot("to") == {"out.pt": wanted})

    def test_a_missing_or_damaged_part_is_not_published(self):
        self.part("prepare")
        self.part("0/2")
        self.assertRegex(self.part("publish").stderr, "missing or damaged, starting in 'w5'.*--resume")
        self.part("1/2")
        with open(self.draft(), "r+b") as draft:
            draft.seek(4_000_000)
            draft.write(b"damage")
        self.assertRegex(self.part("publish").stderr, "missing or damaged, starting in 'w1'")
        self.assertFalse(Path("to/out.pt").exists())
        self.part("0/2")
        self.assertEqual(self.part("publish").returncode, 0)
        self.assertTrue(snapshot("to/out.pt") == self.exported("w.safetensors", output="out.pt"))

    def test_a_part_of_a_changed_source_is_refused(self):
        self.part("prepare")
        self.part("0/2")
        write_weights("w.safetensors", 30, seed=1)
        self.assertIn("they have changed", self.part("1/2").stderr)

    def test_what_a_part_has_found_is_reported_in_the_end(self):
        Path("w.safetensors").write_bytes(safetensors_header({"w": 2}, "F32", 4) + struct.pack("2f", 1, float("nan")))
        for part in ("prepare", "0/1", "0/1"):
            self.part(part)
        self.assertIn("holds NaN: 1 in w", self.part("publish").stderr)


if __name__ == "__main__":
    unittest.main()
