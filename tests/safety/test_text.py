"""Text opens however it was saved, and a mistake in it gets its line."""

import unittest
from pathlib import Path

from sandbox import Sandbox, write_safetensors

SAVINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: (text + "\n").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank lines": lambda text: (text + "\n\n \n").encode(),
}
RULES = r"""{"version": 1, "rules": [
{"rule": "drop", "keys": "x,{0}", "note": "\"]"},

{"rule": "map", "from": "é", "to": "c"}
]}"""
SPEC = '{\n"a": {"dtype": "U8", "shape": [1]},\n"c": {"dtype": "U8", "shape": [1]}\n}'
ERROR = 'Missing key(s) in state_dict: "c". \nUnexpected key(s) in state_dict: "é". \nMissing keys:\n  - d.e\n'


class Text(Sandbox):
    def assert_any_saving_does(self, path, text, *arguments):
        Path(path).write_text(text, encoding="utf-8")
        clean = self.cli(*arguments, "--json")
        self.assertLess(clean.returncode, 2, clean.stderr)
        for name, save in SAVINGS.items():
            Path(path).write_bytes(save(text))
            self.assertEqual(self.cli(*arguments, "--json").stdout, clean.stdout, f"{path}, {name}")

    def test_text_as_people_save_it(self):
        write_safetensors("w", ["a", "é"])
        self.assert_any_saving_does("spec.json", SPEC, "diff", "w", "spec.json")
        self.assert_any_saving_does("rules.json", RULES, "diff", "w", "spec.json", "--rules", "rules.json")
        self.assert_any_saving_does("error.txt", ERROR, "diff", "w", "error.txt")
        for case, pattern in [
            ("deepspeed-zero2-bf16-latest", "latest"),
            ("megatron-legacy-virtual-pipeline", "latest_checkpointed_iteration.txt"),
            ("sharded-llama-by-folder", "*.index.json"),
        ]:
            source = self.take(case, case)
            path = next(source.glob(pattern))
            self.assert_any_saving_does(path, path.read_text(), "ls", source)

    def test_an_error_that_ends_at_a_key_may_be_cut(self):
        write_safetensors("w", ["a"])
        whole = 'Missing key(s) in state_dict: "b", "c". '
        for text, is_doubted in [(whole, False), (f'"{whole}"', False), (whole[:-2], True), (whole[:-7] + "\n", True)]:
            Path("error.txt").write_text(text)
            self.assertEqual("may be cut off" in self.cli("diff", "w", "error.txt").stdout, is_doubted, text)

    def test_a_mistake_gets_its_line(self):
        write_safetensors("w", ["a"])
        for save in SAVINGS.values():
            for old, new, words in [
                ('"map"', '"mop"', "line 4, rule 2: .*mop"),
                ('"c"}', '"c"', "line 5"),
                ('"to"', '"from"', "'from' occurs twice.* line 4"),
                ('"version": 1, ', "", 'lacks "version"'),
                ("1", "2", "version 2.*newer ckptscope"),
            ]:
                Path("rules.json").write_bytes(save(RULES.replace(old, new)))
                self.refuses(f"rules.json: .*{words}", "diff", "w", "w", "--rules", "rules.json")
            Path("spec.json").write_bytes(save(SPEC.replace('"c": {"dtype": "U8"', '"c": {"dtype": "byte"')))
            self.refuses("spec.json: line 3: 'c' has the unknown dtype", "diff", "w", "spec.json")


unittest.main()
