"""The core names no flag or command of the command line, since the window shows its messages too."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def texts_in(path):
    return re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub(r"^ *//.*", "", path.read_text(), flags=re.MULTILINE))


class Wording(unittest.TestCase):
    def test_core_names_no_flag(self):
        declared = " ".join(texts_in(ROOT / "app/cli/command_line.cpp"))
        flags = set(re.findall(r"--[a-z][\w-]+", declared))
        self.assertIn("--allow-partial", flags)
        # The first writes a command to copy, and the others call the Python helper and aws, with flags of their own.
        sources = [
            path
            for path in (ROOT / "core").rglob("*.*")
            if path.stem not in ("shell_command", "python_model", "profile")
        ]
        for path in sources:
            for text in texts_in(path):
                self.assertFalse(flags & set(re.findall(r"--[\w-]+", text)) or "`ckptscope " in text, f"{path}: {text}")


unittest.main()
