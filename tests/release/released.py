"""Shared by the tests of the released command line."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from scratch import ScratchCase

STORED = Path(__file__).resolve().parent / "stored"


def read_json(path):
    return json.loads(Path(path).read_text())


def tensors_in(*paths):
    """Each key's dtype, shape and bytes, read from safetensors files without the product."""
    tensors = {}
    for path in paths:
        data = Path(path).read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        for key, entry in json.loads(data[8:start]).items():
            if key != "__metadata__":
                first, last = entry["data_offsets"]
                tensors[key] = (entry["dtype"], entry["shape"], data[start + first : start + last])
    return tensors


class ReleasedCase(ScratchCase):
    """Runs in a copy of stored/."""

    def setUp(self):
        super().setUp()
        shutil.copytree(STORED, ".", dirs_exist_ok=True)

    def cli(self, line, status=0):
        done = subprocess.run([os.environ["CKPTSCOPE"], *shlex.split(line)], capture_output=True, text=True)
        self.assertEqual(done.returncode, status, f"{line}\n{done.stderr}")
        return done.stdout

    def report(self, line, status=0):
        return json.loads(self.cli(line + " --json", status))
