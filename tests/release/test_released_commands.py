"""The released flags, exit codes and JSON fields stay. More may be added."""

import os
import re
import shlex
import struct
import subprocess
import sys
import unittest
import zipfile
from pathlib import Path

from released import ReleasedCase, read_json, tensors_in

PORT = "--rules suggested.json"
DROP = """--rule '{"rule": "drop", "keys": "extra"}'"""
UNUSED = """--rule '{"rule": "map", "from": "absent", "to": "x"}'"""
# Between them, these print each documented field.
REPORTS = {
    "ls trained.pt --all": 0,
    "ls run": 0,
    "ls meta.pt --all": 0,
    "ls unknown.safetensors": 0,
    "ls spec.json": 0,
    "diff trained.pt model.pt": 1,
    f"diff other.pt model.pt {DROP} {UNUSED} --excludes head.bias": 1,
    f"diff trained.pt model.pt {PORT} --root ema": 0,
    "diff base.safetensors error.txt": 1,
    """diff base.safetensors error.txt --rule '{"rule": "copy", "from": "proj", "to": "new"}'""": 0,
    "suggest trained.pt model.pt": 0,
    "suggest other.pt model.pt": 0,
    "export other.pt --model model.pt --fill model -o filled.pt": 0,
    "export other.pt --model model.pt --allow-partial -o partial.pt": 0,
    "check other.pt": 1,
    "check base.safetensors": 0,
    "check cut.pt": 1,
    f"compare trained.pt model.pt {PORT} --root ema": 1,
    "compare other.pt model.pt": 1,
}
JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


def fields_of(value, path=""):
    """Such as `.tensors[].shape[]: number`, for all that `value` holds."""
    fields = {f"{path}: {JSON_TYPES.get(type(value), 'null')}"}
    if isinstance(value, dict):
        fields.update(*(fields_of(each, f"{path}.{name}") for name, each in value.items()))
    elif isinstance(value, list):
        fields.update(*(fields_of(each, f"{path}[]") for each in value))
    return fields


def flags_in(help_text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z0-9-]*", help_text))


class Json(ReleasedCase):
    def test_fields_keep_their_names_and_types(self):
        released = read_json("json_fields.json")
        for line, status in REPORTS.items():
            with self.subTest(line):
                self.assertEqual(set(released[line]) - fields_of(self.report(line, status)), set())

    def test_statuses_keep_their_names(self):
        report = self.report(f"diff other.pt model.pt {DROP} --excludes head.bias", 1)
        statuses = [row["status"] for row in report["keys"]]
        self.assertEqual(statuses, ["matched", "shape_mismatch", "matched", "missing", "excluded"])
        self.assertEqual(report["dropped"], ["extra"])
        self.assertEqual([each["kind"] for each in self.report("check other.pt", 1)["problems"]], ["non_finite"])


class Flags(ReleasedCase):
    def exported(self, arguments):
        self.cli(f"export {arguments} -o out.safetensors --force --no-sync")
        return tensors_in("out.safetensors")

    def test_help_offers_each(self):
        for command, flags in read_json("flags.json")["ckptscope"].items():
            self.assertEqual(set(flags) - flags_in(self.cli(f"{command} --help")), set(), command)
        self.assertRegex(self.cli("--version"), r"\d+\.\d+\.\d+")

    def test_the_window_offers_each(self):
        window = Path(os.environ["CKPTSCOPE"]).with_name("ckptscope-gui")
        if not window.exists():
            self.skipTest("the window is not built")
        offscreen = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
        offered = flags_in(subprocess.check_output([window, "--help"], env=offscreen, text=True))
        self.assertEqual(set(read_json("flags.json")["ckptscope-gui"]) - offered, set())

    def test_each_command_takes_those_for_opening(self):
        opening = "--root . --step 1 --no-masters --threads 2"
        model = "--model-root . --model-step 1"
        for line in ["ls run --all --flat", "check run", "spec run", f"export run -o out.pt --model run {model}"]:
            self.cli(f"{line} {opening}")
        for command in ["diff", "suggest", "compare", "rules"]:
            self.cli(f"{command} run run {opening} {model}")
        self.cli("compare run run --step 1", 1)
        self.assertEqual(self.exported("run --step 1")["w"][2], struct.pack("<2f", 1, 1))
        self.assertEqual(self.exported("run")["w"][2], struct.pack("<2f", 2, 2))

    def test_each_command_takes_those_for_rules(self):
        for number, (source, rules) in enumerate(
            [
                ("float8.safetensors", "--dequantize"),
                ("lora.pt", "--lora-alpha 4"),
                ("base.safetensors", "--merge-lora adapter"),
                ("trained.pt", PORT),
                ("other.pt", DROP),
                ("trained.pt", "--scope-map module.,None"),
            ]
        ):
            with self.subTest(rules):
                wanted = f"rules_flag_{number}.safetensors"
                self.assertEqual(self.exported(f"{source} {rules}"), tensors_in(wanted))
                for command in ["diff", "suggest", "compare", "rules"]:
                    self.cli(f"{command} {source} {wanted} {rules}")

    def test_export_types(self):
        self.exported("model.pt --dtype fp16")
        os.rename("out.safetensors", "half.safetensors")
        for arguments, dtype in [
            ("half.safetensors", "F32"),
            ("half.safetensors --dtype fp32 --round-to-bf16 --trust-masters", "F32"),
            ("half.safetensors --dtype bf16", "BF16"),
            ("half.safetensors --dtype keep", "F16"),
            ("model.pt --dtype model --model half.safetensors", "F16"),
        ]:
            self.assertEqual({each[0] for each in self.exported(arguments).values()}, {dtype}, arguments)

    def test_export_formats(self):
        for name in ["a.pt", "a.pth", "a.bin", "a.ckpt", "a.x --format torch"]:
            self.cli(f"export model.pt --output {name}")
            self.assertTrue(zipfile.is_zipfile(name.split()[0]))
        self.cli("export model.pt -o b.x --format safetensors")
        self.cli("export model.pt -o c.x --format folder --max-shard-size 100")
        self.assertEqual(tensors_in("b.x"), tensors_in(*Path("c.x").glob("model-0*.safetensors")))
        for wrap in ["state_dict", "lightning"]:
            self.cli(f"export trained.pt -o {wrap}.ckpt --wrap {wrap}")
            self.assertEqual(self.report(f"ls {wrap}.ckpt")["root"], "state_dict")

    def test_export_of_keys_that_do_not_load(self):
        self.cli("export other.pt --model model.pt -o out.pt", 2)
        self.assertEqual(len(self.exported("other.pt --model model.pt --allow-partial")), 2)
        self.assertEqual(len(self.exported("other.pt --model model.pt --fill model")), 5)
        self.assertEqual(len(self.exported("model.pt --model model.pt --excludes norm.,head.b --allow-partial")), 2)
        self.assertEqual(len(self.exported("other.pt --model spec.json --fill other.pt folder")), 5)

    def test_existing_outputs(self):
        self.cli("export model.pt -o out.pt --dry-run")
        self.assertFalse(Path("out.pt").exists())
        for line in ["export model.pt -o old.pt", "spec model.pt -o old.pt", "suggest trained.pt model.pt -o old.pt"]:
            Path("old.pt").write_bytes(b"old")
            self.cli(line, 2)
            self.cli("export model.pt -o old.pt --skip-existing")
            self.assertEqual(Path("old.pt").read_bytes(), b"old")
            self.cli(line.replace(" -o ", " --output ") + " --force")
            self.assertNotEqual(Path("old.pt").read_bytes(), b"old")

    def test_compare(self):
        shifted = f"compare trained.pt model.pt {PORT} --root ema --all"
        for order in ["largest", "relative", "cosine"]:
            self.cli(f"{shifted} --sort {order} --atol 0.5", 1)
        self.cli(f"{shifted} --atol 1")
        self.cli("compare run run --step 1 --rtol 0.5")

    def test_rules_forms(self):
        line = f"rules trained.pt model.pt {PORT} --as"
        self.assertEqual(shlex.split(self.cli(f"{line} command"))[:2], ["ckptscope", "export"])
        self.assertIn("def convert(", self.cli(f"{line} python"))
        self.assertRegex(self.cli(f"{line} funasr"), r"^scope_map: .*\nexcludes: ")
        self.assertIn('"version": 1', self.cli(f"{line} file"))

    def test_spec_from_python(self):
        compile(self.cli("spec --snippet"), "snippet", "exec")
        python = f"--python model.py:build --interpreter {shlex.quote(sys.executable)}"
        self.cli(f"""spec {python} --kwargs '{{"width": 2}}' --values -o narrow.pt""")
        self.assertEqual(self.exported("narrow.pt")["embed.weight"][1], [6, 2])

    def test_errors_exit_with_2(self):
        for line in ["", "frobnicate", "ls", "ls model.pt --unknown", "ls absent.pt", "ls cut.pt", "diff model.pt"]:
            self.assertEqual(self.cli(line, 2), "")
        self.cli("export model.pt -o model.pt --force", 2)
        self.cli("export model.pt -o out.pt --dtype fp12", 2)
        self.cli("diff model.pt model.pt --rules spec.json", 2)


if __name__ == "__main__":
    unittest.main()
