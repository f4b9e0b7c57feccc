"""The installed headers are enough for a client: none of them includes a private one."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LINES = re.findall(r"^(core/[^:\n]*):?(.*)", (ROOT / "packaging/public-headers.txt").read_text(), re.MULTILINE)
PUBLIC = [header for header, moved_to in LINES if not moved_to]


class PublicHeaders(unittest.TestCase):
    def test_they_include_only_each_other(self):
        self.assertTrue(PUBLIC)
        for header in PUBLIC:
            included = re.findall(r'^#include "(.*)"', (ROOT / header).read_text(), re.MULTILINE)
            self.assertEqual(set(included) - set(PUBLIC), set(), f"{header} is installed, and these are not")

    def test_moved_ones_forward_to_installed_ones(self):
        for header, moved_to in LINES:
            self.assertEqual(set(moved_to.split()) - set(PUBLIC), set(), header)
            self.assertEqual((ROOT / header).exists(), not moved_to, header)


unittest.main()
