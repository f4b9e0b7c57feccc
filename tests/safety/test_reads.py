"""How many calls an export takes to read its input, which is what network storage feels."""

import json
import unittest
from array import array
from pathlib import Path

from sandbox import Sandbox
from scratch import safetensors_header


class Reads(Sandbox):
    def reads_of(self, *arguments):
        done = self.cli("export", *arguments, "-o", "out.safetensors", "--force", "--no-sync", report="counts")
        self.assertEqual(done.returncode, 0, done.stderr)
        return int(dict(map(str.split, Path("counts").read_text().splitlines()))["read"])

    def test_alternating_columns_are_read_in_large_runs(self):
        values = array("f", range(1 << 21))
        Path("in.safetensors").write_bytes(safetensors_header({"w": len(values)}, "F32", 4) + values.tobytes())
        swapped = array("f", values)
        swapped[0::2], swapped[1::2] = values[1::2], values[0::2]
        for shape in ([1024, 2048], [len(values)]):
            groups = {"dim": -1, "groups": shape[-1] // 2}
            rules = [
                {"rule": "reshape", "keys": "w", "shape": shape},
                {"rule": "split", "from": "w", "to": ["gate", "up"]} | groups,
                {"rule": "concat", "from": ["up", "gate"], "to": "swapped"} | groups,
            ]
            flags = [word for rule in rules for word in ("--rule", json.dumps(rule))]
            self.assertLessEqual(self.reads_of("in.safetensors", *flags), 16 * len(values.tobytes()) >> 20)
            self.assertTrue(Path("out.safetensors").read_bytes().endswith(swapped.tobytes()))

    def test_a_piece_of_a_distributed_checkpoint_takes_a_few_reads(self):
        source = self.take("dcp-2d-mesh-bf16")
        pieces = sum(path.read_bytes().count(b"PK\x05\x06") for path in source.glob("*.distcp"))
        self.assertLessEqual(self.reads_of(source), 4 * pieces)


if __name__ == "__main__":
    unittest.main()
