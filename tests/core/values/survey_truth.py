"""For survey_test.cpp: `write` makes tensors.pt, and `verify` holds found.json and the .npy files against PyTorch."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import torch

NAMES = "float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 int64 int16 int8 uint8 bool complex64"


def write():
    torch.manual_seed(0)
    tensors = {}
    for name in NAMES.split():
        if dtype := getattr(torch, name, None):
            values = torch.randn(1100, 1001) * torch.linspace(0.01, 20, 1001)  # the range grows from slab to slab
            if dtype.is_floating_point:
                values[3, 5], values[1099, 1000], values[7, 7] = math.nan, math.inf, -math.inf
            tensors[name] = values.to(dtype).t()
    tensors["offset"] = 1e9 + torch.randn(600_000, dtype=torch.float64) * 1e-3
    tensors["tiny"] = torch.randn(100) * 1e-42
    tensors["outlier"] = torch.cat([torch.randn(600_000), torch.tensor([-3e38])])
    tensors |= {"same": torch.full([9], 2.5), "zeros": torch.zeros(4), "scalar": torch.tensor(-7.0)}
    tensors |= {"empty": torch.zeros(0, 5), "nans": torch.full([3], math.nan)}
    torch.save(tensors, "tensors.pt")


def verify():
    found = json.loads(Path("found.json").read_text())
    for key, tensor in torch.load("tensors.pt", weights_only=False).items():
        values = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double().flatten()
        counts = [len(values), *(int(mask.sum()) for mask in (values.isnan(), values.isinf(), values == 0))]
        assert found[key]["counts"] == counts, key

        finite = values[values.isfinite()]
        numbers, bins = [math.nan] * 4 + [0], []
        if len(finite):
            numbers = [finite.mean(), finite.std(), finite.min(), finite.max(), finite.norm()]
            places = (finite / found[key]["width"]).floor().long()
            bins = torch.bincount(places - places.min()).tolist()
        ours = [math.nan if number is None else number for number in found[key]["numbers"]]
        np.testing.assert_allclose(
            ours, list(map(float, numbers)), rtol=1e-5 if key == "offset" else 1e-10, err_msg=key
        )
        assert found[key]["bins"] == bins, key
        assert len(bins) >= 64 or len(finite.unique()) < 2, key

        wanted = (tensor.float() if key == "bfloat16" or "float8" in key else tensor).numpy()
        saved = np.load(f"{key}.npy")
        assert (saved.dtype, saved.shape) == (wanted.dtype, wanted.shape), key
        np.testing.assert_array_equal(saved, wanted, key)


{"write": write, "verify": verify}[sys.argv[1]]()
