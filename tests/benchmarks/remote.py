"""The parts of the benchmark that need servers: remote places behind 20 ms, and Slurm."""

import json
import os
import statistics
import sys
from pathlib import Path

from inputs import given
from measure import ROUNDS, clear, evict, interleaved, pair, ratio, row, run, times

sys.path.append(str(Path(__file__).resolve().parents[1] / "places"))
from servers import S3, Slurm, Sshd

ROUND_TRIP = 0.02


def ours():
    return os.environ["CKPTSCOPE"]


def sharded(name="shards", size="210MB"):
    run(
        [
            ours(),
            "export",
            given("bf16.safetensors"),
            "-o",
            name,
            "--dtype",
            "keep",
            "--max-shard-size",
            size,
            "--skip-existing",
        ]
    )
    return name


def round_trips(command, relay):
    """From how much longer it takes when each of them takes half a second."""
    seconds = []
    for delay in (0, 0.5):
        relay.round_trip = delay
        seconds.append(min(run(command).seconds for _ in range(2)))
    return round((seconds[1] - seconds[0]) / 0.5)


def race(label, place, peer_name, peer, relay):
    relay.round_trip = ROUND_TRIP
    export = [ours(), "export", place, "-o", "out/x.safetensors", "--dtype", "keep", "--no-sync"]
    runs = interleaved({"ours": export, "peer": peer})
    speed = ratio(times(runs["peer"]), times(runs["ours"]))
    peak = max(each.megabytes for each in runs["ours"])
    row(
        f"export {label}",
        f"{pair(times(runs['ours']))}, {peak:.0f} MB",
        f"{peer_name}: {pair(times(runs['peer']))}",
        pair(speed, "× as fast"),
        speed[1] >= 1 and peak < 300,
    )
    clear()
    before = relay.received
    run(export)
    share = (relay.received - before) / Path("out/x.safetensors").stat().st_size
    row(f"fetched {label}", f"{share:.3f}× the weights", is_met=share <= 1.2)


def places():
    listed = [sharded("many-shards", "30MB"), given("zero3-64")]
    exported = {
        sharded(): "*.safetensors",
        given("zero2"): "global_step1/*optim_states.pt",
        given("zero3"): "global_step1/*optim_states.pt",
    }
    with S3() as s3:
        for name in [*listed, *exported]:
            run(
                [
                    "s5cmd",
                    "--log",
                    "error",
                    "--endpoint-url",
                    f"http://{s3.host}",
                    "cp",
                    f"{name}/",
                    f"s3://bucket/{name}/",
                ]
            )
        for name in listed:
            trips = round_trips([ours(), "ls", f"s3://bucket/{name}"], s3.relay)
            row(f"ls of {name} from S3", f"{trips} round trips", is_met=trips <= 8)
        for name, files in exported.items():
            peer = [
                "s5cmd",
                "--endpoint-url",
                os.environ["AWS_ENDPOINT_URL"],
                "cp",
                f"s3://bucket/{name}/{files}",
                "out/",
            ]
            race(f"{name} from S3", f"s3://bucket/{name}", "s5cmd cp", peer, s3.relay)
    with Sshd() as sshd:
        sftp = ["sftp", "-q", "-S", sshd.folder / "bin/ssh"]
        login = round_trips(["ssh", "-n", "-s", "relayed", "sftp"], sshd.relay)
        for name in listed:
            trips = round_trips([ours(), "ls", f"relayed:{Path.cwd()}/{name}"], sshd.relay)
            row(
                f"ls of {name} over ssh",
                f"{trips} round trips",
                f"logging in: {login}",
                f"{trips - login} more",
                trips - login <= 8,
            )
        place = f"relayed:{Path.cwd()}/shards"
        race("shards over ssh", place, "sftp", [*sftp, f"{place}/*.safetensors", "out/"], sshd.relay)


def slurm():
    """A task and the final job on two cores, with their data on the disk and not in the cache."""
    source, weights = given("zero3"), list(Path(given("zero3")).glob("*/*.pt"))
    export = [ours(), "export", source, "-o", "out/x.safetensors"]
    steps = {"0/100000": [], "0/1": [], "publish": []}
    for _ in range(ROUNDS):
        clear()
        size = json.loads(run([*export, "--part", "prepare", "--json"]).output)["bytes"]
        for part, seconds in steps.items():
            evict([*weights, *Path("out").glob(".*/new")])
            seconds.append(run([*export, "--part", part]).seconds)
    start, task, final = map(statistics.median, steps.values())
    row("a task", f"{start:.2f} s to start, and {size / (task - start) / 1e9:.2f} GB/s")
    row("the final job", f"{size / (final - start) / 1e9:.2f} GB/s")
    scale = 4e12 / size
    row(
        "1 T parameters on 64 nodes (an estimate)",
        f"{(task - start) * scale / 64:.0f} s for the tasks, and {(final - start) * scale:.0f} s for the final job",
    )
    with Slurm():
        runs = interleaved({"slurm": [*export, "--slurm", "4", "--wait", "--sbatch", "-o out/%j.log"], "local": export})
    row(
        "the whole export through Slurm, in 4 tasks",
        pair(times(runs["slurm"])),
        f"in one process: {pair(times(runs['local']))}",
    )
