"""Evaluate cases.inc with NumPy and SciPy, and write expected.npz for test_numpy.c.

The file holds one stream of f64. An array in it is its rg_dtype, its rank, its sizes
and its elements. The stream has the number of inputs and each input; and then, for each
row, the CRC-32 of its two strings and three lists of runs: those that it names, those
with a NaN, and those with empty inputs. A list starts with its length. A run is three
input numbers, the number of results, and the results.
"""

import contextlib
import itertools
import re
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.linalg
import scipy.ndimage
import scipy.special

Array: TypeAlias = np.ndarray[Any, Any]
Names: TypeAlias = tuple[str, ...]
Run: TypeAlias = tuple[Names, list[Array]]

HERE = Path(__file__).resolve().parent
ROW = re.compile(r'^[A-Z]+\("([^"]*)", (.*), "([^"]*)"\)$', re.MULTILINE)
DTYPES = [
    "",
    "b1",
    "i1",
    "i2",
    "i4",
    "i8",
    "u1",
    "u2",
    "u4",
    "u8",
    "f2",
    "",
    "f4",
    "f8",
    "c8",
    "c16",
]

# Names that stand for several sets of inputs.
GROUPS = {
    "REAL": "m23 f23 i23 odd m0",
    "INEXACT": "m23 f23 h23 i23 z23 odd m0",
    "NUMBER": "m23 f23 i23 n3 z23 odd m0",
    "ANY": "m23 i23 b23 z23 m0",
    "PAIRS": "m23,v3 f23,f3 f23,v3 i23,i3 i23,n3 odd_column,odd m0,v3",
}

# Derived runs to leave out, as patterns for "KIND VARIED-INPUTS C-EXPRESSION".
EXCEPTIONS = [
    # We differ on purpose, as docs/library.md says. A NaN reaches more of the result:
    r"nan x rg_(solve|cholesky_solve|cholesky|inv|slogdet|expm|irfftn)\(",
    r"nan y rg_(convolve|conv_transpose|map_coordinates)\(",
    # These are errors:
    r"nan y rg_interp",
    r"empty x rg_(top_k|get\(rg_top_k|map_coordinates|batch_norm)",
    r"empty x statistics_after",
    # NumPy lets an empty mask fit any axis, and ignores the weights of no numbers.
    r"empty y rg_segment_",
    r"empty xy? rg_bincount.*RG_WEIGHTS",
    # The Python side holds only for a matrix that has the answer.
    r"\w+ x rebuilt",
]


def make_inputs() -> dict[str, Array]:
    rng = np.random.RandomState(8)
    shapes = {
        "unused": (), "v0": (0,), "v3": (3,), "v5": (5,), "m0": (0, 3), "m00": (0, 0),
        "m13": (1, 3), "m23": (2, 3), "m43": (4, 3), "m52": (5, 2), "s33": (3, 3),
        "t234": (2, 3, 4), "b244": (2, 4, 4), "t2223": (2, 2, 2, 3),
        "image": (2, 2, 4, 5), "kernel": (3, 2, 2, 2), "signal": (1, 2, 4),
        "grouped": (4, 1, 2),
    }  # fmt: skip
    x = {name: rng.uniform(-2, 2, shape) for name, shape in shapes.items()}
    x["p23"], x["u23"] = rng.uniform(0.2, 3, (2, 3)), rng.uniform(0.05, 0.95, (2, 3))
    x["z23"], x["c33"] = x["m23"] + 1j * x["p23"], x["s33"] + 1j * x["m43"][1:]
    x["spd"], x["hpd"] = (a @ a.conj().T + np.eye(3) for a in (x["s33"], x["c33"]))
    x["f23"], x["f3"], x["h23"] = (
        x["m23"].astype("f4"),
        x["v3"].astype("f4"),
        x["m23"].astype("f2"),
    )
    x["odd"] = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -2.5])
    x["odd_column"] = x["odd"][:, None]
    x["poles"] = np.array([-3.0, -1.0, 0.0, 0.25, 1.0, 2.0, 4.0])
    x["poles_column"] = x["poles"][:, None]
    x["gaps"] = np.where([[0, 1, 1], [0, 0, 1]], np.nan, x["m23"])
    # Pivots of 0: the last, the second, all of them, and all but the first.
    sums = [[1, 2, 0, 1], [2, 0, 4, 2], [4, 4, 0, 1], [3, 2, 4, 3]]
    x["rank3"] = np.stack(
        [sums, np.diag([2, 0, 3, 4]), np.eye(4, k=1), np.ones((4, 4))]
    )
    return x | {
        "i23": np.array([[-7, 0, 3], [1, 3, -2]], "i4"),
        "i22": np.array([[1, 4], [3, 2]], "i8"),
        "i3": np.array([2, 0, -3], "i4"),
        "n3": np.array([3, 0, 2], "u1"),
        "b23": np.array([[True, False, True], [False, False, False]]),
        "ids": np.array([2, 0, -1, 2, 3], "i4"),
        "picks": np.array([[2, -3], [0, 0]]),
        "labels": np.array([[0, 3, 1], [2, 2, 0]], "i4"),
        "zero": np.array(0.0),
        "zi": np.array([1j, 0, complex(np.nan, np.inf)]),
        "huge": np.array([[1000.0, 1001.0], [-np.inf, -2000.0]]),
        "tails": np.array([1e-300, 1e-20, 0.01, 0.5, 0.5 + 1e-9, 0.999]),
        "powers": np.array([1e3, 1e6, 1e15, 2.0**29, 2.0**-31, 8.0]),
        "singular": np.array([[1.0, 2.0], [2.0, 4.0]]),
        "identity": np.eye(3),
    }


def standardise(x: Array, axes: int | tuple[int, ...]) -> Array:
    centred: Array = x - x.mean(axes, keepdims=True)
    return np.asarray(centred / np.sqrt(x.var(axes, keepdims=True) + 1e-5))


def windows(
    x: Array, size: tuple[int, ...], step: tuple[int, ...], pad: int, fill: float
) -> Array:
    """The windows of x [batch, channels, ...], on new last axes."""
    x = np.pad(x, [(0, 0)] * 2 + [(pad, pad)] * len(size), constant_values=fill)
    view = np.lib.stride_tricks.sliding_window_view(x, size, tuple(range(2, x.ndim)))
    picked = view[(slice(None), slice(None), *(slice(None, None, s) for s in step))]
    return np.asarray(picked)


def spread(x: Array, weight: Array, stride: int) -> Array:
    """Each input channel's part of a transposed convolution: [batch, in, out, n]."""
    width = weight.shape[2]
    out = np.zeros((*x.shape[:2], weight.shape[1], (x.shape[2] - 1) * stride + width))
    for i in range(x.shape[2]):
        out[..., i * stride : i * stride + width] += x[:, :, i, None, None] * weight
    return out


def encode(value: object) -> Iterator[float]:
    x = np.asarray(value)
    yield from (DTYPES.index(x.dtype.str[1:]), x.ndim, *x.shape)
    yield from x.astype("c16").ravel().view("f8") if x.dtype.kind == "c" else x.ravel()


def with_nan(x: Array) -> Array:
    x = x.copy()
    x.flat[x.size // 2] = np.nan
    return x


def all_inputs() -> dict[str, Array]:
    """The named inputs, and the variants that they can have."""
    named = make_inputs()
    full = {name: x for name, x in named.items() if x.size}
    floating = {name: x for name, x in full.items() if x.dtype.kind in "fc"}
    nans = {f"nan {name}": with_nan(x) for name, x in floating.items()}
    return named | nans | {f"empty {name}": x[:0] for name, x in full.items() if x.ndim}


INPUTS = all_inputs()
SCOPE = vars(np) | {"fft": np.fft, "linalg": np.linalg}
SCOPE |= {"sp": scipy.special, "sl": scipy.linalg, "nd": scipy.ndimage}
SCOPE |= {"standardise": standardise, "windows": windows, "spread": spread}


def evaluate(python: str, names: Names) -> Run:
    names = (*names, "unused", "unused", "unused")[:3]
    got = eval(python, SCOPE | dict(zip("xyz", map(INPUTS.get, names), strict=True)))
    return names, list(got) if isinstance(got, list | tuple | map) else [got]


def derived_runs(c: str, python: str, kind: str, first: Names) -> Iterator[Run]:
    """The first set with a NaN in one input, or with any of its inputs empty, wherever
    Python accepts that."""
    given = dict(zip("xyz", first, strict=False))
    can_vary = [x for x, name in given.items() if f"{kind} {name}" in INPUTS]
    for count in (1,) if kind == "nan" else (1, 2, 3):
        for varied in map("".join, itertools.combinations(can_vary, count)):
            if any(re.match(e, f"{kind} {varied} {c}") for e in EXCEPTIONS):
                continue
            names = (f"{kind} {n}" if x in varied else n for x, n in given.items())
            with contextlib.suppress(ValueError, IndexError, RuntimeError):
                yield evaluate(python, tuple(names))


def encode_runs(runs: list[Run]) -> Iterator[float]:
    yield len(runs)
    for names, results in runs:
        yield from map(list(INPUTS).index, names)
        yield len(results)
        for result in results:
            yield from encode(result)


def stream() -> Iterator[float]:
    yield len(INPUTS)
    for x in INPUTS.values():
        yield from encode(x)
    for sets, c, python in ROW.findall((HERE / "cases.inc").read_text()):
        words = " ".join(GROUPS.get(word, word) for word in sets.split()).split()
        named = [tuple(word.split(",")) for word in words] or [()]
        yield zlib.crc32((sets + python).encode())
        yield from encode_runs([evaluate(python, names) for names in named])
        for kind in ("nan", "empty"):
            yield from encode_runs(list(derived_runs(c, python, kind, named[0])))


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    np.savez_compressed(HERE / "expected.npz", np.fromiter(stream(), "f8"))
