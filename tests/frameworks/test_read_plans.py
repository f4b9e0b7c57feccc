"""Random chains of rules give what PyTorch gives, in few reads and few more bytes than the input has."""

import json
import os
import random
import unittest
from pathlib import Path
from unittest import mock

import torch
from harness import Case

SEEDS = range(int(os.environ.get("CHAINS", "40")))


def factor_of(size, rng):
    return rng.choice([each for each in (1, 2, 3, 4, 8, 64, size // 2, size) if each and size % each == 0])


def random_step(tensor, rng):
    """Rules that act on the key `w`, and what they make of it."""
    dim = rng.randrange(tensor.dim())
    size = tensor.shape[dim]
    kind = rng.choice(
        ["reshape", "transpose", "regroup", "rotary", "halves"] if size % 2 == 0 else ["reshape", "transpose"]
    )
    if kind == "reshape":
        first = factor_of(size, rng)
        result = tensor.reshape(first, -1) if tensor.dim() > 2 else tensor.unflatten(dim, (first, size // first))
        return [{"rule": "reshape", "keys": "w", "shape": list(result.shape)}], result
    if kind == "transpose":
        order = rng.sample(range(tensor.dim()), tensor.dim())
        return [{"rule": "transpose", "keys": "w", "order": order}], tensor.permute(order)
    if kind == "halves":
        return [{"rule": "swap-halves", "keys": "w", "dim": dim}], tensor.roll(size // 2, dim)
    groups = factor_of(size // 2, rng)
    if kind == "rotary":
        rule = {"rule": "rope-permute", "keys": "w", "dim": dim, "heads": groups, "to": "halves"}
        return [rule], tensor.unflatten(dim, (groups, -1, 2)).transpose(dim + 1, dim + 2).reshape(tensor.shape)
    rules = [
        {"rule": "split", "from": "w", "to": ["a", "b"], "dim": dim, "groups": groups},
        {"rule": "concat", "from": ["b", "a"], "to": "w", "dim": dim, "groups": groups},
    ]
    return rules, tensor.unflatten(dim, (groups, 2, -1)).flip(dim + 1).reshape(tensor.shape)


@unittest.skipIf("ASAN_OPTIONS" in os.environ, "sanitizers cannot bear the shim")
class ReadPlans(Case):
    def assert_reads_little(self, source, rules, wanted, files=1):
        flags = [word for rule in rules for word in ("--rule", json.dumps(rule))]
        with mock.patch.dict(os.environ, LD_PRELOAD=os.environ["IO_SHIM"], IO_SHIM_REPORT="counts"):
            self.assert_same(self.export(source, *flags), wanted)
        counts = {name: int(count) for name, count in map(str.split, Path("counts").read_text().splitlines())}
        needed = sum(tensor.numel() * tensor.element_size() for tensor in wanted.values())
        self.assertLessEqual(counts["read"], 16 * needed / 1e6 + 12 * files, rules)
        self.assertLessEqual(counts["bytes"], 1.5 * needed, rules)

    def sources_of(self, tensor):
        """Each with its number of files."""
        torch.save({"w": tensor}, "plain.pt")
        torch.save({"w": tensor.T.contiguous().T}, "strided.pt")
        self.cli("export", "plain.pt", "-o", "plain.safetensors")
        return [("plain.safetensors", 1), ("plain.pt", 1), ("strided.pt", 1)]

    def test_random_chains(self):
        start = torch.randn(1152, 3072)
        sources = self.sources_of(start)
        for seed in SEEDS:
            rng, rules, tensor = random.Random(seed), [], start
            for _ in range(rng.randint(1, 5)):
                added, tensor = random_step(tensor, rng)
                rules += added
            wanted = {"w": tensor}
            if tensor.shape[-1] % 2 == 0 and rng.random() < 0.3:
                rules.append(
                    {"rule": "split", "from": "w", "to": ["a", "b"], "dim": -1, "groups": tensor.shape[-1] // 2}
                )
                wanted = {"a": tensor[..., 0::2], "b": tensor[..., 1::2]}
            with self.subTest(seed=seed):
                source, files = sources[seed % len(sources)]
                self.assert_reads_little(source, rules, wanted, files)

    def test_many_small_tensors(self):
        weights = {f"layer{index}": torch.randn(500) for index in range(2000)}
        torch.save(weights, "small.pt")
        self.assert_reads_little("small.pt", [], weights)


if __name__ == "__main__":
    unittest.main()
