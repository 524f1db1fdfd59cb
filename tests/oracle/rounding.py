"""Measures the known differences of rounding against NumPy in extended precision.

For each file of tests/cli/known_differences.txt, it prints the largest error of our
result and of the expected value, and whether ours is anywhere the farther one. For a
sum, it also gives both errors as shares of the bound on reordering it.

    python tests/oracle/rounding.py CONFORMANCE [--backend interp] [FILE...]
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
ROOT = Path(__file__).resolve().parents[2]
TYPE = r"tensor<(?:[^<>]|<\w+>)*>"


def dilated_grouped_convolution(x: Array, kernel: Array) -> Array:
    groups = np.repeat(x, kernel.shape[0] // x.shape[1], axis=1)
    return np.sum(
        [groups[:, :, 2 * k : 2 * k + 5] * kernel[:, :, k] for k in range(3)], axis=0
    )


def strided_window_sum(x: Array) -> Array:
    padded = np.pad(x, (0, 1))
    return np.sum(
        [padded[i::2, j::2][:6, :6] for i in range(3) for j in range(3)], axis=0
    )


REFERENCES: dict[str, Callable[..., Array]] = {
    "conv_general_dilated_float32_2_3_9_float32_12_1_3": dilated_grouped_convolution,
    "cosh_": np.cosh,
    "cumprod_": lambda x: np.cumprod(x, axis=0),
    "cumsum_": lambda x: np.cumsum(x, axis=0),
    "dot_general_": np.matmul,
    "pow_": np.power,
    "reduce_window_add_float32_12_12": strided_window_sum,
    "sin_": np.sin,
    "sinh_": np.sinh,
    "triangular_solve_float32_2_8_8_float32_2_10_8": lambda a, b: (
        b @ np.linalg.inv(np.triu(a))
    ),
}


def substitution_bound(a: Array, b: Array) -> Array:
    inverse = np.linalg.inv(np.triu(a))
    return np.asarray(8 * abs(b @ inverse) @ abs(np.triu(a)) @ abs(inverse))


# How far reordering the sums or products may move a result, in units of roundoff.
BOUNDS: dict[str, Callable[..., Array]] = {
    "conv_": lambda x, k: 3 * dilated_grouped_convolution(abs(x), abs(k)),
    "cumprod_": lambda x: 8 * np.cumprod(abs(x), axis=0),
    "dot_general_": lambda a, b: 3 * abs(a) @ abs(b),
    "triangular_solve_": substitution_bound,
}


def widened(tensor: str) -> str:
    return re.sub(r"(?<=[<x])(bf16|f\d+|u?i\d+)(?=>)", "f64", tensor)


def without_check(text: str) -> str:
    """Makes the program return its result, the expected one and its inputs, widened."""
    inputs = re.search(r"(%\w+)(:\d+)? = call @inputs\(\) : \(\) -> (.*)", text)
    check = re.search(
        r"stablehlo.custom_call @check\.\w+\((.*?)\).* : (.*) -> \(\)\s+return.*", text
    )
    if not inputs or not check:
        raise SystemExit("this is not a file of the testdata folder")
    types = re.findall(TYPE, check[2] + inputs[3])
    names = check[1].split(", ")
    names += (
        [f"{inputs[1]}#{i}" for i in range(len(types) - 2)]
        if inputs[2]
        else [inputs[1]]
    )
    wide = ", ".join(map(widened, types))
    body = "".join(
        f"%wide{i} = stablehlo.convert {name} : ({t}) -> {widened(t)}\n"
        for i, (name, t) in enumerate(zip(names, types, strict=True))
    )
    body += f"return {', '.join(f'%wide{i}' for i in range(len(names)))} : {wide}"
    return re.sub(
        r"@main\(\).*", f"@main() -> ({wide}) {{", text.replace(check[0], body), count=1
    )


def report(path: Path, backend: str) -> str:
    reagent = os.environ.get("REAGENT", str(ROOT / "build/reagent"))
    with tempfile.TemporaryDirectory() as folder:
        program, output = Path(folder, "program.mlir"), Path(folder, "output.npz")
        program.write_text(without_check(path.read_text()))
        subprocess.run(
            [reagent, "run", program, "--no-opt", "--backend", backend, "-o", output],
            check=True,
        )
        with np.load(output) as saved:
            ours, expected, *inputs = (
                saved[f"arr_{i}"] for i in range(len(saved.files))
            )
    reference = next(
        f for start, f in REFERENCES.items() if path.name.startswith(start)
    )
    if not path.name.startswith("triangular"):  # NumPy's inverse has no wider type.
        inputs = [x.astype(np.result_type(x, np.longdouble)) for x in inputs]
    exact = reference(*inputs)
    our_error, their_error = np.abs(ours - exact), np.abs(expected - exact)
    farther = int(np.sum(our_error > their_error))
    worst = np.argmax(np.abs(ours - expected))
    verdict = "nowhere farther"
    if farther:
        verdict = (
            f"farther at {farther} of {exact.size}; where the two differ most, "
            f"ours {our_error.flat[worst]:.1e}, expected {their_error.flat[worst]:.1e}"
        )
    for bound_of in (f for start, f in BOUNDS.items() if path.name.startswith(start)):
        bound = bound_of(*inputs) * 2.0 ** (-53 if "complex128" in path.name else -24)
        ours_share, their_share = (
            np.max(e / np.maximum(bound, 1e-300)) for e in (our_error, their_error)
        )
        verdict += f"; of the reordering bound, {ours_share:.2f} and {their_share:.2f}"
    largest = f"ours {our_error.max():.1e}, expected {their_error.max():.1e}"
    return f"{path.stem}: {largest}; {verdict}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Measures the known differences of rounding."
    )
    parser.add_argument("conformance", type=Path, help="the folder that holds testdata")
    parser.add_argument("files", nargs="*", help="in it; by default, the listed ones")
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_intermixed_args()
    lines = (ROOT / "tests/cli/known_differences.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    for file in options.files or [
        row[0]
        for row in rows
        if options.backend in row[1] and not row[0].startswith("testdata/random_gamma")
    ]:
        print(report(options.conformance / file, options.backend))


if __name__ == "__main__":
    main()
