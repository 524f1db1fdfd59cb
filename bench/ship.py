"""Measure what ships: a warm cache against XLA's compiler, and exports against the JIT.

    python bench/race.py --jax-only --keep DIR --json DIR/race.json
    python bench/ship.py DIR DIR/race.json [NAME...]

$REAGENT names the command (default build/reagent), which has libreagent.so beside it.

The JIT and the export run in this process, on the same arrays, and take turns. Each
scores the best median of its turns. An export must give the bits of `reagent run`.
The time to ready is that of one new process.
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
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

import numpy as np

REAGENT = Path(os.environ.get("REAGENT", "build/reagent"))
LIBRARY = REAGENT.with_name("libreagent.so").resolve()
TURNS, TURN_SECONDS = 6, 0.1
HUGE_PAGE = 2 << 20
LINE = "{:<20}{:>10}{:>14}{:>10}{:>14}{:>11}".format
# In the order of rg_dtype, which starts at 1.
DTYPES = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 bf16 f4 f8 c8 c16".split()  # noqa: SIM905
KIND_HANDLE = 1

Call = Callable[[], int]


class Shape(ctypes.Structure):
    """An rg_shape."""

    _fields_ = (("rank", ctypes.c_int), ("dims", ctypes.c_int64 * 32))


class Arg(ctypes.Structure):
    """An rg_arg."""

    _fields_ = (
        ("tag", ctypes.c_char_p),
        ("kind", ctypes.c_int),
        ("value", ctypes.c_uint64 * 3),
    )


def reagent(*args: str | Path) -> str:
    """Run the command, and return what it printed."""
    return subprocess.check_output([REAGENT, *args], text=True)


def load(path: Path) -> list[Any]:
    """Return the arrays of a .npz file, in order."""
    with np.load(path) as archive:
        return [archive[f"arr_{i}"] for i in range(len(archive.files))]


def placed(array: Any) -> Any:
    """Copy an array into memory like the library's own: aligned, and in huge pages."""
    pages = mmap.mmap(-1, array.nbytes + HUGE_PAGE, mmap.MAP_PRIVATE)
    raw = np.frombuffer(pages, np.uint8)
    if array.nbytes >= HUGE_PAGE:
        pages.madvise(mmap.MADV_HUGEPAGE)
        raw = raw[-raw.ctypes.data % HUGE_PAGE :]
    copy = raw[: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def address(array: Any) -> ctypes.c_void_p:
    """Return where the array starts."""
    return ctypes.c_void_p(array.ctypes.data)


def jit_call(program: Path, inputs: list[Any], results: list[Any]) -> Call:
    """Return a call of the program through the library."""
    rg = ctypes.CDLL(str(LIBRARY))
    for maker in rg.rg_parse, rg.rg_wrap, rg.rg_list_of:
        maker.restype = ctypes.c_uint64

    def wrapped(arrays: list[Any]) -> Any:
        args = (Arg * len(arrays))()
        for i, array in enumerate(arrays):
            dtype = DTYPES.index(array.dtype.str[1:]) + 1
            shape = Shape(array.ndim, array.shape)
            handle = rg.rg_wrap(address(array), dtype, shape, 0, None)
            args[i] = Arg(None, KIND_HANDLE, (handle,))
        return args

    function = ctypes.c_uint64(rg.rg_parse(program.read_bytes(), 0, None))
    out = Arg(None, KIND_HANDLE, (rg.rg_list_of(len(results), wrapped(results)),))
    return partial(rg.rg_call_into, function, out, len(inputs), wrapped(inputs))


def time_turn(call: Call) -> float:
    """Return the median time of one turn's calls."""
    times: list[float] = []
    deadline = perf_counter() + TURN_SECONDS
    while (start := perf_counter()) < deadline:
        call()
        times.append(perf_counter() - start)
    return median(times)


def prepare(scratch: Path, program: Path) -> None:
    """Export the program, and run it, which also fills the cache."""
    stem = scratch / program.stem
    reagent("run", program, program.with_suffix(".npz"), "-o", f"{stem}.npz")
    reagent("export", program, "-o", scratch / f"librace_{program.stem}.so")


def measure(scratch: Path, program: Path) -> tuple[float, float, float, int]:
    """Return the warm time to ready, the JIT's and the export's call, and its bytes."""
    name = f"race_{program.stem}"
    library = scratch / f"lib{name}.so"
    inputs = [placed(array) for array in load(program.with_suffix(".npz"))]
    expected = load(scratch / f"{program.stem}.npz")
    results = [placed(np.zeros_like(array)) for array in expected]
    work_bytes = re.findall(r"_WORK_BYTES (\d+)", (scratch / f"{name}.h").read_text())
    work = placed(np.zeros(int(work_bytes[0]), np.uint8))
    function = ctypes.CDLL(str(library))[name]
    export = partial(function, *map(address, [*inputs, *results, work]))
    if export() or [r.tobytes() for r in results] != [e.tobytes() for e in expected]:
        sys.exit(f"{program}: the export's results differ")
    jit = jit_call(program, inputs, results)
    if jit():
        sys.exit(f"{program}: the library's call failed")
    best = np.min([(time_turn(jit), time_turn(export)) for _ in range(TURNS)], 0)
    warm = json.loads(reagent("bench", program, program.with_suffix(".npz"), "--json"))
    return warm["compile_s"] + warm["load_s"], best[0], best[1], library.stat().st_size


def report(scratch: Path, xla_seconds: dict[Path, float]) -> None:
    """Print a line for each program, and the means."""
    print(
        LINE(
            "workload", "ready ms", "XLA / ready", "JIT ms", "export / JIT", "export kB"
        )
    )
    sooner, slower = [], []
    for program, seconds in xla_seconds.items():
        ready, jit, exported, size = measure(scratch, program)
        sooner.append(seconds / ready)
        slower.append(exported / jit)
        cells = ready * 1e3, sooner[-1], jit * 1e3, slower[-1]
        print(LINE(program.stem, *(f"{x:.2f}" for x in cells), size // 1000))
    means = f"{geometric_mean(sooner):.2f}", "", f"{geometric_mean(slower):.2f}"
    print(LINE("geometric mean", "", *means, ""))
    stripped = scratch / "stripped.so"
    subprocess.check_call(["strip", "-o", stripped, LIBRARY])
    print(f"stripped libreagent.so: {stripped.stat().st_size // 1000} kB")


def main() -> None:
    """Export the race's programs side by side, and then time them one at a time."""
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder, race, *only = sys.argv[1:]
    # A call of the overhead program is shorter than that of Python's wrapper.
    xla_seconds = {
        Path(folder, f"{row['name']}.mlir"): row["jax_compile_ms"] / 1e3
        for row in json.loads(Path(race).read_text())["workloads"]
        if row["family"] != "overhead" and (not only or row["name"] in only)
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(partial(prepare, Path(scratch)), xla_seconds))
        report(Path(scratch), xla_seconds)


if __name__ == "__main__":
    main()
