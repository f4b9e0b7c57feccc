"""Exports through a real Slurm."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from remote_case import RemoteCase, snapshot, write_weights
from servers import Slurm, wait_until


class ThroughSlurm(RemoteCase):
    @classmethod
    def setUpClass(cls):
        cls.slurm = cls.enterClassContext(Slurm())

    def setUp(self):
        super().setUp()
        self.addCleanup(self.slurm.end_all_jobs)
        write_weights("w.safetensors", 30)
        self.wanted = self.exported("w.safetensors", output="wanted.pt")
        Path("to").mkdir()
        Path("to/out.pt").write_text("old")

    def submit(self, *arguments):
        report = json.loads(
            self.succeeds("export", "w.safetensors", "-o", "to/out.pt", "--force", "--json", *arguments)
        )
        return report["slurm"]["array"], report["slurm"]["final"]

    def in_each_task(self, command):
        """Options for sbatch with which each job runs a shell command in the middle of its writing."""
        Path("hook").write_text(command)
        return "--sbatch", f"--export='ALL,LD_PRELOAD={os.environ['IO_SHIM']},IO_SHIM_FAIL=write 5 . {Path.cwd()}/hook'"

    def assert_published(self):
        self.assertTrue(snapshot("to") == {"out.pt": self.wanted})

    def test_the_bytes_of_a_local_export(self):
        source = self.take("deepspeed-zero2-bf16-latest", "a b'$(touch bad)")
        arguments = ("--max-shard-size", "2kB", "--rule", '{"rule": "map", "from": "^", "to": "it\'s"}')
        said = self.succeeds(
            "export", source, "-o", "to/folder", *arguments, "--slurm", 5, "--sbatch", "-p p -J 'my job'", "--wait"
        )
        self.assertIn("Wrote to/folder", said)
        self.assertEqual(snapshot("to/folder"), self.exported(source, *arguments, output="folder"))
        self.assertIn("my job", self.slurm.ask("squeue", "--states=all", "-o", "%j"))
        self.succeeds("export", source, "-o", "to/state", "--format", "dcp", "--slurm", 3, "--wait")
        self.assertEqual(snapshot("to/state"), self.exported(source, output="state.dcp"))

    def test_a_dry_run_prints_a_script_that_does_the_same(self):
        script = self.succeeds("export", "w.safetensors", "-o", "to/out.pt", "--force", "--slurm", 3, "--dry-run")
        self.assertEqual((snapshot("to"), self.slurm.ask("squeue", "-h")), ({"out.pt": b"old"}, ""))
        subprocess.run(["bash", "-c", script], check=True, capture_output=True)
        self.slurm.wait_for_all_jobs()
        self.assert_published()

    def test_a_killed_task_leaves_the_old_output_and_can_be_made_up_for(self):
        killing = self.in_each_task('[ "$SLURM_ARRAY_TASK_ID" != 1 ] || kill -9 $PPID')
        self.refuses(
            "not published.*--resume",
            "export",
            "w.safetensors",
            "-o",
            "to/out.pt",
            "--force",
            "--slurm",
            3,
            "--wait",
            *killing,
        )
        self.assertEqual(snapshot("to/out.pt"), b"old")
        self.submit("--slurm", 2, "--resume", "--wait")
        self.assert_published()

    def test_requeued_and_repeated_tasks(self):
        stalling = self.in_each_task(f'[ "$SLURM_ARRAY_TASK_ID" != 1 ] || ! mkdir {Path.cwd()}/stalled || sleep 100')
        array, _ = self.submit("--slurm", 3, *stalling)

        def requeue(task):
            self.slurm.ask("scontrol", "requeue", task)
            wait_until(lambda: self.slurm.ask("squeue", "-h", "-j", task, "-o", "%T") == "PENDING", "the requeue")
            self.slurm.ask("scontrol", "update", f"JobId={task}", "StartTime=now")

        wait_until(Path("stalled").exists, "a task to stall")
        wait_until(lambda: not self.slurm.ask("squeue", "-h", "-j", f"{array}_0"), "the first task to end")
        self.assertEqual(snapshot("to/out.pt"), b"old")
        requeue(f"{array}_0")
        requeue(f"{array}_1")
        self.slurm.wait_for_all_jobs()
        self.assert_published()
        requeue(f"{array}_2")
        self.slurm.wait_for_all_jobs()
        self.assert_published()

    def test_a_cancelled_array_leaves_no_job_waiting(self):
        array, final = self.submit("--slurm", 2, "--sbatch", "--hold")
        self.slurm.ask("scancel", array)
        self.slurm.ask("scontrol", "release", final)
        self.slurm.wait_for_all_jobs()
        self.assertIn("JobState=FAILED", self.slurm.ask("scontrol", "show", "job", final))
        self.assertEqual(snapshot("to/out.pt"), b"old")

    def test_a_further_source_keeps_its_step(self):
        def save(step):
            Path(f"run/checkpoint-{step}").mkdir(parents=True)
            write_weights(f"run/checkpoint-{step}/model.safetensors", 3, seed=step)

        save(1)
        save(2)
        self.wanted = self.exported("w.safetensors", "--init-param", "run:w0:w1", output="wanted.pt")
        array, final = self.submit("--init-param", "run:w0:w1", "--slurm", 2, "--sbatch", "--hold")
        save(3)
        self.slurm.ask("scontrol", "release", f"{array},{final}")
        self.slurm.wait_for_all_jobs()
        self.assert_published()

    def test_a_refused_submission_leaves_nothing(self):
        arguments = ("export", "w.safetensors", "-o", "to/out.pt", "--force", "--slurm", 2)
        self.refuses("Slurm took no job.*nvalid partition", *arguments, "--sbatch", "-p absent")
        self.assertEqual(snapshot("to"), {"out.pt": b"old"})


if __name__ == "__main__":
    unittest.main()
