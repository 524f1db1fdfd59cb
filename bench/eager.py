"""Race every eager function against NumPy, at 64, 16,384 and a million elements.

The rows are those of tests/array/cases.inc and bench/eager.inc. Each runs on its first
set of inputs, with their axes stretched until the largest input or result has about
the wanted size. A ratio is NumPy's time over Reagent's. NumPy's includes Python's.
"""

import argparse
import contextlib
import ctypes
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests/array"))
import expected  # noqa: E402

SIZES = (64, 16384, 10**6)
LONGEST_TO_GROW = (
    2e-3  # seconds in NumPy; such a row could take minutes at the next size
)
# Stretching by these keeps the lengths of FFTs usual.
FACTORS = sorted(
    2**a * 3**b * 5**c for a in range(20) for b in (0, 1, 2) for c in (0, 1, 2)
)
# The Python side of these only states the answer, and does other work than the C side.
NO_RACE = r"^x$|^x \+ 0j$|\* nan$|\* inf$|^0 \* |^-log\(exp|^signbit\(nan_to_num\(x\)"
# These give new arrays, where NumPy may give views. So NumPy's are copied.
NO_VIEWS = r"^rg_(real|bitcast|diagonal|einsum|broadcast_arrays)\("
SQUARES = ("s33", "b244", "c33")
COUNTS = ("i23", "picks", "labels")  # integers whose range should grow with the sizes


@dataclass(frozen=True)
class Stretch:
    """A way to make inputs larger."""

    axes: slice | None  # that grow; None for all
    values: bool  # whether integers grow too

    def array(self, name: str, factor: int) -> expected.Array:
        small = expected.INPUTS[name]
        shape = list(small.shape)
        axes = self.axes or slice(None)
        shape[axes] = [n if n == 1 else n * factor for n in shape[axes]]
        rng = np.random.default_rng(list(name.encode()))
        if small.dtype.kind in "biu":
            wider = factor if self.values and name in COUNTS else 1
            low, high = int(small.min()) * wider, (int(small.max()) + 1) * wider
            return rng.integers(low, high, shape).astype(small.dtype)
        if not np.isfinite(small).all():
            return rng.choice(small.ravel(), shape)
        x = rng.uniform(small.real.min(), small.real.max(), shape)
        if small.dtype.kind == "c":
            x = x + 1j * rng.uniform(-2, 2, shape)
        if name in (*SQUARES, "spd", "hpd"):  # well conditioned
            x = x / (3 * shape[-1])
            x = x + np.eye(*shape[-2:])
            x = x if name in SQUARES else x @ x.conj().mT
        return np.asarray(x, small.dtype)


STRETCHES = [
    Stretch(axes, values)
    for axes in (None, slice(1), slice(-1, None))
    for values in (True, False)
]


@dataclass
class Row:
    index: int
    names: list[str]
    c: str
    python: str

    def scope(self, stretch: Stretch, factor: int) -> dict[str, Any]:
        arrays = [stretch.array(name, factor) for name in self.names]
        more = {"n": arrays[0].size, "rng": np.random.default_rng(0)}
        return expected.SCOPE | more | dict(zip("xyz", arrays, strict=True))

    def size(self, stretch: Stretch, factor: int) -> int:
        scope = self.scope(stretch, factor)
        got = eval(self.python, scope)
        results = list(got) if isinstance(got, list | tuple | map) else [got]
        return max(np.size(x) for x in (*results, *map(scope.get, "xyz")))

    def ways(self, size: int) -> Iterator[tuple[Stretch, int]]:
        """The stretches that NumPy accepts, each with its factor for this size."""
        for stretch in STRETCHES:
            with contextlib.suppress(ValueError, IndexError, RuntimeError):
                twice, four_times = self.size(stretch, 2), self.size(stretch, 4)
                if four_times > twice:
                    wanted = 2 * (size / twice) ** (1 / math.log2(four_times / twice))
                    yield stretch, min(FACTORS, key=lambda f: abs(math.log(f / wanted)))
        if size == SIZES[0]:
            yield STRETCHES[0], 1


def read_rows() -> Iterator[Row]:
    files = ROOT / "bench/eager.inc", ROOT / "tests/array/cases.inc"
    text = "".join(file.read_text() for file in files)
    for index, (sets, c, python) in enumerate(expected.ROW.findall(text)):
        word = (sets or "unused").split()[0]
        first = expected.GROUPS.get(word, word).split()[0].split(",")
        if not re.search(NO_RACE, python):
            yield Row(index, [*first, "unused", "unused"][:3], c, python)


def time_numpy(row: Row, scope: dict[str, Any], seconds: float) -> float:
    lazy = row.python.startswith("map(")
    call = f"list({row.python})" if lazy else row.python
    if re.search(NO_VIEWS, row.c):
        got = eval(call, scope)
        if isinstance(got, list | tuple):
            call = f"[each.copy() for each in {call}]"
        elif np.may_share_memory(got, scope["x"]):
            call = f"({call}).copy()"
    timer = timeit.Timer(call, globals=scope)
    calls, samples = 1, [timer.timeit(1)]
    end = time.perf_counter() + seconds
    while len(samples) < 2 or (len(samples) < 100 and time.perf_counter() < end):
        if (spent := timer.timeit(calls)) < 2e-5:
            calls *= 2
        else:
            samples.append(spent / calls)
    return statistics.median(samples[1:])


class Reagent:
    """The C side, which keeps running."""

    def __init__(self, program: str, folder: Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program], stdin=pipe, stdout=pipe, text=True)
        self.folder = folder

    def time(self, row: Row, stretch: Stretch, factor: int, seconds: float) -> str:
        files = [
            f"{name}_{STRETCHES.index(stretch)}_{factor}.npy" for name in row.names
        ]
        paths = [self.folder / file for file in files]
        for name, path in zip(row.names, paths, strict=True):
            if not path.exists():
                np.save(path, stretch.array(name, factor))
        assert self.process.stdin and self.process.stdout
        print(f"{row.index} {seconds}", *paths, sep="\t", file=self.process.stdin)
        self.process.stdin.flush()
        return self.process.stdout.readline().strip() or sys.exit(f"{row.c} crashed")


def race(
    row: Row, size: int, reagent: Reagent, known: dict[str, float], seconds: float
) -> tuple[float, float] | None:
    """NumPy's time and Reagent's, if the row can have this size."""
    for stretch, factor in row.ways(size):
        with contextlib.suppress(ValueError):  # the C side has a size written in it
            ours = float(reagent.time(row, stretch, factor, seconds))
            key = f"{size} {row.names} {row.python}"
            if key not in known:
                known[key] = time_numpy(row, row.scope(stretch, factor), seconds)
            return known[key], ours
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--program", default="build/bench/eager")
    add("--only", default="", metavar="REGEX", help="the rows whose C side matches")
    add("--sizes", type=int, nargs="+", default=SIZES)
    add("--seconds", type=float, default=0.05, help="to time each side of a row for")
    add(
        "--numpy",
        type=Path,
        metavar="FILE",
        help="keep NumPy's times here, and reuse them",
    )
    add("--keep", type=Path, metavar="DIR", help="the same for the inputs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # Spares NumPy the page faults of fresh arrays, as Reagent spares itself.
    ctypes.CDLL(None).mallopt(-4, 0)  # M_MMAP_MAX
    ctypes.CDLL(None).mallopt(-1, 2**31 - 1)  # M_TRIM_THRESHOLD
    has_times = options.numpy and options.numpy.exists()
    known = json.loads(options.numpy.read_text()) if has_times else {}
    ratios: dict[int, list[float]] = {size: [] for size in options.sizes}
    with tempfile.TemporaryDirectory() as scratch:
        reagent = Reagent(options.program, options.keep or Path(scratch))
        for row in (row for row in read_rows() if re.search(options.only, row.c)):
            slowest = 0.0
            for size in options.sizes:
                goes_on = slowest < LONGEST_TO_GROW
                times = goes_on and race(row, size, reagent, known, options.seconds)
                if times:
                    slowest = times[0]
                    ratios[size].append(times[0] / times[1])
                    print(f"{ratios[size][-1]:7.2f}x {times[1] * 1e6:9.2f} us", end="")
                else:
                    print(f"{'-':>8}{'':13}", end="")
            print(f"  {row.c} on {row.names[0]}", flush=True)
    if options.numpy:
        options.numpy.write_text(json.dumps(known))
    for size, found in ratios.items():
        if found:
            mean, slow = statistics.geometric_mean(found), sum(r < 0.7 for r in found)
            print(f"{size}: {len(found)} rows, mean {mean:.2f}x, {slow} below 0.7x")


if __name__ == "__main__":
    main()
