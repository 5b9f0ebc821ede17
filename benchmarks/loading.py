"""Time and memory of loading a long CSV, against pandas.read_csv and against the size of its numbers.

python -m benchmarks.loading [--rows 5000000] [--repeats 3] [--shuffled]
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdmm_cli import read_dataset

N_FEATURES = 8  # with the bag and the label, ten columns
BAG_SIZE = 1000
LOADERS: dict[str, Callable[[Path], Any]] = {"pandas.read_csv": pd.read_csv, "wdmm": read_dataset}


def write_table(path: Path, n_rows: int, shuffled: bool) -> None:
    rng = np.random.default_rng(0)
    owners = np.arange(n_rows) // BAG_SIZE
    owners = rng.permutation(owners) if shuffled else owners
    with path.open("w") as file:
        file.write(",".join(["bag", "label", *(f"f{position}" for position in range(N_FEATURES))]) + "\n")
        for part in np.array_split(owners, 1 + n_rows // 50_000):
            rows = np.column_stack([part, part % 2, rng.normal(size=(len(part), N_FEATURES))])
            np.savetxt(file, rows, fmt="sample%d,class%d" + ",%.6f" * N_FEATURES)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(loader: str, path: Path) -> tuple[float, int]:
    """The processor seconds of one load, and how far it raises the process's peak memory."""
    before, start = peak_bytes(), time.process_time()
    LOADERS[loader](path)
    return time.process_time() - start, peak_bytes() - before


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """A process's peak memory never falls, and a child may inherit it, so all large work gets a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shuffled", action="store_true", help="interleave the bags' rows")
    options = parser.parse_args()
    runs: dict[str, list[tuple[float, int]]] = {loader: [] for loader in LOADERS}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "points.csv"
        in_new_process(write_table, path, options.rows, options.shuffled)
        for _ in range(options.repeats):
            for loader in LOADERS:
                runs[loader].append(in_new_process(measure, loader, path))
    numbers = options.rows * N_FEATURES * 8
    print(f"{options.rows:,} rows of a bag, a label and {N_FEATURES} features: {numbers / 1e6:,.0f} MB of numbers")
    print(f"{'':18}{'seconds':>8}{'time / pandas':>16}{'peak / numbers':>17}")
    baseline = min(runs["pandas.read_csv"])[0]
    for loader, results in runs.items():
        seconds, peak = min(results)[0], max(peak for _, peak in results)
        print(f"{loader:18}{seconds:8.2f}{seconds / baseline:16.2f}{peak / numbers:17.2f}")


if __name__ == "__main__":
    main()
