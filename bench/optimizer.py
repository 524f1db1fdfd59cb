"""Time the optimiser: its growth with a program's size, and its share of compile time.

  python bench/optimizer.py       10,000 against 100,000 ops, in several shapes
  python bench/optimizer.py DIR   also each program that `race.py --keep DIR` left

$REAGENT names the CLI (default build/reagent). Each time is the best of five.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

REAGENT = os.environ.get("REAGENT", "build/reagent")
RUNS = 5
ONE, INDEX = "tensor<1xf32>", "tensor<i32>"


def function(array: str, lines: Iterator[str], result: str) -> str:
    """Wrap ops on %x and %y0 in a function."""
    head = f"func.func @main(%x: {array}, %y0: {array}) -> {array} {{"
    return "\n".join([head, *lines, f"return {result} : {array}", "}"])


def layers(ops: int) -> str:
    """Dense layers with the transposes, broadcasts and idle ops that tracing leaves."""
    t, steps = "tensor<8x8xf32>", ops // 8

    def lines() -> Iterator[str]:
        for i in range(steps):
            yield f"""
%t{i} = stablehlo.transpose %x, dims = [1, 0] : ({t}) -> {t}
%d{i} = stablehlo.dot_general %y{i}, %t{i}, contracting_dims = [1] x [0]
    : ({t}, {t}) -> {t}
%c{i} = stablehlo.constant dense<{i % 3 + 1}.0> : tensor<f32>
%b{i} = stablehlo.broadcast_in_dim %c{i}, dims = [] : (tensor<f32>) -> {t}
%m{i} = stablehlo.multiply %b{i}, %d{i} : {t}
%h{i} = stablehlo.tanh %m{i} : {t}
%n{i} = stablehlo.negate %h{i} : {t}
%y{i + 1} = stablehlo.add %y{i}, %n{i} : {t}"""

    return function(t, lines(), f"%y{steps}")


def elements(ops: int) -> str:
    """A C loop that updates an array in place, one element at a time."""
    steps = ops // 5
    t = f"tensor<{steps}xf32>"

    def lines() -> Iterator[str]:
        for i in range(steps):
            yield f"""
%i{i} = stablehlo.constant dense<{i}> : {INDEX}
%a{i} = stablehlo.slice %x [{i}:{i + 1}] : ({t}) -> {ONE}
%b{i} = stablehlo.slice %y{i} [{i}:{i + 1}] : ({t}) -> {ONE}
%s{i} = stablehlo.add %a{i}, %b{i} : {ONE}
%y{i + 1} = stablehlo.dynamic_update_slice %y{i}, %s{i}, %i{i}
    : ({t}, {ONE}, {INDEX}) -> {t}"""

    return function(t, lines(), f"%y{steps}")


def pads(ops: int) -> str:
    """A sum of padded elements, as the gradient of such a loop is."""
    steps = ops // 4
    t = f"tensor<{steps}xf32>"

    def lines() -> Iterator[str]:
        yield "%zero = stablehlo.constant dense<-0.0> : tensor<f32>"
        for i in range(steps):
            yield f"""
%a{i} = stablehlo.slice %x [{i}:{i + 1}] : ({t}) -> {ONE}
%s{i} = stablehlo.sine %a{i} : {ONE}
%p{i} = stablehlo.pad %s{i}, %zero, low = [{i}], high = [{steps - 1 - i}],
    interior = [0] : ({ONE}, tensor<f32>) -> {t}
%y{i + 1} = stablehlo.add %y{i}, %p{i} : {t}"""

    return function(t, lines(), f"%y{steps}")


def optimise(program: Path) -> tuple[float, int]:
    """Return the optimiser's seconds, and the ops that it leaves."""
    command = [REAGENT, "opt", str(program), "--stats"]
    reports = [
        subprocess.run(command, capture_output=True, text=True, check=True).stderr
        for _ in range(RUNS)
    ]
    stats = [dict(line.split(": ") for line in r.splitlines()) for r in reports]
    return min(float(s["seconds"]) for s in stats), int(stats[0]["ops after"])


def growth(shape: Callable[[int], str], directory: Path) -> None:
    """Print how much longer ten times the ops take."""
    results = []
    for ops in (10_000, 100_000):
        program = directory / "program.mlir"
        program.write_text(shape(ops))
        results.append(optimise(program))
    (small, _), (large, left) = results
    print(
        f"{shape.__name__:20} {small * 1e3:8.2f} {large * 1e3:9.2f}"
        f" {large / small:6.1f} {left:9}"
    )


def share(program: Path) -> None:
    """Print the optimiser's part of the time from text to native code."""
    inputs = program.with_suffix(".npz")
    command = [REAGENT, "bench", str(program), str(inputs), "--json", "--no-cache"]
    report = subprocess.run(command, capture_output=True, check=True).stdout
    whole, part = json.loads(report)["compile_s"], optimise(program)[0]
    print(f"{program.stem:20} {part * 1e3:8.2f} {whole * 1e3:9.2f} {part / whole:6.1%}")


def main() -> None:
    """Print the tables."""
    print(f"{'program':20} {'10k, ms':>8} {'100k, ms':>9} {'ratio':>6} {'ops left':>9}")
    with tempfile.TemporaryDirectory() as directory:
        for shape in (layers, elements, pads):
            growth(shape, Path(directory))
    for kept in sys.argv[1:]:
        print(f"\n{'program':20} {'opt, ms':>8} {'all, ms':>9} {'share':>6}")
        for program in sorted(Path(kept).glob("*.mlir")):
            share(program)


if __name__ == "__main__":
    main()
