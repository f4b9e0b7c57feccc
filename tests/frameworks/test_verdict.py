"""The verdict on the command line, on ports between real models."""

import json
import unittest
from pathlib import Path

import torch
from harness import Case, randomised
from torch import nn


class Projections(nn.Module):
    """One codebase multiplies by bare [in, out] matrices, and the other has Linear modules."""

    def __init__(self, transposed):
        super().__init__()
        self.wide, self.square = nn.Linear(4, 6, bias=False), nn.Linear(6, 6, bias=False)
        self.transposed = transposed
        if transposed:
            self.wide.weight = nn.Parameter(torch.empty(4, 6))

    def forward(self, x):
        return x @ self.wide.weight @ self.square.weight if self.transposed else self.square(self.wide(x))


class Verdict(Case):
    def setUp(self):
        super().setUp()
        self.source, self.model = randomised(Projections(True)), Projections(False)
        torch.save(self.source.state_dict(), "source.pt")
        torch.save(self.model.state_dict(), "model.pt")
        self.port = ("source.pt", "--model", "model.pt", "--rules", "rules.json")

    def suggest(self, *arguments):
        self.cli("suggest", "source.pt", "model.pt", "-o", "rules.json", "--force", *arguments)

    def open_doubts(self):
        """Which diff and export must agree on."""
        verdict = self.report("export", *self.port, "-o", "x.pt", "--dry-run")["verdict"]
        self.assertEqual(self.report("diff", "source.pt", *self.port[2:])["verdict"], verdict)
        strict = self.run_cli("export", *self.port, "-o", "x.pt", "--dry-run", "--strict")
        self.assertEqual(strict.returncode, 2 if verdict["doubts"] else 0, strict.stderr)
        return [doubt["id"] for doubt in verdict["doubts"]]

    def test_a_prefix_alone_passes_strictly(self):
        torch.save({f"module.{key}": value for key, value in self.model.state_dict().items()}, "source.pt")
        self.suggest()
        self.assertEqual(self.open_doubts(), [])
        self.assert_exports(self.port[0], self.model.state_dict(), *self.port[1:], "--strict")

    def test_a_guess_is_a_doubt_and_an_answer_is_not(self):
        self.suggest()
        self.assertEqual(self.open_doubts(), ["guessed_rule", "names_only"])
        self.suggest("--answer", "square_transpose=1", "--accept", "names_only")
        self.assertEqual(self.open_doubts(), [])
        self.model.load_state_dict(self.export(*self.port, "--strict"))
        x = torch.randn(3, 4)
        self.assert_close(self.model(x), self.source(x))

    def test_the_other_answer_is_kept_until_the_rules_change(self):
        self.suggest("--answer", "square_transpose=2")
        self.assertEqual(self.open_doubts(), ["names_only"])
        self.assertTrue(torch.equal(self.export(*self.port)["square.weight"], self.source.square.weight))
        Path("rules.json").write_text(self.cli("rules", "source.pt", *self.port[2:], "--accept", "names_only").stdout)
        self.assertEqual(self.open_doubts(), [])

        rules = json.loads(Path("rules.json").read_text())
        rules["rules"].append({"rule": "swap-halves", "keys": "square"})
        Path("rules.json").write_text(json.dumps(rules))
        self.assertEqual(self.open_doubts(), ["square_transpose", "names_only"])
        self.assertIn("has lapsed", self.cli("export", *self.port, "-o", "x.pt").stderr)

    def test_an_answer_or_an_acceptance_that_fits_nothing_is_an_error(self):
        for flags in (("--answer", "rotary=1"), ("--answer", "square_transpose=3"), ("--accept", "rotary")):
            self.cli("suggest", "source.pt", "model.pt", "-o", "rules.json", *flags, expect=2)
        self.assertFalse(Path("rules.json").exists())

    def test_rules_go_to_standard_output_and_an_ending_may_be_in_capitals(self):
        Path("rules.json").write_text(self.cli("suggest", "source.pt", "model.pt", "-o", "-").stdout)
        self.assertFalse(Path("-").exists())
        self.cli("export", *self.port, "-o", "O.PT")
        self.model.load_state_dict(torch.load("O.PT", weights_only=True))


if __name__ == "__main__":
    unittest.main()
