"""The time and the peak memory of a command, which count only if it exits as expected."""

import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

Command = Sequence[str | Path]


def finished(command: Command, exit_code: int) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != exit_code:
        raise RuntimeError(
            f"{command} exited with {done.returncode}, not {exit_code}:\n{done.stdout}{done.stderr}"
        )
    return done


def seconds_of(command: Command, exit_code: int = 0) -> float:
    start = time.perf_counter()
    finished(command, exit_code)
    return time.perf_counter() - start


def median_seconds(command: Command, runs: int, exit_code: int = 0) -> float:
    return statistics.median(seconds_of(command, exit_code) for _ in range(runs))


def peak_bytes(command: Command, exit_code: int = 0) -> int:
    """Through GNU time, since a child of this process would start from this one's peak."""
    done = finished(["time", "--quiet", "--format=%M", *command], exit_code)
    return int(done.stderr.split()[-1]) * 1024
