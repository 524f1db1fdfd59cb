"""Measures JAX's call and its tracing, and runs the tracing benchmark against them."""

import argparse
import subprocess
import sys
import timeit

import jax
import jax.numpy as jnp

TRACED_OPS = 1000


def call_seconds() -> float:
    """The race's `overhead`: a compiled addition of 1000 floats, waited for."""
    x = jnp.ones(1000, jnp.float32)
    add = jax.jit(jnp.add)
    return (
        min(timeit.repeat(lambda: add(x, x).block_until_ready(), number=2000, repeat=9))
        / 2000
    )


def trace_seconds_per_op() -> float:
    x = jnp.ones(10, jnp.float32)

    def trace() -> None:
        def long_chain(
            start: jax.Array,
        ) -> jax.Array:  # new each time, so that JAX traces it
            y = start
            for _ in range(TRACED_OPS // 2):
                y = jnp.sin(y) + start
            return y

        jax.make_jaxpr(long_chain)(x)

    return min(timeit.repeat(trace, number=1, repeat=5)) / TRACED_OPS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default="build/bench/tracing")
    program = parser.parse_args().program
    call, trace = call_seconds(), trace_seconds_per_op()
    print(
        f"JAX: {call * 1e6:.2f} us a call, {trace * 1e6:.1f} us to trace an op",
        flush=True,
    )
    return subprocess.run([program, str(call), str(trace)], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
