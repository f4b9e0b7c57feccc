"""The installed headers are enough for a client: none of them includes a private one."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = re.findall(r"^core/.*", (ROOT / "packaging/public-headers.txt").read_text(), re.MULTILINE)


class PublicHeaders(unittest.TestCase):
    def test_they_include_only_each_other(self):
        self.assertTrue(PUBLIC)
        for header in PUBLIC:
            included = re.findall(r'^#include "(.*)"', (ROOT / header).read_text(), re.MULTILINE)
            self.assertEqual(set(included) - set(PUBLIC), set(), f"{header} is installed, and these are not")


unittest.main()
