"""The manual's links and the paths that it names lead somewhere."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(unittest.TestCase):
    def test_links(self):
        for page in PAGES:
            links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())
            for name, anchor in links:
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name} links to {name}")
                if anchor:
                    self.assertIn(anchor, anchors_of(target), f"{page.name} links to {name}")

    def test_paths(self):
        text = "".join(page.read_text() for page in PAGES)
        paths = re.findall(r"[` ]((?:core|app|tests|resources|packaging)/[\w./*-]*[\w*])", text)
        self.assertTrue(paths)
        self.assertEqual([path for path in paths if "READER" not in path and not any(ROOT.glob(path))], [])


unittest.main()
