"""Files that the release wrote or shipped keep their meaning."""

import json
import unittest
from pathlib import Path

from released import ReleasedCase, read_json, tensors_in

MODEL = {"embed.weight": [6, 4], "norm.weight": [4], "norm.bias": [4], "head.weight": [6, 4], "head.bias": [6]}


class Rules(ReleasedCase):
    def test_every_kind_and_field_gives_the_same_tensors(self):
        for name, inputs in [
            ("every_rule", "parts.safetensors --model parts_model.safetensors --fill model"),
            ("adapter_rule", "base.safetensors"),
        ]:
            self.cli(f"export {inputs} --rules {name}.json -o out.safetensors --force")
            self.assertEqual(tensors_in("out.safetensors"), tensors_in(f"{name}.safetensors"), name)

    def test_each_is_written_again_as_the_release_reads_it(self):
        paths = [Path("every_rule.json"), Path("suggested.json"), *Path("examples").glob("*.json")]
        self.assertEqual(len(paths), 23)
        for path in paths:
            written, stored = json.loads(self.cli(f"rules model.pt --rules {path} --as file")), read_json(path)
            self.assertEqual((written["version"], written["rules"]), (1, stored["rules"]), path)


class Specs(ReleasedCase):
    def test_they_give_the_same_model(self):
        for name in ["spec.json", "python_spec.json", "python_values.pt"]:
            report = self.report(f"ls {name}")
            self.assertEqual([(each["key"], each["shape"]) for each in report["tensors"]], list(MODEL.items()), name)
            self.assertEqual(report["ties"], [["embed.weight", "head.weight"]], name)
            self.cli(f"export trained.pt --model {name} --rules suggested.json -o out.safetensors --force")
            self.assertEqual(tensors_in("out.safetensors"), tensors_in(*Path("folder").glob("*.safetensors")))

    def test_a_new_one_has_the_released_entries(self):
        written, stored = json.loads(self.cli("spec model.pt")), read_json("spec.json")
        self.assertEqual({key: written[key] for key in MODEL}, {key: stored[key] for key in MODEL})
        self.assertEqual(written["__metadata__"]["ties"], stored["__metadata__"]["ties"])


class ExportedFolder(ReleasedCase):
    def test_it_opens(self):
        self.cli("check folder")
        self.cli("compare folder model.pt")

    def test_force_replaces_it(self):
        self.cli("export base.safetensors -o folder", 2)
        self.cli("export base.safetensors -o folder --force")
        self.assertEqual(tensors_in(*Path("folder").glob("*.safetensors")), tensors_in("base.safetensors"))

    def test_force_spares_weights_that_were_changed_in_it(self):
        shard = Path("folder/model-00001-of-00004.safetensors")
        trained = shard.read_bytes()[:-4] + b"\x01\x02\x03\x04"
        shard.write_bytes(trained)
        self.cli("export base.safetensors -o folder --force", 2)
        self.assertEqual(shard.read_bytes(), trained)


if __name__ == "__main__":
    unittest.main()
