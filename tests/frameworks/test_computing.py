"""The rules that compute, held against PyTorch: as an export, and as generated Python."""

import copy
import itertools
import json
import unittest

import torch
from harness import TORCH_2, Case, optional, randomised
from torch import nn
from torch.nn.functional import interpolate
from torch.nn.utils import fusion, parametrize, prune

timm = optional("timm")


class Computing(Case):
    def assert_gives(self, state, rules, wanted, *arguments):
        torch.save(state, "in.pt")
        flags = [word for rule in rules for word in ("--rule", json.dumps(rule))]
        for got in (self.export("in.pt", *flags, *arguments), self.python_of("in.pt", *flags)(state)):
            self.assertEqual(sorted(got), sorted(wanted))
            for key, tensor in wanted.items():
                torch.testing.assert_close(got[key], tensor.detach(), rtol=2e-5, atol=2e-5, msg=f"{key} by {rules}")

    def assert_suggested(self, state, wanted):
        torch.save(state, "in.pt")
        torch.save({key: torch.zeros_like(tensor) for key, tensor in wanted.items()}, "model.pt")
        self.cli("suggest", "in.pt", "model.pt", "-o", "rules.json", "--force")
        self.assert_close(self.export("in.pt", "--model", "model.pt", "--rules", "rules.json", "--strict"), wanted)


class Elements(Computing):
    def test_affine_and_neg_exp(self):
        x = torch.randn(3, 5).bfloat16()
        wide = x.float()
        self.assert_gives(
            {"a": x}, [{"rule": "affine", "keys": "a", "multiply": -2.5, "add": 1}], {"a": 1 - 2.5 * wide}
        )
        self.assert_gives({"a": x}, [{"rule": "neg-exp", "keys": "a"}], {"a": -wide.exp()})
        self.assert_gives({"a": -wide.exp()}, [{"rule": "neg-exp", "keys": "a", "inverse": True}], {"a": wide})

    def test_integers_are_refused(self):
        torch.save({"a": torch.arange(3)}, "in.pt")
        rule = '{"rule": "affine", "keys": "a", "add": 1}'
        self.assertIn("cannot apply", self.cli("export", "in.pt", "--rule", rule, "-o", "o.pt", expect=2).stderr)

    def test_a_result_that_is_no_number_is_refused(self):
        torch.save({"a": torch.tensor([-1.0, 2.0])}, "in.pt")
        rule = '{"rule": "neg-exp", "keys": "a", "inverse": true}'
        self.assertIn("of the finite 2", self.cli("export", "in.pt", "--rule", rule, "-o", "o.pt", expect=2).stderr)

    def test_rotary_order_in_a_part_of_each_head(self):
        x = torch.randn(12, 2)
        rule = {"rule": "rope-permute", "keys": "a", "to": "halves", "heads": 2, "rotary_size": 4, "rotary_start": 2}
        self.assert_gives({"a": x}, [rule], {"a": x[[0, 1, 2, 4, 3, 5, 6, 7, 8, 10, 9, 11]]})

    def test_constants(self):
        state = {f"h.{i}.w": torch.randn(2) for i in range(2)}
        for fields, tensor in [
            ({"shape": [1, 1, 4, 4], "fill": "causal", "dtype": "bool"}, torch.ones(1, 1, 4, 4).tril().bool()),
            ({"shape": [], "value": -1e4}, torch.tensor(-1e4)),
            ({"shape": [1, 5], "fill": "count", "dtype": "int64"}, torch.arange(5)[None]),
        ]:
            rule = {"rule": "constant", "from": "h.{i}.w", "to": "h.{i}.c", **fields}
            self.assert_gives(state, [rule], {**state, "h.0.c": tensor, "h.1.c": tensor})

    def test_shift(self):
        x = torch.randn(5, 3)
        self.assert_gives({"a": x}, [{"rule": "shift", "keys": "a", "rows": 2}], {"a": torch.cat([x[:2] * 0, x])})
        self.assert_gives({"a": x}, [{"rule": "shift", "keys": "a", "rows": -1, "dim": 1}], {"a": x[:, 1:]})

    def test_regroup(self):
        q, k, v = torch.randn(24, 5), torch.randn(8, 5), torch.randn(8, 5)
        plain = torch.cat([q, k, v])
        grouped = torch.cat([part.view(2, -1, 5) for part in (q, k, v)], 1).view(40, 5)
        rule = {"rule": "regroup", "keys": "a", "ratios": [3, 1, 1]}
        self.assert_gives({"a": grouped}, [{**rule, "to": "plain", "groups": 2}], {"a": plain})
        self.assert_gives({"a": plain.T}, [{**rule, "to": "grouped", "head_size": 4, "dim": 1}], {"a": grouped.T})
        self.assert_gives({"a": plain}, [{**rule, "to": "plain", "order": [1, 2, 0]}], {"a": torch.cat([k, v, q])})

    def test_the_last_layer_of_each_list(self):
        state = {key: torch.randn(2) for key in ["a.0.w", "a.9.w", "a.10.w", "b.0.w", "b.1.w", "b.2.other"]}
        last = {**state, "a.10.w": -state["a.10.w"]}
        self.assert_gives(state, [{"rule": "affine", "keys": "{-1}.w", "multiply": -1}], last)
        names = ["a.10.w", "a.1.w", "a.0.w", "b.2.w", "b.1.w", "b.0.other"]
        backwards = {name: state[key] for name, key in zip(names, state, strict=True)}
        self.assert_gives(state, [{"rule": "map", "from": "{i}", "to": "{-1-i}"}], backwards)


class Folds(Computing):
    def test_weight_norm(self):
        spellings = [nn.utils.weight_norm, *[getattr(nn.utils.parametrizations, "weight_norm", None)] * TORCH_2]
        for wrap, dim in itertools.product(spellings, (0, 1, 2, None)):
            with self.subTest(wrap=wrap.__module__, dim=dim):
                plain = nn.Sequential(nn.Conv1d(3, 4, 5))
                normed = copy.deepcopy(plain)
                wrap(normed[0], dim=dim)
                rule = {"rule": "unfold-weight-norm", "keys": "0", "dim": -1 if dim is None else dim}
                rule["parametrization"] = wrap is not nn.utils.weight_norm
                self.assert_gives(plain.state_dict(), [rule], normed.state_dict())
                self.assert_suggested(plain.state_dict(), normed.state_dict())
                randomised(normed)(torch.randn(1, 3, 5))
                folded = {"0.weight": normed[0].weight.detach(), "0.bias": normed[0].bias.detach()}
                self.assert_gives(normed.state_dict(), [{"rule": "fold-weight-norm"}], folded)
                self.assert_suggested(normed.state_dict(), folded)

    def test_a_fold_is_followed_by_renames(self):
        net = nn.ModuleDict({"a": nn.Linear(3, 4), "b": nn.Linear(4, 5), "c": nn.Linear(5, 6)})
        for name in "ab":
            nn.utils.weight_norm(net[name])
        saved = {f"module.{key}": tensor for key, tensor in net.state_dict().items()}
        nn.utils.remove_weight_norm(net["a"])
        self.assert_suggested(saved, net.state_dict())

    def test_spectral_norm(self):
        for wrap, kind in itertools.product(
            (nn.utils.spectral_norm, nn.utils.parametrizations.spectral_norm), (nn.Conv1d, nn.ConvTranspose1d)
        ):
            with self.subTest(wrap=wrap.__module__, kind=kind.__name__):
                net = nn.Sequential(wrap(kind(6, 6, 3, bias=False)))
                net(torch.randn(1, 6, 5))
                state = copy.deepcopy(net.eval().state_dict())
                if parametrize.is_parametrized(net[0]):
                    parametrize.remove_parametrizations(net[0], "weight")
                else:
                    nn.utils.remove_spectral_norm(net[0])
                self.assert_gives(state, [{"rule": "fold-spectral-norm"}], net.state_dict())
                self.assert_suggested(state, net.state_dict())

    def test_spectral_vectors_that_show_no_dimension_are_refused(self):
        torch.save(nn.Sequential(nn.utils.spectral_norm(nn.Conv1d(9, 9, 3))).state_dict(), "in.pt")
        done = self.cli("export", "in.pt", "--rule", '{"rule": "fold-spectral-norm"}', "-o", "o.pt", expect=2)
        self.assertIn('"dim"', done.stderr)

    def test_pruning(self):
        net = nn.Sequential(nn.Linear(4, 5))
        for name in ("weight", "bias"):
            prune.l1_unstructured(net[0], name, 0.4)
        state = copy.deepcopy(net.state_dict())
        for name in ("weight", "bias"):
            prune.remove(net[0], name)
        self.assert_gives(state, [{"rule": "fold-pruning"}], net.state_dict())
        self.assert_suggested(state, net.state_dict())

    def test_batch_norm(self):
        for module, norm, dim in [
            (nn.Conv2d(3, 4, 2, bias=False), nn.BatchNorm2d(4, eps=1e-3), 0),
            (nn.Conv2d(3, 4, 2), nn.BatchNorm2d(4, affine=False), 0),
            (nn.ConvTranspose2d(4, 4, 2), nn.BatchNorm2d(4), 1),
            (nn.Linear(3, 4), nn.BatchNorm1d(4), 0),
        ]:
            with self.subTest(module):
                net = randomised(nn.Sequential(module, norm))
                norm.running_mean.normal_()
                norm.running_var.uniform_(0.01, 2)
                if isinstance(module, nn.Linear):
                    fused = fusion.fuse_linear_bn_eval(module, norm)
                else:
                    fused = fusion.fuse_conv_bn_eval(module, norm, transpose=dim == 1)
                rule = {"rule": "fold-batch-norm", "from": "1", "to": "0", "eps": norm.eps, "dim": dim}
                self.assert_gives(net.state_dict(), [rule], nn.Sequential(fused).state_dict())

    def test_a_norm_without_its_module_stops_the_export(self):
        torch.save(nn.Sequential(nn.Linear(3, 5), nn.BatchNorm1d(4)).state_dict(), "in.pt")
        rule = '{"rule": "fold-batch-norm", "from": "1", "to": "0"}'
        self.assertIn("does not suit", self.cli("export", "in.pt", "--rule", rule, "-o", "o.pt", expect=2).stderr)


class Positions(Computing):
    def test_grids(self):
        table = torch.randn(1, 2 + 5 * 7, 3)
        ways = [{}, {"antialias": True}, {"align_corners": True}]
        for mode, how, size in itertools.product(("bicubic", "bilinear"), ways, ([9, 16], [3, 2], [5, 4])):
            grid = interpolate(table[:, 2:].view(1, 5, 7, 3).permute(0, 3, 1, 2), size, mode=mode, **how)
            rule = {"rule": "interpolate", "keys": "p", "mode": mode, "prefix": 2, "from_size": [5, 7], "size": size}
            self.assert_gives({"p": table}, [{**rule, **how}], {"p": torch.cat([table[:, :2], grid.flatten(2).mT], 1)})

    def test_sequences(self):
        table = torch.randn(6, 4)
        for size, corners in itertools.product((3, 17), (False, True)):
            wanted = interpolate(table.T[None], size, mode="linear", align_corners=corners)[0].T
            rule = {"rule": "interpolate", "keys": "p", "mode": "linear", "size": [size], "align_corners": corners}
            self.assert_gives({"p": table}, [rule], {"p": wanted})

    def suggested(self, key, table, shape):
        torch.save({key: table, "w": torch.randn(4, 4)}, "in.pt")
        torch.save({key: torch.zeros(shape), "w": torch.zeros(4, 4)}, "model.pt")
        self.cli("suggest", "in.pt", "model.pt", "-o", "rules.json", "--force")
        self.cli("export", "in.pt", "--model", "model.pt", "--rules", "rules.json", "--strict", "-o", "o.pt", expect=2)
        return self.export("in.pt", "--model", "model.pt", "--rules", "rules.json")[key]

    @unittest.skipUnless(timm, "needs timm")
    def test_as_timm_does(self):
        table = torch.randn(1, 1 + 36, 4)
        wanted = timm.layers.resample_abs_pos_embed(table, [4, 4])
        self.assert_close(self.suggested("pos_embed", table, wanted.shape), wanted)

    @unittest.skipUnless(TORCH_2, "older transformers add 0.1 to the size")
    def test_as_transformers_does(self):
        from transformers import ViTConfig
        from transformers.models.vit.modeling_vit import ViTEmbeddings

        embeddings = randomised(ViTEmbeddings(ViTConfig(hidden_size=4, image_size=6, patch_size=2)))
        wanted = embeddings.interpolate_pos_encoding(torch.zeros(1, 26, 4), 10, 10).detach()
        table = embeddings.position_embeddings.detach()
        self.assert_close(self.suggested("embeddings.position_embeddings", table, wanted.shape), wanted)

    def test_bert_into_roberta(self):
        table = torch.randn(12, 4)
        self.assert_close(self.suggested("embeddings.position_embeddings.weight", table, (14, 4))[2:], table)


unittest.main()
