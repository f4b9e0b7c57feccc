"""Real servers on loopback, each as a context that sets the environment for its clients.

`servers.py COMMAND...` runs a command beside sshd and Slurm. CKPTSCOPE_SLURM names the folder into which `./dev test`
has unpacked Slurm.
"""

import contextlib
import getpass
import hashlib
import hmac
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from unittest import mock

from relay import Relay


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.05)


def required(program):
    found = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
    if not found:
        raise unittest.SkipTest(f"{program} is not installed")
    return found


class Server(contextlib.ExitStack):
    def __enter__(self):
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.folder.chmod(0o755)
        (self.folder / "bin").mkdir()
        try:
            self.start()
        except BaseException as failure:
            for log in self.folder.glob("*.log"):
                failure.add_note(log.read_text()[-2000:])
            self.close()
            raise
        return self

    def daemon(self, *command, **settings):
        log = self.enter_context(open(self.folder / f"{Path(command[0]).name}.log", "w"))
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | settings)
        self.callback(process.wait)
        self.callback(process.terminate)

    def set_environment(self, **settings):
        self.enter_context(mock.patch.dict(os.environ, settings))

    def put_on_path(self, name, *command):
        script = self.folder / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        script.chmod(0o755)
        self.set_environment(PATH=f"{script.parent}:{os.environ['PATH']}")


class Sshd(Server):
    """Its ssh knows the hosts below. Only `bare` lacks ckptscope on its PATH."""

    PASSPHRASE = "123456"

    def start(self):
        folder, self.port, bare_port = self.folder, free_port(), free_port()
        self.relay = Relay(self.port)
        for name, passphrase in (("host", ""), ("user", ""), ("asks", self.PASSPHRASE)):
            subprocess.run(
                [required("ssh-keygen"), "-q", "-t", "ed25519", "-N", passphrase, "-f", folder / name], check=True
            )
        (folder / "authorized").write_text((folder / "user.pub").read_text() + (folder / "asks.pub").read_text())
        (folder / "known").write_text("test " + (folder / "host.pub").read_text())
        (folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            ListenAddress 127.0.0.1:{bare_port}
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/authorized
            PidFile none
            StrictModes no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            Subsystem sftp internal-sftp -d {folder}/home
            SetEnv "PATH={Path(os.environ["CKPTSCOPE"]).parent}:{os.environ["PATH"]}" HOME={folder}/home
            Match LocalPort {bare_port}
              SetEnv PATH=/usr/bin:/bin HOME={folder}/home
        """)
        (folder / "home").mkdir()
        (folder / "config").write_text(f"""
            Host relayed
              Port {self.relay.port}
            Host jumped
              ProxyJump direct
            Host asks
              IdentityFile {folder}/asks
            Host stranger
              HostKeyAlias stranger
            Host bare
              Port {bare_port}
            Host * !asks
              IdentityFile {folder}/user
            Host *
              HostName 127.0.0.1
              Port {self.port}
              HostKeyAlias test
              UserKnownHostsFile {folder}/known
              IdentitiesOnly yes
              IdentityAgent none
        """)
        self.put_on_path("ssh", required("ssh"), "-F", folder / "config")
        self.daemon(required("sshd"), "-D", "-e", "-f", folder / "sshd_config")
        wait_until(
            lambda: subprocess.run(["ssh", "-n", "direct", "true"], capture_output=True).returncode == 0, "sshd", 30
        )


class S3(Server):
    """MinIO, with the bucket `bucket`. AWS_ENDPOINT_URL leads through `relay`."""

    def start(self):
        self.host, self.key, self.secret = f"127.0.0.1:{free_port()}", secrets.token_hex(10), secrets.token_hex(20)
        self.relay = Relay(int(self.host.split(":")[1]))
        self.set_environment()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        self.set_environment(
            AWS_EC2_METADATA_DISABLED="true",
            AWS_CONFIG_FILE=str(self.folder / "config"),
            AWS_SHARED_CREDENTIALS_FILE=str(self.folder / "credentials"),
            AWS_REGION="us-east-1",
            AWS_ACCESS_KEY_ID=self.key,
            AWS_SECRET_ACCESS_KEY=self.secret,
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{self.relay.port}",
        )
        self.put_on_path("aws", "false")  # so that a real one looks for no keys
        self.daemon(
            *(
                required("minio"),
                "server",
                "--quiet",
                "--certs-dir",
                self.folder / "certs",
                "--address",
                self.host,
                self.folder / "data",
            ),
            MINIO_ROOT_USER=self.key,
            MINIO_ROOT_PASSWORD=self.secret,
            MINIO_BROWSER="off",
            MINIO_UPDATE="off",
        )

        def makes_bucket():
            with contextlib.suppress(OSError):
                return self.request("PUT", "bucket") is not None

        wait_until(makes_bucket, "minio")

    def request(self, method, path, body=b"", query=""):
        """The body of the reply, or None for what is absent. The signing is not ckptscope's, so that it checks that."""
        path, now = "/" + urllib.parse.quote(path), time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": self.host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        lines = [method, path, query, *map(":".join, headers.items()), "", ";".join(headers), "UNSIGNED-PAYLOAD"]
        scope = [now[:8], "us-east-1", "s3", "aws4_request"]
        signature = b"AWS4" + self.secret.encode()
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        for text in (*scope, f"AWS4-HMAC-SHA256\n{now}\n{'/'.join(scope)}\n{digest}"):
            signature = hmac.digest(signature, text.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.key}/{'/'.join(scope)},"
            f"SignedHeaders={';'.join(headers)},Signature={signature.hex()}"
        )
        request = urllib.request.Request(f"http://{self.host}{path}?{query}", body, headers, method=method)
        try:
            with urllib.request.urlopen(request) as reply:
                return reply.read()
        except urllib.error.HTTPError as error:
            with error:
                if error.code != 404:
                    raise

    def upload(self, path, key):
        for file in [path] if Path(path).is_file() else filter(Path.is_file, Path(path).rglob("*")):
            self.request("PUT", str(Path(key, Path(file).relative_to(path))), Path(file).read_bytes())


class Slurm(Server):
    """One node with four CPUs."""

    def start(self):
        root, folder, me = Path(os.environ.get("CKPTSCOPE_SLURM", "/absent")), self.folder, getpass.getuser()
        if not (root / "usr/sbin/slurmd-wlm").exists():
            raise unittest.SkipTest("Slurm is not installed")
        if not socket.gethostbyname(socket.gethostname()).startswith("127."):
            raise unittest.SkipTest("Slurm would listen on the host's own address, which is not loopback")
        plugins, host = next(root.glob("usr/lib/*/slurm-wlm")), socket.gethostname().split(".")[0]
        settings = {"LD_LIBRARY_PATH": f"{plugins}:{plugins.parent}", "SLURM_CONF": str(folder / "slurm.conf")}
        for name in ("sbatch", "scancel", "scontrol", "sinfo", "squeue"):
            self.put_on_path(name, "env", *map("=".join, settings.items()), root / "usr/bin" / name)
        (folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            SlurmUser={me}
            SlurmdUser={me}
            AuthInfo=socket={folder}/munge.sock
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/controller.pid
            SlurmdPidFile={folder}/node.pid
            PluginDir={plugins}
            ProctrackType=proctrack/pgid
            MailProg={shutil.which("true")}
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides
            SchedulerParameters=batch_sched_delay=0,sched_interval=1
            KillWait=2
            ReturnToService=2
            NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4
            PartitionName=p Nodes=n1 Default=YES State=UP
        """)
        programs = root / "usr/sbin"
        subprocess.run([programs / "mungekey", "-c", "-k", folder / "munge.key"], env=os.environ | settings, check=True)
        munge_files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self.daemon(programs / "munged", "-F", "-f", f"--socket={folder}/munge.sock", *munge_files, **settings)
        wait_until((folder / "munge.sock").exists, "munge")
        self.daemon(programs / "slurmctld-wlm", "-D", **settings)
        self.daemon(programs / "slurmd-wlm", "-D", "-N", "n1", "-d", programs / "slurmstepd-wlm", **settings)
        wait_until(lambda: self.ask("sinfo", "-h", "-o", "%t") == "idle", "Slurm")
        self.callback(self.end_all_jobs)

    def ask(self, *command):
        return subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout.strip()

    def wait_for_all_jobs(self):
        wait_until(lambda: not self.ask("squeue", "-h"), "the jobs to end")

    def end_all_jobs(self):
        self.ask("scancel", "-u", getpass.getuser())
        self.wait_for_all_jobs()


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        for server in (Slurm, Sshd):
            with contextlib.suppress(unittest.SkipTest):
                stack.enter_context(server())
                os.environ[f"HAS_{server.__name__.upper()}"] = "1"
        sys.exit(subprocess.call(sys.argv[1:]))
