"""A training run whose files are damaged or contradict each other is refused, with the reason."""

import re
import unittest

from sandbox import Sandbox


class Damage(Sandbox):
    def test_a_message_goes_on_after_a_zero_byte(self):
        run = self.take("deepspeed-zero2-bf16-latest")
        (run / "latest").write_bytes(bytes(2))
        self.refuses(r"\\x00\\x00'.*--step", "ls", run)

    def test_a_lost_optimizer_file_leaves_the_copies(self):
        run = self.take("deepspeed-zero2-bf16-latest")
        for path in run.glob("*/*rank_1_*_optim_states.pt"):
            path.write_bytes(path.read_bytes()[:500])
        self.refuses("--no-masters", "export", run, "-o", "out.pt")
        self.succeeds("export", run, "-o", "out.pt", "--no-masters")
        (run / "latest").write_text("\n")
        self.refuses("latest: it is empty", "ls", run)

    def test_a_wrong_count_of_experts_loses_none(self):
        run = self.take("megatron-legacy-moe-tp2-ep2-release")
        for path in run.rglob("*.pt"):
            path.write_bytes(
                re.sub(rb"(?s)(num_experts(?:q.|r....)K)\x04", lambda found: found[1] + b"\2", path.read_bytes())
            )
        self.refuses("args give 2 experts", "export", run, "-o", "out.pt")


unittest.main()
