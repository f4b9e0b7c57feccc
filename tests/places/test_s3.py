"""Checkpoints in a real S3 server, and exports to it."""

import json
import os
import unittest
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from remote_case import CORPUS, RemoteCase, snapshot, write_weights
from servers import S3


class InBuckets(RemoteCase):
    @classmethod
    def setUpClass(cls):
        cls.s3 = cls.enterClassContext(S3())

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ))
        self.addCleanup(self.s3.relay.cut_after)

    def weights_at(self, key, megabytes=3):
        write_weights("w.safetensors", megabytes)
        self.s3.upload("w.safetensors", key)
        return f"s3://{key}"

    def forget_keys(self):
        del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]

    def open_bucket(self, name, *actions):
        self.s3.request("PUT", name)
        resources = [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]
        statement = {"Effect": "Allow", "Principal": "*", "Action": actions, "Resource": resources}
        self.s3.request(
            "PUT", name, json.dumps({"Version": "2012-10-17", "Statement": [statement]}).encode(), "policy="
        )

    def assert_no_upload_is_left(self):
        self.assertNotIn(b"<Upload>", self.s3.request("GET", "bucket", query="uploads="))

    def test_every_corpus_case(self):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda case: self.s3.upload(case, f"bucket/corpus/{case.name}"), CORPUS.iterdir()))
        self.assert_corpus_is_the_same_at("s3://bucket/corpus")

    def test_odd_names(self):
        self.weights_at("bucket/a b+c&<d>=%41\u00e9/epoch=1-step=2.safetensors")
        self.assert_exports_like("s3://bucket/a b+c&<d>=%41\u00e9/", "w.safetensors")

    def test_a_listing_of_several_pages(self):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda index: self.s3.request("PUT", f"bucket/many/a{index}.txt"), range(1100)))
        self.weights_at("bucket/many/model.safetensors")
        self.assert_exports_like("s3://bucket/many", "w.safetensors")

    def test_profiles(self):
        place = self.weights_at("bucket/profiled.safetensors")
        self.forget_keys()
        self.refuses("access is denied.*No keys were found", "ls", place)
        os.environ.update(AWS_CONFIG_FILE="config", AWS_SHARED_CREDENTIALS_FILE="credentials")
        endpoint = os.environ.pop("AWS_ENDPOINT_URL")
        Path("keys").write_text(
            json.dumps({"Version": 1, "AccessKeyId": self.s3.key, "SecretAccessKey": self.s3.secret})
        )
        Path("config").write_text(
            f"[profile plain]\nendpoint_url = {endpoint}\n"
            "[profile run]\nservices = own\ncredential_process = cat keys\n"
            f"[services own]\ns3 =\n  endpoint_url = {endpoint}\nsts =\n  endpoint_url = http://127.0.0.1:1\n"
        )
        Path("credentials").write_text(
            f"\ufeff[plain]\r\n# mine\r\naws_access_key_id={self.s3.key}\r\n"
            f"AWS_SECRET_ACCESS_KEY = {self.s3.secret} \r\n"
        )
        for profile in ("plain", "run"):
            os.environ["AWS_PROFILE"] = profile
            self.succeeds("ls", place)
        os.environ["AWS_PROFILE"] = "absent"
        self.refuses("no AWS profile 'absent'", "ls", place)

    def test_public_buckets(self):
        self.open_bucket("public", "s3:GetObject", "s3:ListBucket")
        self.open_bucket("unlisted", "s3:GetObject")
        self.weights_at("public/model.safetensors")
        self.weights_at("unlisted/run/w.safetensors")
        os.environ["AWS_ACCESS_KEY_ID"] = "ofAnotherStore"
        self.assert_exports_like("s3://public", "w.safetensors")
        self.forget_keys()
        self.assert_exports_like("s3://public", "w.safetensors")
        self.assert_exports_like("s3://unlisted/run/w.safetensors", "w.safetensors")

    def test_refusals_name_the_cause_and_no_secret(self):
        self.refuses("no such bucket", "ls", "s3://absent/x.pt")
        self.refuses("s3://bucket/absent.pt: cannot open it: No such file", "ls", "s3://bucket/absent.pt")
        os.environ["AWS_SECRET_ACCESS_KEY"] = "wrongSecret"
        said = self.cli("ls", "s3://bucket/x.pt").stderr
        self.assertIn("SignatureDoesNotMatch", said)
        self.assertFalse("wrongSecret" in said or self.s3.key in said)

    def test_little_more_than_the_weights_is_fetched(self):
        place = self.weights_at("bucket/partly.safetensors", 60)
        for rule, megabytes in (
            ({"rule": "drop", "keys": "^w1*"}, 27),
            ({"rule": "swap-halves", "keys": "w*", "dim": 0}, 60),
        ):
            before = self.s3.relay.received
            self.assert_exports_like(place, "w.safetensors", "--rule", json.dumps(rule))
            self.assertAlmostEqual((self.s3.relay.received - before) / 1e6, megabytes, delta=1)

    def test_a_far_tensor_that_outgrows_memory_is_fetched_once(self):
        header = json.dumps({"w": {"dtype": "I32", "shape": [8000, 8000], "data_offsets": [0, 256_000_000]}}).encode()
        Path("w.safetensors").write_bytes(
            len(header).to_bytes(8, "little") + header + array("i", range(64_000_000)).tobytes()
        )
        self.succeeds("export", "w.safetensors", "-o", "s3://bucket/large.safetensors")
        before = self.s3.relay.received
        written = self.exported("s3://bucket/large.safetensors", "--rule", '{"rule": "transpose", "keys": "w"}')
        self.assertAlmostEqual(self.s3.relay.received - before, 256e6, delta=1e6)
        values = memoryview(written)[-256_000_000:].cast("i")
        for row in range(0, 8000, 37):
            self.assertTrue(values[row * 8000 : (row + 1) * 8000].tolist() == list(range(row, 64_000_000, 8000)), row)

    def test_cut_replies(self):
        place = self.weights_at("bucket/cut.safetensors", 30)
        self.s3.relay.cut_after(100, 3000, 50_000, 5_000_000, 12_000_000)
        self.assert_exports_like(place, "w.safetensors")
        self.assertEqual(self.s3.relay.cuts_left, 0)

    def test_an_object_that_changes(self):
        place = self.weights_at("bucket/changing.safetensors", 9)
        write_weights("next.safetensors", 9, seed=1)
        self.succeeds("export", "w.safetensors", "-o", place, "--force")
        overwrite = f"{os.environ['CKPTSCOPE']} export next.safetensors -o {place} --force"
        self.refuses("has changed since it was opened", "export", place, "-o", "out.pt", fail=f"create 1 {overwrite}")
        self.assertFalse(Path("out.pt").exists())

    def test_uploads_have_the_bytes_of_a_local_export(self):
        write_weights("w.safetensors", 30)
        for name in ("up.safetensors", "up.pt"):
            self.s3.relay.cut_after(3_000_000, 20_000_000)
            self.succeeds("export", "w.safetensors", "-o", f"s3://bucket/{name}")
            self.assertTrue(self.s3.request("GET", f"bucket/{name}") == self.exported("w.safetensors", output=name))
        source = self.take("sharded-llama-by-folder")
        self.succeeds("export", source, "-o", "s3://bucket/up/", "--max-shard-size", "10kB")
        for name, content in self.exported(source, "--max-shard-size", "10kB", output="up").items():
            self.assertEqual(self.s3.request("GET", f"bucket/up/{name}"), content)
        self.succeeds("export", source, "-o", "s3://bucket/up.dcp")
        for name, content in self.exported(source, output="up.dcp").items():
            self.assertEqual(self.s3.request("GET", f"bucket/up.dcp/{name}"), content)
        self.refuses("only a single file can be replaced", "export", source, "-o", "s3://bucket/up", "--force")
        self.assert_no_upload_is_left()

    def test_whatever_fails_the_object_is_the_old_one_or_the_whole_new_one(self):
        place = self.weights_at("bucket/kept.safetensors")
        old = snapshot("w.safetensors")
        write_weights("new.safetensors", 45, seed=1)
        self.refuses("already exists", "export", "new.safetensors", "-o", place)
        self.refuses("inputs are never written to", "export", place, "-o", place, "--force")
        self.assertIn("Skipped", self.succeeds("export", "new.safetensors", "-o", place, "--skip-existing"))
        for action, status in (("once", 2), ("interrupt", 2), ("kill", -9)):
            self.assert_no_upload_is_left()
            done = self.cli("export", "new.safetensors", "-o", place, "--force", fail=f"read 30 {action}")
            self.assertEqual(done.returncode, status, done.stderr)
            self.assertTrue(self.s3.request("GET", "bucket/kept.safetensors") == old)


if __name__ == "__main__":
    unittest.main()
