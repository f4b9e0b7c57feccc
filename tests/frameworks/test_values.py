"""`compare` and `check` against PyTorch in float64."""

import math
import shutil
import unittest
import zipfile
from pathlib import Path

import torch
from harness import CORPUS, TORCH_2, Case
from safetensors.torch import save_file

FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2] if TORCH_2 else []


def doubles(tensor):
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double().flatten()


class Compare(Case):
    def compare(self, first, second, *arguments, expect=1):
        torch.save(first, "a.pt")
        torch.save(second, "b.pt")
        return {row["key"]: row for row in self.report("compare", "a.pt", "b.pt", *arguments, expect=expect)["keys"]}

    def test_the_measures(self):
        first, second = {}, {}
        for dtype in [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int8, torch.cfloat, *FLOAT8]:
            base = torch.randn(701, 1031) * 9  # more than one slab
            first[str(dtype)] = (base + torch.randn_like(base) * (base > 3)).to(dtype).t()
            second[str(dtype)] = base.to(dtype).t().contiguous()
        first["types"], second["types"] = torch.randn(50).bfloat16(), torch.randn(50).double()
        first["scalar"], second["scalar"] = torch.tensor(3), torch.tensor(4.0)
        rows = self.compare(first, second, "--atol", 0.25, "--rtol", 0.03)
        for key, row in rows.items():
            a, b = doubles(first[key]), doubles(second[key])
            self.assertEqual(row["differing"], (a != b).sum(), key)
            self.assertEqual(row["beyond_tolerance"], (~torch.isclose(a, b, atol=0.25, rtol=0.03)).sum(), key)
            self.assertEqual(row["max_abs"], (a - b).abs().max(), key)
            self.assertAlmostEqual(row["relative"], ((a - b).norm() / b.norm()).item(), 11, key)
            self.assertAlmostEqual(row["cosine"], torch.cosine_similarity(a, b, 0).item(), 11, key)
        self.assertEqual(list(rows), list(second))

    def test_what_counts_as_identical(self):
        odd = torch.tensor([math.nan, math.inf, -math.inf, 0.0, 1.5])
        first = {"odd": odd, "widened": odd.bfloat16(), "empty": torch.zeros(0, 3), "zero": torch.tensor(-0.0)}
        second = {"odd": odd, "widened": odd, "empty": torch.zeros(0, 3), "zero": torch.tensor(0.0)}
        rows = self.compare(first, second, expect=0)
        self.assertEqual(list(rows), list(second))
        for row in rows.values():
            self.assertEqual((row["identical"], row["max_abs"], row["relative"], row["cosine"]), (True, 0, 0, 1))

    def test_no_tolerance_hides_a_nan(self):
        first = {"nan": torch.tensor([math.nan, 1]), "inf": torch.tensor([math.inf, 1]), "sign": torch.tensor(math.inf)}
        second = {"nan": torch.ones(2), "inf": torch.ones(2), "sign": torch.tensor(-math.inf)}
        for a, b in [(first, second), (second, first)]:
            rows = self.compare(a, b, "--atol", 1e30, "--rtol", 1)
            self.assertEqual(list(rows), list(b))
            for row in rows.values():
                self.assertEqual((row["non_finite"], row["within_tolerance"], row["max_abs"]), (1, False, None))

    def test_integers_beyond_float64(self):
        self.assertEqual(
            self.compare({"n": torch.tensor([2**62 + 1])}, {"n": torch.tensor([2**62])})["n"]["max_abs"], 1
        )

    def test_exit_codes(self):
        weights = {"w": torch.randn(100)}
        self.compare({"w": weights["w"].bfloat16()}, weights, expect=1)
        self.compare({"w": weights["w"].bfloat16()}, weights, "--rtol", 2**-8, expect=0)
        self.compare({**weights, "extra": torch.ones(1)}, weights, expect=1)
        self.compare({**weights, "extra": torch.ones(1)}, weights, "--rule", '{"rule":"drop","keys":"extra"}', expect=0)
        self.cli("spec", "a.pt", "-o", "spec.json")
        self.assertIn("no values", self.cli("compare", "a.pt", "spec.json", expect=2).stderr)
        self.cli("compare", "a.pt", "a.pt", "--atol", "nan", expect=2)

    def test_a_layer_admits_what_was_not_compared(self):
        self.compare({"l.0.a": torch.ones(2), "l.0.b": torch.ones(2)}, {"l.0.a": torch.ones(2), "l.0.b": torch.ones(3)})
        self.assertEqual(self.report("compare", "a.pt", "b.pt", expect=1)["layers"][0]["not_compared"], 1)

    def test_rules_come_first_and_layers_are_summed(self):
        base = {f"layers.{i}.{name}": torch.randn(4, 4) for i in (10, 2, 1) for name in "ab"}
        tuned = {"module." + key: value.t() + (key == "layers.2.a") for key, value in base.items()}
        rules = ["--scope-map", "module.,None", "--rule", '{"rule": "transpose", "keys": "layers"}']
        self.assertEqual(next(iter(self.compare(tuned, base, *rules, "--sort", "cosine"))), "layers.2.a")
        layers = self.report("compare", "a.pt", "b.pt", *rules, expect=1)["layers"]
        self.assertEqual([(each["layer"][7:], each["identical"]) for each in layers], [("1", 1), ("2", 0), ("10", 1)])
        self.assertAlmostEqual(
            layers[1]["relative"], 4 / torch.cat([base["layers.2.a"], base["layers.2.b"]]).norm().item(), 5
        )


class Check(Case):
    def problems(self, path):
        return [(each["kind"], each["keys"]) for each in self.report("check", path, expect=1)["problems"]]

    def copy(self, name):
        return Path(shutil.copytree(CORPUS / name, "copy"))

    def flip(self, path, place):
        data = bytearray(path.read_bytes())
        data[place] ^= 0x10
        path.write_bytes(data)

    def test_nan_and_inf_are_counted_and_named(self):
        weights = {}
        for dtype in [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.cfloat, *FLOAT8]:
            values = torch.randn(600_000)
            values[[0, 599_999]], values[550_000] = math.nan, -math.inf
            weights[str(dtype)] = values.to(dtype)
        torch.save({**weights, "fine": torch.ones(3), "empty": torch.zeros(0)}, "a.pt")
        found = {each["keys"][0]: each["text"] for each in self.report("check", "a.pt", expect=1)["problems"]}
        self.assertEqual(list(found), list(weights))
        for key, values in weights.items():
            self.assertIn(f"{doubles(values).isnan().sum()} NaN and {doubles(values).isinf().sum()} Inf", found[key])

    def test_zeros_and_a_best_score_are_notes(self):
        state = {"w": torch.ones(2), "lora_B": torch.zeros(2)}
        torch.save({"state_dict": state, "callbacks": {"best": torch.tensor(math.inf)}}, "a.pt")
        notes = [(each["kind"], each["keys"]) for each in self.report("check", "a.pt")["notes"]]
        self.assertCountEqual(notes, [("non_finite", ["callbacks.best"]), ("all_zero", ["lora_B"])])
        torch.save({"state_dict": state, "optimizer": {"exp_avg": torch.full([2], math.nan)}}, "a.pt")
        self.assertEqual(self.problems("a.pt"), [("non_finite", ["optimizer.exp_avg"])])

    def test_a_changed_bit_fails_its_crc(self):
        torch.save({"a": torch.randn(9), "b": torch.randn(700_000)}, "a.pt")
        self.cli("check", "a.pt")
        self.flip(Path("a.pt"), 2_500_000)
        self.assertIsNotNone(zipfile.ZipFile("a.pt").testzip())
        self.assertEqual(self.problems("a.pt"), [("checksum", ["b"])])

    def export_warnings(self, source, *arguments):
        return " ".join(self.report("export", source, "-o", "out.pt", "--force", "--no-sync", *arguments)["warnings"])

    def test_export_warns_of_a_changed_bit_however_it_reads(self):
        flat = torch.randn(3_000_000)
        columns = '{"rule": "split", "from": "a", "to": ["b", "c"], "dim": 1}'
        for state, arguments in [
            ({"a": flat}, []),
            ({"a": flat.view(1000, 3000).t()}, []),
            ({"a": flat.view(10_000, 300)}, ["--rule", columns, "--accept", "names_only"]),
            ({"b": flat[2_000_000:-7], "a": flat[5:1_999_990], "again": flat[100:200]}, []),
            ({"again": flat[100:200], "b": flat[2_000_000:-7], "a": flat[5:1_999_990]}, ["--threads", "1"]),
        ]:
            with self.subTest(keys=list(state), arguments=arguments):
                torch.save(state, "a.pt")
                self.assertEqual(self.export_warnings("a.pt", *arguments), "")
                self.flip(Path("a.pt"), 2_500_000)
                self.assertIn("a.pt do not match their CRC", self.export_warnings("a.pt", *arguments))

    def test_export_is_silent_on_damage_to_what_it_leaves_behind(self):
        torch.save({"a": torch.randn(9), "b": torch.randn(700_000)}, "a.pt")
        self.flip(Path("a.pt"), 2_500_000)
        self.assertEqual(self.export_warnings("a.pt", "--rule", '{"rule": "drop", "keys": "b"}'), "")

    @unittest.skipUnless(TORCH_2, "needs PyTorch 2")
    def test_dcp_has_a_crc_in_each_item(self):
        import torch.distributed.checkpoint as dcp

        dcp.save({"a": torch.randn(9), "b": torch.randn(70_000)}, checkpoint_id="dcp")
        self.cli("check", "dcp")
        data = next(Path("dcp").glob("*.distcp"))
        self.flip(data, 200_000)
        self.assertEqual(self.problems("dcp"), [("checksum", ["b"])])
        self.assertIn(f"{data.name} do not match their CRC", self.export_warnings("dcp"))
        data.write_bytes(data.read_bytes()[:100_000])
        self.assertEqual(self.problems("dcp")[0][0], "file")
        data.unlink()
        self.assertEqual(self.problems("dcp")[0][0], "file")

    def test_a_cut_file_is_a_finding_and_a_wrong_path_an_error(self):
        save_file({"a": torch.randn(900)}, "a.safetensors")
        torch.save({"a": torch.randn(900)}, "a.pt")
        for path in map(Path, ["a.safetensors", "a.pt"]):
            path.write_bytes(path.read_bytes()[:2000])
            self.assertTrue(self.problems(path))
        self.cli("check", "absent.pt", expect=2)

    def test_one_master_in_thousands_that_disagrees(self):
        tag = self.copy("deepspeed-zero2-bf16-latest/output/global_step4")
        self.assertGreater(self.report("check", tag)["checked"]["masters"], 0)
        path = tag / "mp_rank_00_model_states.pt"
        states = torch.load(path, weights_only=False)
        key = max(states["module"], key=lambda name: states["module"][name].numel())
        states["module"][key].view(-1)[77] += 1
        torch.save(states, path)
        ((kind, keys),) = self.problems(tag)
        self.assertEqual(kind, "masters")
        self.assertIn(key, keys)


if __name__ == "__main__":
    unittest.main()
