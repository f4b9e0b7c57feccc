"""FunASR's own loader takes the strings that we print, and agrees with --scope-map and --excludes."""

import contextlib
import importlib.util
import io
import json
import random
import runpy
import unittest
from pathlib import Path

import torch
from harness import Case
from torch import nn

FUNASR = importlib.util.find_spec("funasr")
KEYS = ["speech.0.w", "speech.1.w", "speech.10.w", "head.w", "head.w_g"]
RENAME = '--rule={"rule": "map", "from": "encoder", "to": "speech"}'


def weights(keys):
    return {key: torch.randn(2) for key in keys}


def model_with(state):
    model = nn.Module()
    for key, tensor in state.items():
        *scopes, name = key.split(".")
        module = model
        for scope in scopes:
            if not hasattr(module, scope):
                module.add_module(scope, nn.Module())
            module = getattr(module, scope)
        module.register_buffer(name, tensor.clone())
    return model


def nested(path, value):
    return nested(path[:-1], {path[-1]: value, "epoch": 3}) if path else value


@unittest.skipUnless(FUNASR, "funasr is not installed")
class Loader(Case):
    def setUp(self):
        super().setUp()
        self.use_model(weights(KEYS))
        self.saved = weights(key.replace("speech", "encoder") for key in KEYS)

    def use_model(self, state):
        self.fresh = state
        torch.save(state, "model.pt")

    def loaded_by_funasr(self, **settings):
        # By its path, since importing the package needs audio libraries.
        module = runpy.run_path(str(Path(FUNASR.origin).with_name("train_utils") / "load_pretrained_model.py"))
        model = model_with(self.fresh)
        with contextlib.redirect_stdout(io.StringIO()):
            module["load_pretrained_model"]("saved.pt", model, **settings)
        return model.state_dict()

    def ours(self, *arguments):
        return self.export("saved.pt", "--model", "model.pt", "--fill", "model", *arguments)

    def assert_strings_load(self, *arguments):
        lines = self.cli("rules", "saved.pt", "model.pt", "--as", "funasr", *arguments).stdout.splitlines()
        settings = {name: json.loads(value) for name, value in (line.split(": ", 1) for line in lines)}
        self.assert_same(self.loaded_by_funasr(**settings), self.ours(*arguments))

    def assert_rightly_refused(self, words, *arguments, scope_map="encoder.,speech."):
        self.assertIn(words, self.cli("rules", "saved.pt", "model.pt", "--as", "funasr", *arguments, expect=2).stderr)
        theirs, ours = self.loaded_by_funasr(scope_map=scope_map), self.ours(*arguments)
        self.assertFalse(all(torch.equal(theirs[key], ours[key]) for key in ours))

    def test_the_roots_that_it_unwraps(self):
        wrappers = ["state_dict", "model_state_dict", "model"]
        for path in [[], *([each] for each in wrappers), ["state_dict", "model"], wrappers]:
            with self.subTest(path):
                torch.save(nested(path, self.saved), "saved.pt")
                self.assert_strings_load(RENAME)

    def test_other_roots_are_refused(self):
        for path in [["module"], ["net"], ["model", "state_dict"], ["model", "model"], ["state_dict", "module"]]:
            with self.subTest(path):
                torch.save(nested(path, self.saved), "saved.pt")
                self.assert_rightly_refused(f"the root here is '{'.'.join(path)}'", RENAME)

    def test_a_second_set_of_weights(self):
        torch.save({"model": self.saved, "ema": weights(self.saved)}, "saved.pt")
        self.assert_strings_load(RENAME)
        self.assert_rightly_refused("takes them from 'model'", RENAME, "--root", "ema")
        torch.save({"state_dict": {"step": 3}, "model": self.saved}, "saved.pt")
        self.assert_rightly_refused("takes them from 'state_dict'", RENAME)

    def test_keys_in_nested_dicts_are_refused(self):
        torch.save({"encoder": weights(["0.w", "1.w", "10.w"]), "head": weights(["w", "w_g"])}, "saved.pt")
        self.assert_rightly_refused("plain keys", RENAME)

    def test_a_vector_for_a_scalar_is_refused(self):
        self.use_model({"a": torch.tensor(1.0), "b": torch.zeros(2)})
        torch.save({"a": torch.tensor([2.0]), "b": torch.ones(2)}, "saved.pt")
        self.assert_rightly_refused("skips 'a'")

    def test_mappings(self):
        prefixed = {f"module.{key}": tensor for key, tensor in self.saved.items()}
        for saved, rules in [
            (prefixed, [{"rule": "map", "from": "^module", "to": ""}]),
            (self.saved, [{"rule": "map", "from": "encoder.(0|1)", "to": "encoder.(1|0)"}]),
            (self.saved, [{"rule": "keep", "keys": "speech.1"}]),
            (self.saved, [{"rule": "drop", "keys": "head"}]),
            (self.saved, [{"rule": "copy", "from": "encoder.0", "to": "encoder.10", "replace": True}]),
        ]:
            with self.subTest(rules):
                torch.save({"state_dict": saved}, "saved.pt")
                self.assert_strings_load(*(f"--rule={json.dumps(rule)}" for rule in rules), RENAME)

    def test_scope_maps_and_excludes_mean_the_same(self):
        chance = random.Random(0)
        prefixes = [
            "None",
            "none",
            "module.",
            "encoder.",
            "speech.",
            "speech.1",
            "encoder.1",
            "head.",
            "module.speech.",
        ]
        names = [*KEYS, *self.saved, *(f"module.{key}" for key in [*KEYS, *self.saved])]
        self.use_model(weights([*KEYS, "always"]))
        for _ in range(60):
            saved = {key: torch.randn(chance.choice([2, 2, 2, 3])) for key in chance.sample(names, 12)}
            torch.save(saved | weights(["always"]), "saved.pt")
            settings = {"scope_map": ",".join(chance.choices(prefixes, k=2 * chance.randint(1, 4)))}
            if chance.random() < 0.5:
                settings["excludes"] = ",".join(chance.sample(["speech.1", "head.w", "encoder", " head", "None"], 2))
            with self.subTest(settings):
                flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
                self.assert_same(self.ours(*flags), self.loaded_by_funasr(**settings))


if __name__ == "__main__":
    unittest.main()
