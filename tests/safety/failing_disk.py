"""Runs an export whose nth system call fails, and checks what is left."""

import itertools
import os
import shutil
import signal
from pathlib import Path

from sandbox import Sandbox, snapshot

OUTPUTS = {"out/x.safetensors": [], "out/x.pt": [], "out/x": ["--max-shard-size", "20KB"]}


class FailingDisk(Sandbox):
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
        type(self).injected += 1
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
