"""Checkpoints behind a real sshd."""

import json
import os
import shutil
import unittest
from pathlib import Path
from unittest import mock

from remote_case import CORPUS, RemoteCase, snapshot, write_weights
from servers import Sshd


class OverSsh(RemoteCase):
    @classmethod
    def setUpClass(cls):
        cls.sshd = cls.enterClassContext(Sshd())

    def answering(self, answer):
        """Returns the file in which ssh's questions gather."""
        Path("askpass").write_text(f'#!/bin/sh\necho "$1" >>{Path.cwd()}/asked\necho {answer}\n')
        Path("askpass").chmod(0o755)
        self.enterContext(mock.patch.dict(os.environ, SSH_ASKPASS=f"{Path.cwd()}/askpass", SSH_ASKPASS_REQUIRE="force"))
        return Path("asked")

    def test_every_corpus_case(self):
        self.assert_corpus_is_the_same_at(f"ssh://direct{CORPUS}")

    def test_spellings(self):
        name = "-a b;$(touch bad)'%20\u00e9.safetensors"
        file = self.sshd.folder / "home" / name
        write_weights(file, 3)
        for place in (
            f"direct:{file}",
            f"direct:{name}",
            f"jumped:~/{name}",
            f"ssh://direct/~/../home/{name}",
            f"ssh://127.0.0.1:{self.sshd.port}{file}",
        ):
            self.assert_exports_like(place, file)
        self.assertEqual(json.loads(self.succeeds("ls", f"direct:{name}", "--json"))["path"], f"ssh://direct{file}")

    def test_a_local_path_wins(self):
        write_weights("direct:w.safetensors", 3)
        self.assertIn("w0", self.succeeds("ls", "direct:w.safetensors", "--flat"))
        self.refuses("ssh://direct/.*absent.pt: cannot open it: No such file", "ls", "direct:absent.pt")

    def test_a_host_is_never_an_option_or_a_command(self):
        for host in ("-oProxyCommand=touch bad", "a@-oProxyCommand=touch bad", "$(touch bad)", "me:secret@direct"):
            done = self.cli("ls", f"ssh://{host}/x")
            self.assertRegex(done.stderr, "malformed")
            self.assertNotIn("secret", done.stderr)
        self.assertFalse(Path("bad").exists())

    def test_links_are_followed_and_a_pipe_is_not_opened(self):
        source = self.take("sharded-llama-by-folder", "real")
        shutil.copytree(source.resolve(), "links", copy_function=os.symlink)
        os.mkfifo("links/latest")
        self.assert_exports_like(f"direct:{Path.cwd()}/links", source)

    def test_dots_after_a_link_lead_where_the_system_goes(self):
        Path("far/below").mkdir(parents=True)
        Path("link").symlink_to("far/below")
        write_weights("w.safetensors", 3)
        write_weights("far/w.safetensors", 3, seed=1)
        self.assert_exports_like(f"direct:{Path.cwd()}/link/../w.safetensors", "far/w.safetensors")
        self.assertIn("/far/w.safetensors", self.succeeds("rules", "link/../w.safetensors", "--as", "command"))

    def test_a_file_of_the_same_name_size_and_time_is_not_resumed(self):
        for seed, folder in enumerate("ab"):
            Path(folder).mkdir()
            write_weights(f"{folder}/model.safetensors", 30, seed)
            os.utime(f"{folder}/model.safetensors", (0, 0))
        killed = self.cli("export", f"direct:{Path.cwd()}/a", "-o", "out.safetensors", fail="write 20 kill")
        self.assertEqual(killed.returncode, -9)
        said = self.succeeds("export", f"direct:{Path.cwd()}/b", "-o", "out.safetensors", "--resume")
        self.assertIn("started afresh", said)

    def test_a_source_that_is_swapped_for_one_of_the_same_size_and_time_is_not_resumed(self):
        def move_the_link():
            content = Path("a").read_bytes()
            Path("b").write_bytes(content[:5000] + bytes(4) + content[5004:])
            os.remove("last")
            os.symlink("b", "last")

        for swap in (move_the_link, lambda: write_weights("a", 30, seed=1)):
            write_weights("a", 30)
            Path("last").unlink(missing_ok=True)
            os.symlink("a", "last")
            os.utime("last", (0, 0))
            export = ["export", f"direct:{Path.cwd()}/last", "-o", "out.safetensors", "--force", "--resume"]
            self.assertEqual(self.cli(*export, fail="write 20 kill").returncode, -9)
            swap()
            os.utime("last", (0, 0))
            self.assertIn("started afresh", self.succeeds(*export))
        self.assertEqual(self.cli(*export, fail="write 20 kill").returncode, -9)
        self.assertIn("resumed after", self.succeeds(*export))

    def test_one_prompt_serves_both_sides(self):
        asked = self.answering(Sshd.PASSPHRASE)
        write_weights("w.safetensors", 30)
        self.succeeds("compare", *[f"asks:{Path.cwd()}/w.safetensors"] * 2)
        self.assertEqual(asked.read_text().count("passphrase"), 1)

    def test_an_unknown_host_key_is_asked_about(self):
        asked = self.answering("no")
        self.refuses("key is not known, and was not accepted", "ls", "ssh://stranger/x")
        self.assertIn("fingerprint", asked.read_text())
        self.assertNotIn("stranger", (self.sshd.folder / "known").read_text())

    def test_cut_connections(self):
        write_weights("w.safetensors", 30)
        self.sshd.relay.cut_after(50_000, 5_000_000, 12_000_000)
        self.assert_exports_like(f"relayed:{Path.cwd()}/w.safetensors", "w.safetensors")
        self.assertEqual(self.sshd.relay.cuts_left, 0)

        old = snapshot("out.safetensors")
        self.addCleanup(self.sshd.relay.cut_after)
        self.sshd.relay.cut_after(*[1_000_000] * 1000)
        self.refuses(
            "connection was lost", "export", f"relayed:{Path.cwd()}/w.safetensors", "-o", "out.safetensors", "--force"
        )
        self.assertTrue(snapshot("out.safetensors") == old)

    def test_a_file_that_changes(self):
        write_weights("w.safetensors", 9)
        arguments = ("export", f"direct:{Path.cwd()}/w.safetensors", "-o", "out.pt")
        self.refuses("has changed since it was opened", *arguments, fail="create 1 touch -d tomorrow w.safetensors")
        self.assertFalse(Path("out.pt").exists())

    def test_a_host_is_no_output(self):
        write_weights("w.safetensors", 3)
        self.refuses("Run the export on that host", "export", "w.safetensors", "-o", "ssh://direct/tmp/x.pt")


if __name__ == "__main__":
    unittest.main()
