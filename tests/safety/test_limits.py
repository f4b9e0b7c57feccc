"""Files made to exhaust us are refused by the name of a limit, inside a small address space."""

import json
import resource
import unittest
import zipfile
from pathlib import Path

from sandbox import Sandbox, write_safetensors

GIB = 1 << 30


def text(value):
    return b"X" + len(value).to_bytes(4, "little") + value


def numbers(values):
    return b"(" + b"".join(b"\x8a\x08" + value.to_bytes(8, "little", signed=True) for value in values) + b"t"


def tensor(shape, strides, offset=0):
    storage = b"(" + text(b"storage") + b"ctorch\nFloatStorage\n" + text(b"0") + text(b"cpu") + b"K\x04tQ"
    layout = numbers([offset])[1:-1] + numbers(shape) + numbers(strides)
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + layout + b"\x89}tR"


def write_torch(*pieces):
    with zipfile.ZipFile("bad.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("a/data.pkl", "w", force_zip64=True) as member:
            member.writelines([b"\x80\x02", *pieces, b"."])
        archive.writestr("a/data/0", bytes(16))
    return "bad.pt"


def write_rules(*rules):
    Path("bad.json").write_text(json.dumps({"version": 1, "rules": rules}))
    return "bad.json"


class Limits(Sandbox):
    def is_past(self, limit, *arguments, memory=GIB):
        self.refuses(f"bad.*past a safety limit: .*{limit}", *arguments, limits={resource.RLIMIT_AS: memory})

    def test_nesting(self):
        self.is_past("nested more than 200", "ls", write_torch(b"N", b"\x85" * 1_000_000))
        Path("bad.json").write_text('{"a":' + "[" * 1_000_000)
        self.is_past("nested more than 200", "ls", "bad.json")

    def test_size_of_a_pickle(self):
        self.is_past("stacks up more than", "ls", write_torch(b"N" * 6_000_000))
        self.is_past("stacks up more than", "ls", write_torch(b"(" * 6_000_000))
        self.is_past("more than 200000000 steps", "ls", write_torch(*[b"\x80\x02" * 1_000_000] * 201))
        self.is_past("more than 20000000 objects", "ls", write_torch(b"N", b"\x94" * 21_000_000))
        self.is_past("more than 20000000 objects", "ls", write_torch(b"]0" * 21_000_000), memory=4 * GIB)
        self.is_past("more memory than this process", "ls", "bad.pt")

    def test_decompression(self):
        self.is_past("of text and items", "ls", write_torch(*[text(bytes(15_000_000))] * 80), memory=2 * GIB)
        self.is_past("a line of more than", "ls", write_torch(b"V", *[bytes(10_000_000)] * 30), memory=2 * GIB)

    def test_shared_references(self):
        self.is_past("unfold to more than", "ls", write_torch(tensor([4], [1]), b"2\x86" * 60))
        self.is_past("of text and items", "ls", write_torch(b"(", text(bytes(1_000_000)), b"2" * 10_000, b"l"))
        leaves = b"(" + tensor([4], [1]) + b"2" * 100_000 + b"l"
        self.is_past("unfold to more than", "ls", write_torch(b"}", text(b"k" * 60_000), leaves, b"s"))

    def test_a_cycle_is_shown(self):
        path = write_torch(b"}q\x00", text(b"w"), tensor([4], [1]), b"s", text(b"me"), b"h\x00s")
        self.assertIn("a value that contains it", self.succeeds("ls", path, "--all"))

    def test_zero_strides(self):
        path = write_torch(b"}", text(b"w"), tensor([1 << 20, 1 << 19], [0, 0]), b"s")
        self.is_past("zero strides", "export", path, "-o", "out.pt")
        self.assertIn("zero strides", self.cli("check", path).stdout)
        self.succeeds("export", write_torch(b"}", text(b"w"), tensor([1000, 4], [0, 1]), b"s"), "-o", "out.pt")

    def test_sizes_that_overflow(self):
        huge = 1 << 62
        for layout in [
            ([huge, huge], [0, 0]),
            ([3], [huge]),
            ([1], [1], huge),
            ([0, huge, huge], [1, 1, 1]),
            ([-1], [1]),
        ]:
            path = write_torch(b"}", text(b"w"), tensor(*layout), b"s")
            self.refuses("bad.pt", "export", path, "-o", "out.pt")

    def test_size_of_a_header(self):
        with open("bad.safetensors", "wb") as file:
            file.write((200_000_000).to_bytes(8, "little") + b'{"')
            file.truncate(300_000_000)
        self.is_past("bytes of metadata", "ls", "bad.safetensors")
        Path("bad.json").write_text('{"a":[' + "0," * 21_000_000)
        self.is_past("more than 20000000 values", "ls", "bad.json", memory=2 * GIB)

    def test_what_rules_and_errors_unfold_to(self):
        write_safetensors("w", ["a"])
        Path("bad.txt").write_text("k" * 30_000 + ".{0...999999} | MISSING |\n")
        self.is_past("256 MiB of them", "diff", "w", "bad.txt")
        export = ["export", "w", "-o", "out.pt"]
        copies = [f'--rule={{"rule": "copy", "from": "^", "to": "c{i}"}}' for i in range(40)]
        self.refuses("safety limit: rule 20 makes more", *export, *copies, limits={resource.RLIMIT_AS: 2 * GIB})
        growth = [r'--rule={"rule": "map", "from": "(.+)", "to": "\\1\\1\\1", "syntax": "regex"}'] * 40
        self.assertIn("safety limit", self.cli(*export, *growth, limits={resource.RLIMIT_AS: GIB}).stderr)

    def test_patterns_that_backtrack(self):
        for key, pattern in [
            ("a" * 60, "(a|aa)" * 40 + "(b|c)"),
            ("a" * 60_000, "*a*a*a*a*a*(b|c)"),
            ("a." * 250 + "a", "**.a." * 5 + "**.(b|c)"),
        ]:
            write_safetensors("w", [key])
            self.assertIn(
                "matches nothing",
                self.succeeds("diff", "w", "w", "--rules", write_rules({"rule": "drop", "keys": pattern})),
            )
        rules = write_rules({"rule": "drop", "keys": "(|)" * 1_000_000})
        self.is_past("dots, wildcards and brackets", "diff", "w", "w", "--rules", rules)

    def test_rules_that_pile_up_on_one_tensor(self):
        export = ["export", write_torch(b"}", text(b"w"), tensor([2, 2], [2, 1]), b"s"), "-o", "out.pt", "--rules"]
        swap, transpose = ({"rule": kind, "keys": "w"} for kind in ("swap-halves", "transpose"))
        self.is_past("operations and pieces", *export, write_rules(*[swap, transpose] * 40))
        self.is_past("1000 rules act on 'w'", *export, write_rules(*[transpose] * 5000))
        there, back = ({"rule": "map", "from": old, "to": new} for old, new in ("wv", "vw"))
        self.refuses("safety limit: more than 1000 rules", *export, write_rules(*[there, back] * 5000))

    def test_a_short_index_cannot_unstack_into_many_keys(self):
        folder = self.take("megatron-dist-bf16-distopt-masters")
        index = next(folder.rglob(".metadata"))
        entry = b"cx\nTensorStorageMetadata\n)\x81}" + text(b"size") + numbers([4000, 25, 1]) + b"sb"
        entries = b"".join(text(b"layers.experts.experts.w%d" % i) + entry + b"s" for i in range(1000))
        index.write_bytes(b"\x80\x02cx\nMetadata\n)\x81}" + text(b"state_dict_metadata") + b"}" + entries + b"sb.")
        self.assertIn("1000 tensors", self.succeeds("ls", folder, limits={resource.RLIMIT_AS: GIB}))

    def test_index_of_a_distributed_checkpoint(self):
        def instance(name, **attributes):
            state = b"".join(text(key.encode()) + value for key, value in attributes.items())
            return b"cx\n" + name + b"\n)\x81}(" + state + b"ub"

        def is_past(limit, entries, storage=b"}"):
            index.write_bytes(instance(b"Metadata", state_dict_metadata=entries, storage_data=storage) + b".")
            self.is_past(limit, "ls", "bad")

        index = Path("bad/.metadata")
        index.parent.mkdir()
        shared = instance(b"TensorStorageMetadata", chunks=b"(" + b"N" * 100_000 + b"l") + b"\x94"
        is_past("more than 10000000 pieces", b"(" + text(b"w") + shared + (text(b"w") + b"h\x00") * 100 + b"d")
        is_past("64 dimensions", b"(" + text(b"w") + instance(b"TensorStorageMetadata", size=numbers([1] * 65)) + b"d")
        is_past("64 attributes", b"(" + text(b"w") + instance(b"x", **{f"a{i}": b"N" for i in range(65)}) + b"d")
        item = instance(b"x", fqn=text(bytes(1_000_000)), relative_path=text(b"a.distcp"))
        is_past("names and shapes unfold", b"}", b"(" + item + b"2" * 9999 + b"d")
        is_past("stacks up more than", b"N" * 6_000_000)
        with open(index, "wb") as file:
            file.truncate(3 * GIB)
        self.is_past("an index of more than", "ls", "bad")

    def test_keys(self):
        write_safetensors("bad.safetensors", ["k." * 300])
        self.is_past("256 segments", "ls", "bad.safetensors")
        write_safetensors("bad.safetensors", ["k" * 100_000])
        self.is_past("a key of more than", "ls", "bad.safetensors")
        Path("bad.json").write_text(json.dumps({key: {"dtype": "F32", "shape": [1 << 40]} for key in range(2000)}))
        self.is_past("elements in all", "ls", "bad.json")
        many = b"(" + tensor([4], [1]) + (b"2" * 2_600_000 + b"lq\x00") + b"h\x00\x86" + b"N0" * 2_000_000
        self.is_past("more than 5000000 keys", "ls", write_torch(many), "--root", ".", memory=4 * GIB)


unittest.main()
