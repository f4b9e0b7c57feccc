"""Odd keys are reported like any other, and cannot drive the terminal."""

import json
import re
import unittest

from sandbox import Sandbox, write_safetensors


class Keys(Sandbox):
    def test_keys_that_no_pattern_spells_are_still_reported(self):
        write_safetensors("w", ["w"])
        for key in ("a..b", "", "a.", ".a"):
            write_safetensors("m", ["w", key])
            for sides in (["w", "m"], ["m", "w"]):
                self.assertTrue(json.loads(self.cli("diff", *sides, "--json").stdout)["findings"])

    def test_keys_cannot_drive_the_terminal(self):
        keys = [f"a{control}2J.weight" for control in ("\x1b[", "\x9b", "\r", "\x07", "\x7f", "\u202e")]
        write_safetensors("w", keys)
        write_safetensors("m", ["model." + key for key in keys])
        rules = [
            f"--rule={json.dumps({'rule': 'map', 'from': key, 'to': 'model.' + key, 'syntax': 'prefix'})}"
            for key in keys
        ]
        listings = [(0, ["ls", "w"]), (1, ["diff", "w", "m"]), (0, ["suggest", "w", "m"]), (0, ["check", "w"])]
        listings += [(1, ["compare", "w", "m"]), (2, ["export", "w", "--model", "m", "-o", "out.pt"])]
        commands = [*listings, *((code, [*command, "--json"]) for code, command in listings)]
        commands += [(0, ["ls", "w", "--all"]), (0, ["spec", "w"])]
        commands += [(0, ["rules", "w", "m", *rules, "--as", form]) for form in ("file", "command", "python", "funasr")]
        for code, command in commands:
            done = self.cli(*command)
            self.assertEqual(done.returncode, code, (command, done.stderr))
            self.assertIsNone(re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", done.stdout + done.stderr), command)
        self.assertEqual(list(json.loads(self.succeeds("spec", "w"))), keys)


unittest.main()
