"""Show that `reagent run` and `opt` grow no faster than their programs.

Each program is made at two sizes, one ten times the other. Times are the process's CPU
time, the best of three, with the cache off. Memory is the peak beyond that of a program
of one op, over the size of the file. $REAGENT names the command.
"""

import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

REAGENT = os.environ.get("REAGENT", "build/reagent")
PIECE = 10_000  # Elements written at once: a child inherits our peak memory.


def chain(count: int) -> Iterator[str]:
    """Yield a program of `count` ops, each on the one before."""
    kind = "tensor<256xf32>"
    yield f"func.func @main() -> {kind} {{\n%x = stablehlo.iota dim = 0 : {kind}\n"
    yield f"%0 = stablehlo.optimization_barrier %x : {kind}\n"
    choose = random.Random(0).choice
    for i in range(count):
        op = choose(["add", "multiply", "subtract", "maximum", "minimum"])
        yield f"%{i + 1} = stablehlo.{op} %{i}, %{max(i - choose([1, 2]), 0)} : {kind}\n"
    yield f"return %{count} : {kind}\n}}\n"


def around_constant(count: int, literal: Iterator[str]) -> Iterator[str]:
    """Yield a program that negates a constant."""
    kind = f"tensor<{count}xf32>"
    yield f"func.func @main() -> {kind} {{\n%0 = stablehlo.constant dense<"
    yield from literal
    yield f"> : {kind}\n%1 = stablehlo.negate %0 : {kind}\nreturn %1 : {kind}\n}}\n"


def hex_constant(count: int) -> Iterator[str]:
    """Yield a program with a constant in hexadecimal, as JAX prints large ones."""
    piece = random.Random(0).randbytes(4 * PIECE).hex()
    return around_constant(count, iter(['"0x', *[piece] * (count // PIECE), '"']))


def decimal_constant(count: int) -> Iterator[str]:
    """Yield a program with a constant in decimal."""
    piece = ", ".join(f"{i / 7:e}" for i in range(PIECE))
    pieces = ["[" + piece, *[", " + piece] * (count // PIECE - 1), "]"]
    return around_constant(count, iter(pieces))


def measure(command: str, text: Iterator[str], folder: str) -> tuple[float, int, int]:
    """Return the seconds, the peak bytes, and the bytes of the program."""
    program = Path(folder, "program.mlir")
    with program.open("w") as file:
        file.writelines(text)
    words = [REAGENT, command, str(program), "-o", f"{folder}/out"]
    usages = []
    for _ in range(3):
        child = os.posix_spawn(REAGENT, words, os.environ | {"REAGENT_CACHE_MB": "0"})
        _, status, usage = os.wait4(child, 0)
        if status:
            sys.exit(f"{' '.join(words)} failed")
        usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024))
    return *min(usages), program.stat().st_size


def main() -> None:
    """Print a line for each kind of program and each command."""
    kinds: dict[Callable[[int], Iterator[str]], int] = {
        chain: 2_000,
        hex_constant: 1_000_000,
        decimal_constant: 1_000_000,
    }
    line = "{:<18}{:<9}{:>10}{:>10}{:>8}{:>15}".format
    print(line("program", "command", "small ms", "large ms", "ratio", "memory / file"))
    with tempfile.TemporaryDirectory() as folder:
        for command in "run", "opt":
            floor = measure(command, chain(1), folder)[1]
            for make, size in kinds.items():
                small = measure(command, make(size), folder)[0]
                large, peak, file_bytes = measure(command, make(10 * size), folder)
                figures = [
                    f"{x:.1f}" for x in (small * 1e3, large * 1e3, large / small)
                ]
                memory = "-" if make is chain else f"{(peak - floor) / file_bytes:.2f}"
                print(line(make.__name__, command, *figures, memory), flush=True)


if __name__ == "__main__":
    main()
