"""Names from a file stay inside its folder and off the terminal's controls, and text opens however it was saved."""

import json
import os
import re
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

    def test_a_mistake_gets_its_line(self):
        write_safetensors("w", ["a"])
        for save in SAVINGS.values():
            for old, new, words in [
                ('"map"', '"mop"', "line 4, rule 2: .*mop"),
                ('"c"}', '"c"},', "line 5"),
                ('"to"', '"from"', "'from' occurs twice.* line 4"),
                ("1", "2", "version 2.*newer ckptscope"),
            ]:
                Path("rules.json").write_bytes(save(RULES.replace(old, new)))
                self.refuses(f"rules.json: .*{words}", "diff", "w", "w", "--rules", "rules.json")
            Path("spec.json").write_bytes(save(SPEC.replace('"c": {"dtype": "U8"', '"c": {"dtype": "byte"')))
            self.refuses("spec.json: line 3: 'c' has the unknown dtype", "diff", "w", "spec.json")

    def test_keys_that_no_pattern_spells_are_still_reported(self):
        write_safetensors("w", ["w"])
        for key in ("a..b", "", "a.", ".a"):
            write_safetensors("m", ["w", key])
            for sides in (["w", "m"], ["m", "w"]):
                self.assertTrue(json.loads(self.cli("diff", *sides, "--json").stdout)["findings"])

    def test_a_message_goes_on_after_a_zero_byte(self):
        run = self.take("deepspeed-zero2-bf16-latest")
        (run / "latest").write_bytes(bytes(2))
        self.refuses(r"\\x00\\x00'.*--step", "ls", run)

    def test_a_wrong_count_of_experts_loses_none(self):
        run = self.take("megatron-legacy-moe-tp2-ep2-release")
        for path in run.rglob("*.pt"):
            path.write_bytes(
                re.sub(rb"(?s)(num_experts(?:q.|r....)K)\x04", lambda found: found[1] + b"\2", path.read_bytes())
            )
        self.refuses("args give 2 experts", "export", run, "-o", "out.pt")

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

    def test_keys_cannot_drive_the_terminal(self):
        keys = [f"a{control}2J.weight" for control in ("\x1b[", "\x9b", "\r", "\x07", "\x7f", "\u202e")]
        write_safetensors("w", keys)
        write_safetensors("m", ["model." + key for key in keys])
        rules = [
            f"--rule={json.dumps({'rule': 'map', 'from': key, 'to': 'model.' + key, 'syntax': 'prefix'})}"
            for key in keys
        ]
        listings = [["ls", "w"], ["diff", "w", "m"], ["suggest", "w", "m"], ["check", "w"], ["compare", "w", "m"]]
        listings.append(["export", "w", "--model", "m", "-o", "out.pt"])
        commands = [*listings, *([*each, "--json"] for each in listings), ["ls", "w", "--all"], ["spec", "w"]]
        commands += [["rules", "w", "m", *rules, "--as", form] for form in ("file", "command", "python", "funasr")]
        for command in commands:
            done = self.cli(*command)
            self.assertIsNone(re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", done.stdout + done.stderr), command)
        self.assertEqual(list(json.loads(self.succeeds("spec", "w"))), keys)


unittest.main()
