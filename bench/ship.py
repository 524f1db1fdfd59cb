"""Measure what ships: a warm cache against XLA's compiler, and exports against the JIT.

    python bench/race.py --jax-only --keep DIR --json DIR/race.json
    python bench/ship.py DIR DIR/race.json [NAME...]

$REAGENT names the command (default build/reagent). Each time is the best of a few
interleaved rounds. An export must give the bits of `reagent run`.
"""

import ctypes
import json
import mmap
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

import numpy as np

REAGENT = Path(os.environ.get("REAGENT", "build/reagent"))
ROUNDS = 2
HUGE_PAGE = 2 << 20


def reagent(*args: str | Path) -> str:
    """Run the command, and return what it printed."""
    return subprocess.check_output([REAGENT, *args], text=True)


def load(path: Path) -> list[Any]:
    """Return the arrays of a .npz file, in order."""
    with np.load(path) as archive:
        return [archive[f"arr_{i}"] for i in range(len(archive.files))]


def placed(array: Any) -> Any:
    """Copy an array into memory like the command's own: aligned, and in huge pages."""
    pages = mmap.mmap(-1, array.nbytes + HUGE_PAGE, mmap.MAP_PRIVATE)
    raw = np.frombuffer(pages, np.uint8)
    if array.nbytes >= HUGE_PAGE:
        pages.madvise(mmap.MADV_HUGEPAGE)
        raw = raw[-raw.ctypes.data % HUGE_PAGE :]
    copy = raw[: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def time_calls(call: Callable[[], object]) -> float:
    """Return the median time of a second's calls."""
    times: list[float] = []
    deadline = perf_counter() + 1
    while (start := perf_counter()) < deadline:
        call()
        times.append(perf_counter() - start)
    return median(times)


def measure(program: Path, scratch: Path) -> tuple[float, float, float, int]:
    """Return the warm time to ready, the JIT's and the export's call, and its bytes."""
    inputs, name = program.with_suffix(".npz"), f"race_{program.stem}"
    library = scratch / f"lib{name}.so"
    reagent("run", program, inputs, "-o", scratch / "out.npz")
    reagent("export", program, "-o", library)
    expected = load(scratch / "out.npz")
    results = [placed(np.zeros_like(array)) for array in expected]
    work_bytes = re.findall(r"_WORK_BYTES (\d+)", (scratch / f"{name}.h").read_text())
    work = np.zeros(int(work_bytes[0]), np.uint8)
    arrays = [*map(placed, load(inputs)), *results, placed(work)]
    addresses = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    function = ctypes.CDLL(str(library))[name]
    status = function(*addresses)
    if status or [r.tobytes() for r in results] != [e.tobytes() for e in expected]:
        sys.exit(f"{program}: the export's results differ")
    rounds = []
    for _ in range(ROUNDS):
        report = json.loads(reagent("bench", program, inputs, "--json"))
        exported = time_calls(lambda: function(*addresses))
        rounds.append(
            (report["compile_s"] + report["load_s"], report["run_s"], exported)
        )
    ready, jit, exported = np.min(rounds, 0)
    return ready, jit, exported, library.stat().st_size


def main() -> None:
    """Print a line for each program, and the means."""
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder, race, *only = sys.argv[1:]
    rows = json.loads(Path(race).read_text())["workloads"]
    line = "{:<20}{:>10}{:>14}{:>10}{:>14}{:>11}".format
    print(
        line(
            "workload", "ready ms", "XLA / ready", "JIT ms", "export / JIT", "export kB"
        )
    )
    sooner, slower = [], []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        for row in rows:
            # A call of the overhead program is shorter than that of Python's wrapper.
            if row["family"] == "overhead" or (only and row["name"] not in only):
                continue
            program = Path(folder, f"{row['name']}.mlir")
            ready, jit, exported, size = measure(program, Path(scratch))
            sooner.append(row["jax_compile_ms"] / 1e3 / ready)
            slower.append(exported / jit)
            cells = ready * 1e3, sooner[-1], jit * 1e3, slower[-1]
            print(
                line(row["name"], *(f"{x:.2f}" for x in cells), size // 1000),
                flush=True,
            )
        stripped = Path(scratch, "stripped.so")
        subprocess.check_call(
            ["strip", "-o", stripped, REAGENT.with_name("libreagent.so")]
        )
        library_bytes = stripped.stat().st_size
    means = f"{geometric_mean(sooner):.2f}", "", f"{geometric_mean(slower):.2f}"
    print(line("geometric mean", "", *means, ""))
    print(f"stripped libreagent.so: {library_bytes // 1000} kB")


if __name__ == "__main__":
    main()
