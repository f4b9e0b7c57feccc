"""Names from a file stay inside its folder, while the links of the Hub's cache are followed."""

import json
import os
import unittest
from pathlib import Path

from sandbox import Sandbox, write_safetensors


class Paths(Sandbox):
    def test_an_index_cannot_lead_outside(self):
        write_safetensors("secret", ["a"])
        os.makedirs("model/sub")
        for name in ("../secret", "sub/../../secret", str(Path("secret").resolve())):
            Path("model/model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": name}}))
            self.refuses("outside its folder", "ls", "model")

        source = self.take("dcp-zstd")
        (source / ".metadata").write_bytes(
            (source / ".metadata").read_bytes().replace(b"__0_0.distcp", b"../../secret")
        )
        self.refuses("outside its folder", "ls", source)

    def test_links_of_the_hub_are_followed(self):
        source = self.take("sharded-llama-by-folder")
        os.makedirs("hub/snapshots/1")
        for number, path in enumerate(source.iterdir()):
            path.rename(f"hub/{number}")
            os.symlink(f"../../{number}", f"hub/snapshots/1/{path.name}")
        self.succeeds("compare", "hub/snapshots/1", "in/expected.safetensors")


unittest.main()
