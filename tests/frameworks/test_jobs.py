"""Real porting jobs at real size: the example rules solve theirs, and suggestions meet their targets on all."""

import json
import lzma
import unittest
from pathlib import Path
from statistics import fmean

from harness import Case

TESTS = Path(__file__).resolve().parents[1]
JOBS = {path.name.removesuffix(".json.xz"): path for path in sorted((TESTS / "fixtures/jobs").iterdir())}
# The least precision and recall, averaged over the jobs of a kind.
TARGETS = {"wrapper": (0.99, 0.97), "rename": (0.97, 0.90), "structural": (0.97, 0.85), "unrelated": (1, 1)}


class Jobs(Case):
    def set_up_job(self, name, order=list):
        job = json.loads(lzma.decompress(JOBS[name].read_bytes()))
        for side in ("checkpoint", "model"):
            Path(f"{side}.json").write_text(json.dumps(dict(order(job[side].items()))))
        return job["kind"], {key: sources for key, sources in job["truth"].items() if sources}

    def loaded_by(self, rules):
        report = json.loads(self.run_cli("diff", "checkpoint.json", "model.json", "--rules", rules, "--json").stdout)
        return {row["key"]: row["sources"] for row in report["keys"] if row["status"] == "matched"}

    def test_the_example_rules(self):
        examples = sorted((TESTS.parent / "resources/rules").iterdir())
        self.assertGreater(len(examples), 15)
        for rules in examples:
            with self.subTest(rules.stem):
                _, truth = self.set_up_job(rules.stem)
                self.assertEqual(self.loaded_by(rules), truth)

    def test_suggestions(self):
        scores = {kind: [] for kind in TARGETS}
        for name in JOBS:
            for order in (list, sorted):  # safetensors sorts its keys, and so hides the model's order
                kind, truth = self.set_up_job(name, order)
                if kind not in TARGETS:
                    continue
                guess = self.report("suggest", "checkpoint.json", "model.json", "-o", "rules.json", "--force")
                loaded = self.loaded_by("rules.json")
                wrong = {key for key, sources in loaded.items() if truth.get(key) != sources}
                right = len(loaded) - len(wrong)
                scores[kind].append((right / len(loaded) if loaded else 1, right / len(truth) if truth else 1))
                certain = {
                    key for each in guess["suggestions"] if each["confidence"] == "certain" for key in each["keys"]
                }
                self.assertEqual(wrong & certain, set(), name)
        for kind, rows in scores.items():
            precision, recall = map(fmean, zip(*rows, strict=True))
            print(f"{kind}: precision {precision:.3f}, recall {recall:.3f} in {len(rows) // 2} jobs")
            self.assertGreaterEqual(precision, TARGETS[kind][0], kind)
            self.assertGreaterEqual(recall, TARGETS[kind][1], kind)

    def test_the_file_marks_its_guesses(self):
        self.set_up_job("llama3_meta_to_hf")
        warnings = self.cli("suggest", "checkpoint.json", "model.json", "-o", "rules.json").stderr
        guessed = [
            rule for rule in json.loads(Path("rules.json").read_text())["rules"] if "UNCERTAIN" in rule.get("note", "")
        ]
        self.assertEqual([rule["rule"] for rule in guessed], ["map", "map", "rope-permute"])
        self.assertEqual(warnings.count("Uncertain"), 2)
        self.assertIn(
            "already exists", self.cli("suggest", "checkpoint.json", "model.json", "-o", "rules.json", expect=2).stderr
        )


if __name__ == "__main__":
    unittest.main()
