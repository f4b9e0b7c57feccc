"""Each system call of an export fails in turn."""

import itertools
import unittest

from failing_disk import OUTPUTS, FailingDisk


class EveryFault(FailingDisk):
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


unittest.main()
