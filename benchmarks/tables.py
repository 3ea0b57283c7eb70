"""Reading a large CSV file of plain numbers, against `pandas.read_csv`."""

import io
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import nnviz
from benchmarks.report import duration, megabytes, table, verdict
from benchmarks.timing import ratio

FILE_BYTES, COLUMNS, ROUNDS, GOAL = 180_000_000, 8, 5, 1.5
# On a virtual machine, the system may take as long to hand out fresh memory as the reading takes.
_COSTS = {"Time": duration, "Time, without the system's": duration, "Peak memory": megabytes}


def write(path: Path, size: int) -> None:
    numbers = np.random.default_rng(0).normal(size=(min(size // 100, 10_000), COLUMNS))
    np.savetxt(rows := io.BytesIO(), numbers, fmt="%.6f", delimiter=",")
    with path.open("wb") as file:
        file.write(",".join(f"sensor {n}" for n in range(COLUMNS)).encode() + b"\n")
        while file.tell() < size:
            file.write(rows.getvalue())


def _cost(read: Callable[[Path], object], small: Path, large: Path) -> tuple[float, ...]:
    """The figures of `_COSTS`. The resident memory counts, since tracemalloc would not see all."""
    read(small)  # This loads the reader's modules.
    before, start = psutil.Process().memory_info().rss, os.times()
    read(large)
    own, system = np.subtract(os.times(), start)[:2]
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return own + system, own, int(peak) * 1024 - before


def main() -> None:
    costs = np.empty((2, ROUNDS, len(_COSTS)))
    # A peak never falls, so each reading gets a new process.
    fresh = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool,
    ):
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        write(small, 10_000)
        write(large, FILE_BYTES)
        np.testing.assert_array_equal(nnviz.read_signal(large).values, pd.read_csv(large))
        for lap in range(ROUNDS):
            for side, read in enumerate([nnviz.read_signal, pd.read_csv]):
                costs[side, lap] = pool.submit(_cost, read, small, large).result()
    rows = []
    for index, (name, show) in enumerate(_COSTS.items()):
        ours, theirs = costs[:, :, index]
        median, words = ratio(ours, theirs)
        medians = [show(float(np.median(each))) for each in (ours, theirs)]
        rows.append([name, *medians, words, verdict(median <= GOAL)])
    header = ["Cost", "`read_signal`", "`pandas.read_csv`", "Ratio", f"At most {GOAL}×"]
    table(
        f"Reading a CSV file of {megabytes(FILE_BYTES)}, with pandas {pd.__version__}", header, rows
    )


if __name__ == "__main__":
    main()
