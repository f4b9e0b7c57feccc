"""URLs and the Hub, against servers that redirect, page, stall and lie."""

import json
import os
import shutil
import subprocess
import threading
import unittest
from pathlib import Path
from unittest import mock

from mock_web import COMMIT, Hub, Web
from remote_case import RemoteCase, snapshot, write_weights
from servers import free_port, required


class AtUrls(RemoteCase):
    def setUp(self):
        super().setUp()
        self.web = self.enterContext(Web())
        self.enterContext(mock.patch.dict(os.environ, CKPTSCOPE_TIMEOUT="1"))
        write_weights("w.safetensors", 9)
        self.data = snapshot("w.safetensors")
        self.url = f"{self.web.url}/w.safetensors"

    def send_weights_by(self, send):
        """The first byte, which tells the size, comes as it should."""

        def interfere(handler):
            if handler.path.endswith("w.safetensors") and handler.asked_range() != (0, 0):
                return send(handler, *handler.asked_range()) or True

        self.web.interfere = interfere

    def test_shards_are_found_beside_their_index(self):
        source = self.take("sharded-llama-by-folder")
        self.assert_exports_like(f"{self.web.url}/{source}/model.safetensors.index.json", source)

    def test_odd_replies_that_hold_the_right_bytes(self):
        for send in (
            lambda handler, first, last: handler.reply(200, self.data),
            lambda handler, first, last: handler.send_range(self.data, first, last, status=200),
            lambda handler, first, last: handler.send_range(self.data, first // 4096 * 4096, last),
            lambda handler, first, last: handler.send_range(self.data, first, min(last, first + 1_000_000)),
            lambda handler, first, last: handler.send_range(self.data, first, last, sent=1_000_000),
        ):
            self.send_weights_by(send)
            self.assert_exports_like(self.url, "w.safetensors")

    def test_wrong_bytes_are_never_taken(self):
        data = self.data
        for words, send in (
            ("does not send the range", lambda handler, first, last: handler.reply(200, data[: last + 1 - first])),
            ("does not send the range", lambda handler, first, last: handler.reply(206, data[first : last + 1])),
            ("does not send the range", lambda handler, first, last: handler.send_range(data, first + 1, last)),
            (
                "does not send the range",
                lambda handler, *asked: handler.send_range(data, *asked, Content_Encoding="gzip"),
            ),
            ("has changed", lambda handler, *asked: handler.send_range(data, *asked, ETag='"second"')),
            ("has changed", lambda handler, *asked: handler.send_range(data + b"more", *asked)),
            ("cut its reply short, 5 times", lambda handler, *asked: handler.send_range(data, *asked, sent=0)),
        ):
            self.send_weights_by(send)
            self.refuses(words, "export", self.url, "-o", "out.pt")
            self.assertFalse(Path("out.pt").exists())

    def test_a_silent_server_is_asked_again(self):
        stalls, over = [1], threading.Event()
        self.addCleanup(over.set)
        self.web.interfere = lambda handler: stalls and stalls.pop() and over.wait()
        self.assert_exports_like(self.url, "w.safetensors")

    def test_a_failing_server_is_not_taken_for_an_absent_config(self):
        self.web.interfere = lambda handler: handler.path == "/config.json" and not handler.reply(503)
        self.refuses("config.json: the server is busy", "ls", self.url)

    def test_a_signed_url_stays_secret(self):
        url = self.url.replace("//", "//me:hidden@") + "?signature=hidden"
        self.web.interfere = lambda handler: not handler.path.endswith("=hidden") and not handler.reply(403)
        self.assert_exports_like(url, "w.safetensors")
        for arguments in (
            ["ls", url, "--json"],
            ["ls", url.replace("w.safe", "absent.safe")],
            ["rules", url, url, "--as", "command"],
            ["average", url, url, "--last", "2", "-o", "x.pt"],
            ["average", url, "--last", "2", "-o", "x.pt"],
            ["rules", "w.safetensors", "--init-param", url, "--as", "file"],
            ["rules", "w.safetensors", "--init-param", url + "::::"],
            ["rules", "w.safetensors", "--rule", f'{{"rule": "source", "path": "{url}", "nam": 1}}'],
            ["ls", "w.safetensors", url],
        ):
            done = self.cli(*arguments)
            self.assertNotIn("hidden", done.stdout + done.stderr, arguments)

    def test_each_url_keeps_its_own_query(self):
        write_weights("other.safetensors", 9, seed=1)
        other = snapshot("other.safetensors")
        self.web.interfere = lambda handler: (
            handler.path.endswith("?version=2") and not handler.send_range(other, *handler.asked_range())
        )
        for first in (self.url, self.url + "?version=1"):
            self.assertEqual(self.cli("compare", first, self.url + "?version=2").returncode, 1)
        shown = json.loads(self.succeeds("ls", self.url + "?version=2", "--json"))["path"]
        self.refuses("had a query.*whole URL again", "ls", shown)
        self.refuses("never written", "export", self.url + "?version=2", "-o", "x.pt", "--slurm", 2, "--dry-run")

    def test_a_folder_takes_the_usual_files_from_beside_a_url(self):
        source = self.take("sharded-llama-by-folder")
        (source / "tokenizer.json").write_text("{}")
        done = self.cli("export", f"{self.web.url}/{source}/model.safetensors.index.json", "-o", "out")
        self.assertRegex(done.stderr, "Not copied.*cannot be listed")
        self.assertEqual(snapshot("out/tokenizer.json"), b"{}")

    def test_tls_is_verified(self):
        subprocess.run(
            [
                required("openssl"),
                "req",
                "-x509",
                "-newkey",
                "rsa:2048",
                "-nodes",
                "-keyout",
                "key",
                "-out",
                "certificate",
                "-subj",
                "/CN=test",
                "-addext",
                "subjectAltName=IP:127.0.0.1",
            ],
            check=True,
            capture_output=True,
        )
        secure = self.enterContext(Web(("certificate", "key")))
        self.refuses("certificate of 127.0.0.1.* could not be verified", "ls", f"{secure.url}/w.safetensors")
        os.environ["CURL_CA_BUNDLE"] = "certificate"
        self.assert_exports_like(f"{secure.url}/w.safetensors", "w.safetensors")
        self.refuses("could not be verified", "ls", f"{secure.url}/w.safetensors".replace("127.0.0.1", "localhost"))
        secure.interfere = lambda handler: not handler.reply(302, Location=self.url)
        self.refuses("without TLS", "ls", f"{secure.url}/w.safetensors")


class OnTheHub(RemoteCase):
    def setUp(self):
        super().setUp()
        self.cdn = self.enterContext(Web())
        self.hub = self.enterContext(Hub(self.cdn))
        others = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        self.enterContext(
            mock.patch.dict(os.environ, others | {"HF_ENDPOINT": self.hub.url, "HF_HOME": "home"}, clear=True)
        )
        shutil.copytree(self.take("sharded-llama-by-folder"), "model")
        Path("home").mkdir()

    def test_a_model_by_name(self):
        for place in ("hf://org/name", "hf://org/name@refs/pr/1", "hf://org/name@main/model.safetensors.index.json"):
            self.assert_exports_like(place, "model", output="folder")

    def test_the_token_goes_to_the_hub_alone(self):
        Path("home/token").write_text("hf_saved\n")
        self.succeeds("ls", "hf://org/name")
        os.environ["HF_TOKEN"] = "hf_given"
        self.succeeds("ls", "hf://org/name")
        self.assertEqual(
            list(dict.fromkeys(token for _, token in self.hub.requests)), ["Bearer hf_saved", "Bearer hf_given"]
        )
        self.assertEqual({token for _, token in self.cdn.requests}, {None})

    def test_a_redirect_is_used_until_it_expires(self):
        shutil.rmtree("model")
        Path("model").mkdir()
        write_weights("model/model.safetensors", 30)
        self.cdn.interfere = lambda handler: len(self.cdn.requests) == 2 and not handler.reply(403)
        self.assert_exports_like("hf://org/name", "model")
        self.assertLess(sum("/resolve/" in path for path, _ in self.hub.requests), len(self.cdn.requests) / 2)

    def test_a_rate_limit_is_waited_out(self):
        self.hub.interfere = lambda handler: (
            len(self.hub.requests) == 2 and not handler.reply(429, RateLimit='"api";r=0;t=1')
        )
        self.assert_exports_like("hf://org/name", "model")
        self.hub.interfere = lambda handler: not handler.reply(429, Retry_After=3600)
        self.refuses("tried again in 3600 seconds", "ls", "hf://org/name")

    def test_refusals_have_a_way_out(self):
        self.refuses("absent from the Hub.*hf auth login", "ls", "hf://org/other")
        self.refuses("no revision 'v9'", "ls", "hf://org/name@v9")
        self.refuses("absent.pt: cannot open it: No such file", "ls", "hf://org/name/absent.pt")
        self.hub.interfere = lambda handler: (
            "/resolve/" in handler.path and not handler.reply(401, X_Error_Code="GatedRepo")
        )
        self.refuses(f"gated. Ask for access at {self.hub.url}/org/name", "ls", "hf://org/name")

    def test_the_local_cache_comes_first(self):
        cache = Path("home/hub/models--org--name")
        shutil.copytree("model", cache / "snapshots" / COMMIT)
        (cache / "refs").mkdir()
        (cache / "refs/main").write_text(COMMIT)
        self.assert_exports_like("hf://org/name", "model")
        self.assertEqual(self.cdn.requests, [])
        os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{free_port()}"
        self.assert_exports_like("hf://org/name", "model")
        self.assertIn("may be old or absent", self.cli("export", "hf://org/name", "-o", "folder").stderr)
        os.environ["HF_HUB_OFFLINE"] = "1"
        self.refuses("not in the local cache", "ls", "hf://org/other")

    def test_a_cached_file_of_another_commit_is_not_used(self):
        cache = Path("home/hub/models--org--name")
        for shard in shutil.copytree("model", cache / "snapshots" / ("0" * 40)).glob("*.safetensors"):
            shard.write_bytes(shard.read_bytes()[:-4] + b"old!")
        (cache / "refs").mkdir()
        (cache / "refs/main").write_text("0" * 40)
        self.assert_exports_like("hf://org/name", "model")


if __name__ == "__main__":
    unittest.main()
