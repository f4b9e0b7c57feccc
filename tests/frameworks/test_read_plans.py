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
    def counts_of(self, source, rules, wanted, *arguments):
        flags = [word for rule in rules for word in ("--rule", json.dumps(rule))]
        with mock.patch.dict(os.environ, LD_PRELOAD=os.environ["IO_SHIM"], IO_SHIM_REPORT="counts"):
            self.assert_same(self.export(source, *flags, *arguments), wanted)
        return {name: int(count) for name, count in map(str.split, Path("counts").read_text().splitlines())}

    def assert_reads_little(self, source, rules, wanted, files=1):
        counts = self.counts_of(source, rules, wanted)
        needed = sum(tensor.numel() * tensor.element_size() for tensor in wanted.values())
        self.assertLessEqual(counts["read"], 16 * needed / 1e6 + 12 * files, rules)
        self.assertLessEqual(counts["bytes"], 1.5 * needed, rules)

    def assert_damage_is_seen(self, source):
        with open(source, "r+b") as file:
            file.seek(os.path.getsize(source) // 2)
            file.write(bytes(64))
        self.assertIn("CRC", self.cli("export", source, "-o", "damaged.pt").stderr)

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

    def test_tensors_that_are_too_large_to_hold(self):
        """Their reads stay few however many threads there are."""
        start = torch.randint(-(2**15), 2**15, (20_011, 5_376), dtype=torch.int16)
        torch.save({"before": start[0].clone(), "w": start, "after": start[1].clone()}, "large.pt")
        transpose = {"rule": "transpose", "keys": "w"}
        stack = {"rule": "reshape", "keys": "w", "shape": [20_011, 42, 128]}
        halves = {"rule": "swap-halves", "keys": "w", "dim": 0}
        for threads, rules, wanted in [
            (1, [transpose], start.T),
            (32, [transpose, halves], start.T.roll(2_688, 0)),
            (3, [stack, transpose | {"order": [2, 0, 1]}], start.unflatten(1, (42, 128)).permute(2, 0, 1)),
        ]:
            wanted = {"before": start[0], "w": wanted, "after": start[1]}
            self.assertLess(
                self.counts_of("large.pt", rules, wanted, "--threads", str(threads))["read"], 5 * len(start)
            )

    def test_a_fault_in_a_tensor_that_is_too_large_to_hold(self):
        start = torch.randint(-(2**15), 2**15, (20_011, 5_376), dtype=torch.int16)
        torch.save({"w": start.T}, "large.pt")
        export = ["export", "large.pt", "-o", "x.pt", "--resume"]
        with mock.patch.dict(os.environ, LD_PRELOAD=os.environ["IO_SHIM"], IO_SHIM_FAIL="read 10000 once"):
            self.assertIn("'w'", self.cli(*export, "--threads", "8", expect=2).stderr)
        self.cli(*export)
        self.assert_same(torch.load("x.pt"), {"w": start.T})
        self.assert_damage_is_seen("large.pt")

    def test_a_view_with_a_gap_in_every_row(self):
        weights = {"w": torch.randn(2048, 8192).T[::2]}
        torch.save(weights, "view.pt")
        self.assertLess(self.counts_of("view.pt", [], weights)["read"], 16 * 34)
        self.assert_damage_is_seen("view.pt")

    def test_many_small_tensors(self):
        weights = {f"layer{index}": torch.randn(500) for index in range(2000)}
        torch.save(weights, "small.pt")
        self.assert_reads_little("small.pt", [], weights)


if __name__ == "__main__":
    unittest.main()
