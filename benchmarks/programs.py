"""Running `wdmm` as a user would, and reading what it cost."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from wdmm_cli.datasets.dataset import Dataset

BIN = Path(sys.executable).parent


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    output: str


def wdmm(arguments: str, folder: Path, *, fails: bool = False) -> Cost:
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen([BIN / "wdmm", *shlex.split(arguments)], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        log.seek(0)
        output = log.read()
    if bool(status) != fails:
        raise SystemExit(f"wdmm {arguments}\n{output}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9, output)


def write_long_table(dataset: Dataset, path: Path) -> None:
    assert dataset.labels is not None
    owners = np.repeat(np.arange(len(dataset.bags)), dataset.bags.sizes)
    table = pd.DataFrame(dataset.bags.points, columns=dataset.features)
    table.assign(bag=dataset.ids[owners], label=dataset.labels[owners]).to_csv(path, index=False)
