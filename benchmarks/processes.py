"""Run a command and measure it from outside."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


def answers(command: Command) -> list[dict[str, Any]]:
    """The JSON lines of a query command. No match is an answer; any other failure is raised."""
    done = subprocess.run([*command, "--json"], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode not in (0, 1):
        raise subprocess.CalledProcessError(done.returncode, command)
    return [json.loads(line) for line in done.stdout.splitlines()]


def median_seconds(commands: Sequence[Command], rounds: int = 9) -> list[float]:
    """The wall time of each command on one core. They take turns, so that drift in the machine hits all alike."""
    times: list[list[float]] = [[] for _ in commands]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        for _ in range(rounds + 1):
            for command, taken in zip(commands, times, strict=True):
                started = time.perf_counter()
                if (status := subprocess.run(command, stdout=subprocess.DEVNULL).returncode) not in (0, 1):
                    raise subprocess.CalledProcessError(status, command)
                taken.append(time.perf_counter() - started)
    finally:
        os.sched_setaffinity(0, cores)
    return [statistics.median(taken[1:]) for taken in times]
