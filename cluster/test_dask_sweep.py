"""Needs `threadsim` on the PATH."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from dask_sweep import read_folder, sweep, threadsim
from distributed import Client, LocalCluster

SCENARIO = Path(__file__).parent.parent / "scenarios" / "tomcat.toml"
DRIVER = Path(__file__).with_name("dask_sweep.py")


def test_a_worker_that_is_killed_part_way_changes_no_byte(tmp_path):
    overrides = ["--set=run.replications=150"]
    threadsim("sweep", str(SCENARIO), *overrides, "--out", str(tmp_path / "plain"))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        pids = client.run(os.getpid)
        killed = []

        def kill_a_busy_worker(done):
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            if done >= 2 and busy and not killed:
                os.kill(pids[busy[0]], signal.SIGKILL)
                killed.append(busy[0])

        sweep(client, SCENARIO, 13, tmp_path / "dask", overrides, on_progress=kill_a_busy_worker)
        assert killed and killed[0] not in client.scheduler_info()["workers"]
    assert read_folder(tmp_path / "dask", "*") == read_folder(tmp_path / "plain", "*")


def test_the_command_sweeps_and_passes_on_a_refusal(tmp_path):
    def drive(*flags):
        command = [sys.executable, DRIVER, SCENARIO, "--shards=2", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert drive().returncode == 0
    assert (tmp_path / "output/tomcat/sweep/report.html").is_file()
    refused = drive("--set=run.lode=2")
    assert refused.returncode == 2 and "did you mean load?" in refused.stderr
