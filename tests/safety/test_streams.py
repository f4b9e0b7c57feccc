"""A command whose standard output or error cannot be written exits with 2."""

import os
import subprocess
import unittest

from sandbox import Sandbox, write_safetensors


class FullStreams(Sandbox):
    def run_with_full(self, stream, *arguments):
        with open("/dev/full", "w") as full:
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: full}
            return subprocess.run([os.environ["CKPTSCOPE"], *arguments], text=True, **streams)

    def assert_reports(self, *arguments):
        done = self.run_with_full("stdout", *arguments)
        self.assertEqual(done.returncode, 2, (arguments, done.stderr))
        self.assertRegex(done.stderr, "standard output.*(?i:space)")

    def test_output_of_many_lengths(self):
        for keys in range(1, 500, 7):
            write_safetensors("w", [f"{'k' * (keys % 23)}.{i}x" for i in range(keys)])
            for arguments in (["ls", "w", "--flat"], ["ls", "w", "--json"], ["spec", "w"]):
                self.assert_reports(*arguments)

    def test_every_command(self):
        write_safetensors("w", [f"layer{i}x.weight" for i in range(300)])
        for command in ("diff", "suggest", "compare", "rules"):
            self.assert_reports(command, "w", "w")
        for arguments in (["check", "w"], ["export", "w", "-o", "out.pt"], ["spec", "--snippet"]):
            self.assert_reports(*arguments)
        for arguments in (["--help"], ["export", "--help"], ["--version"]):
            self.assert_reports(*arguments)

    def test_a_warning_that_is_lost(self):
        write_safetensors("w", ["a"])
        export = ["export", "w", "-o", "out.pt", "--force"]
        self.assertEqual(self.run_with_full("stderr", *export).returncode, 0)
        unused = '--rule={"rule": "drop", "keys": "b"}'
        self.assertIn("warning", self.cli(*export, unused).stderr)
        self.assertEqual(self.run_with_full("stderr", *export, unused).returncode, 2)
        self.assertEqual(self.run_with_full("stderr", "ls", "absent").returncode, 2)


unittest.main()
