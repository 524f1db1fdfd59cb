"""Measure Reagent's own derivatives.

`race` exports the loss of each of the race's gradient workloads and differentiates it
with `reagent grad`. It times that program against JAX's gradient program, both on
Reagent's back end, after checking that they agree.

`loop` differentiates a long loop with 32 checkpoints, and gives its time as a multiple
of the loop's own, and its memory in states of the loop.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from race import compare, reagent, run_reagent
from workloads import WORKLOADS, Tree, layer_norm

Loss = Callable[..., Array]

RACED = [
    "layernorm_grad",
    "shallow_water_grad",
    "rk4_grad",
    "transformer_grad",
    "convnet_step",
]
WORST_RATIO, MOST_STATES = 1.2, 48
MOST_SLOWDOWN = {"known": 10, "run-time": 15}


def loss_of(name: str) -> tuple[Loss, tuple[Tree, ...], tuple[int, ...]]:
    """Return the loss that a workload differentiates, its arguments, and by which."""
    found = []

    def spy(loss: Loss, argnums: tuple[int, ...] = (0,)) -> Callable[..., Tree]:
        def record(*args: Tree) -> Tree:
            found.append((loss, args, argnums))
            return 0.0, args[0]

        return record

    with mock.patch.object(jax, "value_and_grad", spy):
        fn, args = WORKLOADS[name][1](1.0, np.random.default_rng(0))
        if name == "layernorm_grad":
            return lambda x, g, b, w: jnp.sum(layer_norm(x, g, b) * w), args, (0, 1, 2)
        fn(*args)
    return found[0]


def export(fn: Callable[..., Tree], args: tuple[Tree, ...], path: Path) -> Path:
    """Write the function's program, and its arguments beside it."""
    leaves = jax.tree.leaves(args)
    np.savez(path.with_name("inputs.npz"), *leaves)
    with jax.enable_x64(any(x.dtype == np.float64 for x in leaves)):
        path.write_text(jax.jit(fn, keep_unused=True).lower(*args).as_text())
    return path


def differentiate(program: Path, wrt: range) -> Path:
    """Write the program's gradient beside it."""
    gradient = program.with_name("ours.mlir")
    reagent("grad", program, "--wrt", ",".join(map(str, wrt)), "-o", gradient)
    return gradient


def bench(program: Path) -> Any:
    """Return the report of `reagent bench`."""
    inputs = program.with_name("inputs.npz")
    return json.loads(reagent("bench", program, inputs, "--json"))


def race_one(name: str, folder: Path, rounds: int) -> float:
    """Return the time of our gradient program over that of JAX's."""
    loss, args, argnums = loss_of(name)
    theirs = export(jax.value_and_grad(loss, argnums), args, folder / "jax.mlir")
    wrt = range(len(jax.tree.leaves(args[: len(argnums)])))
    ours = differentiate(export(loss, args, folder / "loss.mlir"), wrt)
    compare(*(run_reagent(p, folder / "inputs.npz") for p in (ours, theirs)))
    times = [[bench(p)["run_min_s"] for p in (ours, theirs)] for _ in range(rounds)]
    our_s, their_s = np.min(times, 0)
    print(f"{name:<20}{our_s * 1e3:10.3f} ms{their_s * 1e3:10.3f} ms", end="")
    print(f"{our_s / their_s:8.2f}x", flush=True)
    return float(our_s / their_s)


def race(options: argparse.Namespace, root: Path) -> bool:
    """Race the gradient programs."""
    print(f"{'workload':<20}{'ours':>13}{'from JAX':>13}{'ratio':>9}")
    ratios = []
    for name in options.only:
        (root / name).mkdir(exist_ok=True)
        ratios.append(race_one(name, root / name, options.rounds))
    print(f"geometric mean {geometric_mean(ratios):.2f}x")
    return geometric_mean(ratios) <= 1 and max(ratios) <= WORST_RATIO


def loop(options: argparse.Namespace, root: Path) -> bool:
    """Reverse a reaction-diffusion loop, of a known length and of an unknown one."""

    def step(_: Array, u: Array) -> Array:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u + 1e-4 * (jnp.pad(around, 1) - 3 * u - u**3)

    def run_time(u: Array, steps: Array | int) -> Array:
        return jnp.sum(lax.fori_loop(0, steps, step, u) ** 2)

    def known(u: Array, _: Array) -> Array:
        return run_time(u, options.steps)

    state = np.random.default_rng(0).uniform(-1, 1, (512, 512))
    passed = True
    for kind, loss in [("known", known), ("run-time", run_time)]:
        (root / kind).mkdir(exist_ok=True)
        args = state, np.asarray(options.steps)
        program = export(loss, args, root / kind / "loss.mlir")
        forward, both = bench(program), bench(differentiate(program, range(1)))
        slowdown = both["run_min_s"] / forward["run_min_s"]
        states = both["peak_bytes"] / state.nbytes
        print(f"{kind} count: {slowdown:.1f} times the loop, {states:.1f} states")
        passed &= slowdown <= MOST_SLOWDOWN[kind] and states <= MOST_STATES
    return passed


def main() -> int:
    """Run one benchmark, and return 1 if it misses its bar."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("benchmark", choices=["race", "loop"])
    add("--only", nargs="+", default=RACED, choices=RACED, help="race just these")
    add("--rounds", type=int, default=3, help="how often each program is timed")
    add("--steps", type=int, default=10_000, help="of the loop")
    add("--keep", type=Path, metavar="DIR", help="keep the programs in this folder")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", options.benchmark == "loop")
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        root.mkdir(parents=True, exist_ok=True)
        return (
            0 if (race if options.benchmark == "race" else loop)(options, root) else 1
        )


if __name__ == "__main__":
    sys.exit(main())
