"""What holds for every kind of place."""

import json
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "safety"))
from sandbox import CORPUS as CORPUS
from sandbox import Sandbox, safetensors_header
from sandbox import snapshot as snapshot


def write_weights(path, megabytes, seed=0):
    """Tensors of 3 MB each, and a small one between any two."""
    sizes = {f"{name}{index}": size for index in range(megabytes // 3) for name, size in (("w", 750_000), ("b", 10))}
    Path(path).write_bytes(safetensors_header(sizes, "I32", 4) + random.Random(seed).randbytes(4 * sum(sizes.values())))


class RemoteCase(Sandbox):
    def exported(self, source, *arguments, output="out.safetensors"):
        self.succeeds("export", source, "-o", output, "--force", "--no-sync", *arguments)
        return snapshot(output)

    def assert_exports_like(self, place, path, *arguments, output="out.safetensors"):
        self.assertTrue(
            self.exported(place, *arguments, output=output) == self.exported(path, *arguments, output=output)
        )

    def assert_corpus_is_the_same_at(self, top):
        """Also the adapters and further sources that a case names come from there."""

        def outcome(case, prefix, output):
            description = json.loads((case / "case.json").read_text())

            def placed(word):
                if word.startswith("{"):
                    rule = json.loads(word)
                    return json.dumps(rule | {name: placed(rule[name]) for name in {"adapter", "path"} & set(rule)})
                name = word.split(":")[0]
                is_file = name and os.path.exists(case / name)
                return f"{prefix}/{case.name}/{word}" if is_file else word

            source = f"{prefix}/{case.name}/{description['open']}"
            done = self.cli("export", source, *map(placed, description.get("args", [])), "--no-sync", "-o", output)
            self.assertEqual(done.returncode, 2 if "refuse" in description else 0, f"{source}: {done.stderr}")
            for words in description.get("refuse", []):
                self.assertIn(words.lower(), done.stderr.lower(), source)
            return snapshot(output)

        def is_same(case):
            return outcome(case, top, f"{case.name}-far.pt") == outcome(case, CORPUS, f"{case.name}-near.pt")

        cases = sorted(path.parent for path in CORPUS.glob("*/case.json"))
        self.assertGreater(len(cases), 100)
        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(
                [case.name for case, same in zip(cases, pool.map(is_same, cases), strict=True) if not same], []
            )
