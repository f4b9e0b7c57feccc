"""Shared by the tests that run the command line on bad files and failing disks. They need no PyTorch."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from scratch import CORPUS, ScratchCase, safetensors_header


def snapshot(path):
    """The bytes of a file, or of all below a folder; None if there is neither."""
    path = Path(path)
    if path.is_dir():
        return {each.name: snapshot(each) for each in path.iterdir()}
    return path.read_bytes() if path.exists() else None


def write_safetensors(path, keys):
    Path(path).write_bytes(safetensors_header(dict.fromkeys(keys, 1), "U8", 1) + bytes(len(keys)))


class Sandbox(ScratchCase):
    def take(self, case, folder="in"):
        """Copies a case of the corpus, and returns the path to open."""
        shutil.copytree(CORPUS / case, folder)
        return Path(folder, json.loads(Path(folder, "case.json").read_text())["open"])

    def cli(self, *arguments, limits=None, **shim):
        """`shim` has the settings of tests/support/io_shim.cpp, in lower case and without their prefix."""
        settings = {f"IO_SHIM_{name.upper()}": str(value) for name, value in shim.items()}
        settings |= {"LD_PRELOAD": os.environ["IO_SHIM"]} if shim else {}

        def restrict():
            for kind, limit in (limits or {}).items():
                resource.setrlimit(kind, (limit, limit))

        return subprocess.run(
            [os.environ["CKPTSCOPE"], *map(str, arguments)],
            env=os.environ | settings,
            preexec_fn=restrict if limits else None,
            capture_output=True,
            encoding="utf-8",
            timeout=200,
        )

    def succeeds(self, *arguments, **settings):
        done = self.cli(*arguments, **settings)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def refuses(self, words, *arguments, **settings):
        done = self.cli(*arguments, **settings)
        self.assertEqual(done.returncode, 2, done.stderr)
        self.assertRegex(done.stderr, words)
