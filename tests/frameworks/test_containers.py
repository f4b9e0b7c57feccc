"""GGUF, numpy and ONNX files give what their own libraries read from them."""

import json
import unittest
from pathlib import Path

import numpy as np
import torch
from harness import Case, optional

gguf = optional("gguf")
onnx = optional("onnx")
RNG = np.random.default_rng(0)


def tensors_of(arrays):
    return {
        key: torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))
        for key, array in arrays.items()
    }


class ContainerCase(Case):
    def assert_every_cut_is_refused(self, name, spare=40):
        whole = Path(name).read_bytes()
        for length in np.linspace(1, len(whole) - spare, 25, dtype=int):
            Path("cut").write_bytes(whole[:length])
            self.cli("export", "cut", "-o", "cut.pt", expect=2)


@unittest.skipUnless(gguf, "needs gguf")
class Gguf(ContainerCase):
    DECODED = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K MXFP4".split()

    def write(self, kinds, alignment=None, **splitting):
        """Random bytes use every bit of a block. Returns what the package decodes."""
        writer, wanted = gguf.GGUFWriter("m.gguf", "llama", **splitting), {}
        if alignment:
            writer.add_custom_alignment(alignment)
        writer.add_token_list([f"token{index}" for index in range(2000)])
        writer.add_array("sizes", [3, 4])
        for name in kinds:
            kind = gguf.GGMLQuantizationType[name]
            values, size = gguf.GGML_QUANT_SIZES[kind]
            blocks = RNG.integers(0, 256, (100, size), np.uint8)
            with np.errstate(all="ignore"):
                blocks = blocks[np.isfinite(gguf.dequantize(blocks, kind)).all(1)]
            blocks = np.resize(blocks, (2, 3, 512 // values * size))
            writer.add_tensor(f"blk.{name}", blocks, raw_dtype=kind)
            wanted[f"blk.{name}"] = gguf.dequantize(blocks, kind)
        for array in (np.arange(5, dtype=np.int32), RNG.normal(size=(2, 3)).astype(np.float16)):
            writer.add_tensor(str(array.dtype), array)
            wanted[str(array.dtype)] = array
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return tensors_of(wanted)

    def test_each_type(self):
        for alignment in (None, 128):
            wanted = self.write([*self.DECODED, "BF16", "F32"], alignment)
            self.assert_exports("m.gguf", wanted)
        listed = {each["key"]: each.get("value") for each in self.report("ls", "m.gguf", "--all")["all"]}
        self.assertEqual((listed["gguf.general.architecture"], listed["gguf.sizes.1"]), ("llama", "4"))

    def test_parts_of_blocks(self):
        wanted = self.write(["Q4_K"])
        whole = wanted.pop("blk.Q4_K")
        rule = {"rule": "split", "from": "blk.Q4_K", "to": ["a", "b", "c"], "dim": 2, "sizes": [7, 300, 205]}
        self.assert_exports(
            "m.gguf", wanted | dict(zip("abc", whole.split([7, 300, 205], 2), strict=True)), "--rule", json.dumps(rule)
        )

    def test_any_part_of_a_split_file_opens_them_all(self):
        wanted = self.write(self.DECODED, split_max_tensors=5)
        self.assert_exports("m-00002-of-00003.gguf", wanted)
        Path("m-00003-of-00003.gguf").rename("renamed.gguf")
        self.assertIn("m-00003-of-00003.gguf", self.cli("ls", "m-00001-of-00003.gguf", expect=2).stderr)
        self.assertIn("one of 3 parts", self.cli("ls", "renamed.gguf", expect=2).stderr)

    def test_another_type_is_unreadable_by_name(self):
        self.write(["Q8_0", "IQ4_XS"])
        self.assertRegex(self.cli("export", "m.gguf", "-o", "out.pt", expect=2).stderr, "'blk.IQ4_XS'.*type IQ4_XS")

    def test_cut_files(self):
        self.write(self.DECODED)
        self.assert_every_cut_is_refused("m.gguf")


class Numpy(ContainerCase):
    def test_archives(self):
        arrays = {
            code: (RNG.normal(size=(3, 2, 4)) * 50).astype(code)
            for code in "f2 f4 >f8 i1 u1 >i2 i4 i8 ? c8 >c16".split()
        }
        arrays |= {"a/columns": np.asfortranarray(arrays["f4"]), "scalar": np.array(2.5), "empty": np.zeros((0, 3))}
        for save in (np.savez, np.savez_compressed):
            save("w.npz", **arrays, names=np.array(["text"]))
            self.assert_exports("w.npz", tensors_of(arrays))
            self.assert_every_cut_is_refused("w.npz")

    def test_one_array_is_named_after_its_file(self):
        array = RNG.normal(size=(30, 5))
        for version in ((1, 0), (2, 0), (3, 0)):
            with open("w.npy", "wb") as file:
                np.lib.format.write_array(file, array.T, version)
            self.assert_exports("w.npy", tensors_of({"w": array.T}))
        self.assert_every_cut_is_refused("w.npy")

    def test_what_is_no_number_is_unreadable(self):
        for odd in (np.zeros(3, "V2"), np.array({"w": np.ones(2)}), np.zeros(2, [("a", "f4")])):
            np.savez("w.npz", w=np.ones(2), odd=odd)
            self.assertRegex(
                self.cli("export", "w.npz", "-o", "out.pt", expect=2).stderr, "'odd'.*no known type of number"
            )


@unittest.skipUnless(onnx, "needs onnx")
class Onnx(ContainerCase):
    def model_of(self, arrays, nodes=()):
        """Each array twice: as raw bytes, and as a list of numbers."""
        helper, tensors = onnx.helper, []
        for key, array in arrays.items():
            tensors.append(onnx.numpy_helper.from_array(array, f"raw.{key}"))
            tensors.append(helper.make_tensor(f"listed.{key}", tensors[-1].data_type, array.shape, array.flatten()))
        model = helper.make_model(helper.make_graph(nodes, "graph", [], [], tensors), producer_name="test")
        return model, tensors_of({each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer})

    def test_initializers(self):
        arrays = {
            code: (RNG.normal(size=(30, 20)) * 50).astype(code) for code in "f2 f4 f8 i1 u1 i2 i4 i8 ? c8".split()
        }
        model, wanted = self.model_of(arrays | {"scalar": np.array(-3), "empty": np.zeros((0, 2), "f4")})
        onnx.save(model, "m.onnx")
        self.assert_exports("m.onnx", wanted)
        self.assert_every_cut_is_refused("m.onnx")

    def test_external_data_stays_in_its_folder(self):
        for in_one_file in (True, False):
            model, wanted = self.model_of({"a": RNG.normal(size=(40, 40)), "b": RNG.normal(size=500)})
            onnx.save(model, "m.onnx", save_as_external_data=True, all_tensors_to_one_file=in_one_file, location="data")
            self.assert_exports("m.onnx", wanted)
        self.assertIn(
            "inputs are never written to",
            self.cli("export", "m.onnx", "-o", "raw.a", "--format", "torch", "--force", expect=2).stderr,
        )
        model.graph.initializer[0].external_data[0].value = "../raw.a"
        Path("m.onnx").write_bytes(model.SerializeToString())
        self.assertIn("outside its folder", self.cli("ls", "m.onnx", expect=2).stderr)

    def test_weights_in_nodes_are_a_doubt(self):
        constant = onnx.helper.make_node("Constant", [], ["c"], value=onnx.numpy_helper.from_array(np.ones(5000)))
        onnx.save(self.model_of({"a": np.ones(2)}, [constant])[0], "m.onnx")
        self.assertIn("may hold weights", self.cli("export", "m.onnx", "-o", "out.pt", "--strict", expect=2).stderr)


if __name__ == "__main__":
    unittest.main()
