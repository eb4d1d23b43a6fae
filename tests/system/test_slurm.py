"""The job-array script, on a private one-node Slurm that listens on loopback alone."""

import getpass
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOL = ROOT / "build/consistency-check"

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES State=UP
"""

# Shard 1 waits until the test kills it, the first time that it runs.
WRAPPER = """#!/bin/sh
echo "$*" >> {folder}/calls
if [ "$SLURM_ARRAY_TASK_ID" = 1 ] && mkdir {folder}/held; then sleep 600; fi
exec {tool} "$@"
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


@pytest.fixture
def cluster(tmp_path_factory):
    """The environment in which Slurm's commands reach it."""
    folder = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().split(".")[0]
    config = CONFIG.format(host=host, ports=free_ports(), user=getpass.getuser(), folder=folder)
    (folder / "slurm.conf").write_text(config)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
    daemons = []

    def start(program, *arguments):
        daemons.append(subprocess.Popen([f"/usr/sbin/{program}", *arguments], env=environment))

    def state():
        sinfo = ["sinfo", "-h", "-o", "%t"]
        return subprocess.run(sinfo, env=environment, capture_output=True, check=False).stdout

    try:
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        wait_for(lambda: state() == b"idle\n")
        yield environment
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait()


def test_a_killed_task_runs_again_and_the_report_is_that_of_one_run(cluster, tmp_path):
    wrapper = tmp_path / "tool"
    wrapper.write_text(WRAPPER.format(folder=tmp_path, tool=TOOL))
    wrapper.chmod(0o755)
    sweep = [ROOT / "configs/reports/deform_conv_search.json", "--seeds", "0..10000"]
    sweep += ["--context", "cpu:f64", "--context", '{"backend": "cpu", "dtype": "f32"}']
    command = [ROOT / "packaging/consistency-slurm", tmp_path / "the run", "4", *sweep]
    options = {"env": cluster | {"CONSISTENCY_CHECK": str(wrapper)}, "cwd": tmp_path, "text": True}

    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as first:
        job = first.stderr.readline().split()[-1]
        wait_for((tmp_path / "held").exists)
        subprocess.run(["scancel", f"{job}_1"], check=True, **options)
        assert "these shards did not finish: 1." in first.communicate(timeout=200)[1]
    assert first.returncode == 3

    (tmp_path / "calls").unlink()
    second = subprocess.run(command, capture_output=True, timeout=200, check=False, **options)
    assert second.returncode == 1
    assert "Failing seeds: 2542 9127" in second.stdout
    assert (tmp_path / "calls").read_text().count("--shard") == 1
    whole = subprocess.run([TOOL, *sweep, "--format=json"], capture_output=True, check=False)
    assert (tmp_path / "the run/report.json").read_bytes() == whole.stdout

    third = subprocess.run(command, capture_output=True, check=False, **options)
    assert third.returncode == 2
    assert "holds a finished run" in third.stderr


def test_a_job_that_sbatch_refuses_is_told_from_one_that_did_not_finish(cluster, tmp_path):
    sweep = [ROOT / "configs/reports/deform_conv_search.json", "--seeds", "0..10000"]
    done = subprocess.run(
        [ROOT / "packaging/consistency-slurm", tmp_path, "2000", *sweep],
        env=cluster | {"CONSISTENCY_CHECK": str(TOOL)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 3
    assert "Invalid job array specification" in done.stderr
    assert "sbatch refused the job" in done.stderr
    assert "did not finish" not in done.stderr
