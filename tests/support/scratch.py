"""Shared by the tests in frameworks/ and safety/, so it must not import PyTorch."""

import json
import os
import tempfile
import unittest
from pathlib import Path

CORPUS = Path(__file__).resolve().parents[1] / "fixtures/corpus"


def safetensors_header(sizes, dtype, element_bytes):
    """All that comes before the data in a file of vectors with these sizes, by key."""
    header, end = {}, 0
    for key, size in sizes.items():
        header[key] = {"dtype": dtype, "shape": [size], "data_offsets": [end, end := end + element_bytes * size]}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text


class ScratchCase(unittest.TestCase):
    """Runs in a scratch folder of its own."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(scratch.name)
