"""Race the examples against the same programs under jax.jit: results first, then time.

Needs JAX and an idle machine. Each example prints its own time, and must pass its own
checks. Each side scores its best round. Neither has a cache of compiled code.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import examples_in_jax as in_jax
import jax
import numpy as np
from race import ROUND_S, ROUNDS, RaceError, prepare_jax

NAMES = ["ocean", "radio", "arm", "gpt2"]
NUMBER = r"([-+.e\d]+)"
GRADIENT = "the loss starts at {}; its gradient has norm {}, and takes {} ms"
LINE = "{:<40}{:>12}{:>12}{:>10}"
REFERENCE = Path(__file__).resolve().parent.parent / "examples/data/gpt2.npz"
NEW_TOKENS = 50

Result = tuple[
    str, float, float
]  # what was timed, and JAX's and Reagent's milliseconds


def run_example(program: Path, pattern: str, *args: Path) -> list[float]:
    """Run an example, and return the number it prints at each {} of the pattern."""
    done = subprocess.run(
        [program, *args],
        cwd=program.parent,
        env=os.environ | {"REAGENT_CACHE_MB": "0"},
        capture_output=True,
        text=True,
        check=False,
    )
    found = re.search(pattern.replace("{}", NUMBER), done.stdout, re.DOTALL)
    if done.returncode or not found:
        raise RaceError(f"{program} exited {done.returncode}: {done.stderr}")
    return [float(number) for number in found.groups()]


def median_ms(call: partial[object]) -> float:
    """Return the median time of a round of calls."""
    times: list[float] = []
    end = perf_counter() + ROUND_S
    while perf_counter() < end or len(times) < 5:
        start = perf_counter()
        jax.block_until_ready(call())
        times.append(perf_counter() - start)
    return 1e3 * median(times)


def race_calls(name: str, program: Path, rounds: int) -> Iterator[Result]:
    """Race one compiled function, after comparing the norms of its results."""
    with jax.enable_x64(name != "radio"):
        function, arguments = getattr(in_jax, name)()
        call = partial(jax.jit(function), *jax.device_put(arguments))
        expected = [np.linalg.norm(x) for x in call()]
        for _ in range(rounds):
            if name == "arm":
                *norms, us = run_example(program, "starts with norm {}.*median {} us")
                what, ms = "dynamics and Jacobian", us / 1e3
            else:
                *norms, ms = run_example(program, GRADIENT)
                what = "loss and gradient"
            if not np.allclose(norms, expected[-len(norms) :], rtol=1e-4, atol=0):
                raise RaceError(f"{name} gives {norms}, and JAX {expected}")
            yield f"{name}: {what}", median_ms(call), ms


def race_gpt2(program: Path, folder: Path, rounds: int) -> Iterator[Result]:
    """Race generation, and the wait for the first token against JAX's compiling."""
    text = np.load(REFERENCE)["tokens"]
    count = len(text) - NEW_TOKENS
    weights, cache = in_jax.gpt2(folder, len(text))
    for _ in range(rounds):
        jax.clear_caches()
        predict = jax.jit(in_jax.predict, donate_argnums=1)
        start = perf_counter()
        prefill = predict.lower(weights, cache, text[:count], 0).compile()
        compile_ms = 1e3 * (perf_counter() - start)

        cache, token, _ = prefill(weights, cache, text[:count], 0)
        tokens, times = [int(token)], []
        for place in range(count, len(text) - 1):
            start = perf_counter()
            cache, token, _ = predict(weights, cache, np.int32(tokens[-1:]), place)
            tokens.append(int(token))
            times.append(perf_counter() - start)
        if tokens != list(text[count:]):
            raise RaceError("JAX generates other tokens")

        first, each = run_example(program, "after {} ms, and each takes {} ms", folder)
        yield "gpt2: a token", 1e3 * median(times), each
        yield "gpt2: first token, against JAX's jit", compile_ms, first


def main() -> int:
    """Print the table, and return 1 if JAX wins a row."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default="build/examples")
    parser.add_argument("--models", type=Path, default="build/models")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    prepare_jax("cpu")

    print(LINE.format("", "JAX ms", "Reagent ms", "speed-up"))
    lost = False
    for name in options.only:
        program = options.programs.resolve() / name
        results = list(
            race_gpt2(program, options.models.resolve() / name, options.rounds)
            if name == "gpt2"
            else race_calls(name, program, options.rounds)
        )
        for what in dict.fromkeys(result[0] for result in results):
            theirs, ours = np.min([r[1:] for r in results if r[0] == what], axis=0)
            cells = [f"{x:.4g}" for x in (theirs, ours, theirs / ours)]
            print(LINE.format(what, *cells), flush=True)
            lost |= ours > theirs
    return int(lost)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RaceError as error:
        sys.exit(f"examples: {error}")
