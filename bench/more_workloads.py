"""Ten more programs for the race, after kernels of PolyBench and NPBench.

    python bench/race.py --workloads bench/more_workloads.py

`WORKLOADS` has the form that workloads.py describes.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator
from workloads import Case, Tree, size


def nbody(scale: float, rng: Generator) -> Case:
    """Ten leapfrog steps of softened gravity between all pairs."""

    def fn(position: Array, velocity: Array, mass: Array) -> Tree:
        def step(_: Array, state: Tree) -> Tree:
            x, v = state
            apart = x[None] - x[:, None]
            weight = mass * lax.rsqrt(jnp.sum(apart * apart, -1) + 0.01) ** 3
            v = v + 0.001 * jnp.sum(apart * weight[..., None], 1)
            return x + 0.001 * v, v

        return lax.fori_loop(0, 10, step, (position, velocity))

    n = size(512, scale, 2)
    return fn, (rng.normal(size=(n, 3)), rng.normal(size=(n, 3)), rng.random(n) / n)


def arc_distance(scale: float, rng: Generator) -> Case:
    """Great-circle distances between pairs of points."""

    def fn(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
        across = jnp.cos(lat1) * jnp.cos(lat2) * jnp.sin((lon2 - lon1) / 2) ** 2
        half = jnp.sin((lat2 - lat1) / 2) ** 2 + across
        return 2 * jnp.arctan2(jnp.sqrt(half), jnp.sqrt(1 - half))

    return fn, tuple(rng.random((4, size(1 << 18, scale))))


def hdiff(scale: float, rng: Generator) -> Case:
    """Horizontal diffusion with a flux limiter, from a weather model."""

    def fn(field: Array, coefficient: Array) -> Array:
        around = field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
        lap = 4 * field[1:-1, 1:-1] - around
        x = lap[1:, 1:-1] - lap[:-1, 1:-1]
        x = jnp.where(x * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0, x)
        y = lap[1:-1, 1:] - lap[1:-1, :-1]
        y = jnp.where(y * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) > 0, 0, y)
        return field[2:-2, 2:-2] - coefficient * (x[1:] - x[:-1] + y[:, 1:] - y[:, :-1])

    n = size(128, scale, 2)
    return fn, (rng.random((n + 4, n + 4, 60)), rng.random((n, n, 60)))


def floyd_warshall(scale: float, rng: Generator) -> Case:
    """All shortest paths in a dense graph."""

    def fn(path: Array) -> Array:
        def through(k: Array, p: Array) -> Array:
            return jnp.minimum(p, p[:, k, None] + p[k])

        return lax.fori_loop(0, len(path), through, path)

    n = size(300, scale, 3)
    return fn, (rng.integers(1, 1000, (n, n), np.int32),)


def tridiagonal_sweeps(scale: float, rng: Generator) -> Case:
    """The Thomas algorithm down many columns at once, as in vertical advection."""

    def fn(below: Array, diagonal: Array, above: Array, right: Array) -> Array:
        def down(carry: Tree, row: Tree) -> Tree:
            (c, d), (a, b, upper, r) = carry, row
            pivot = 1 / (b - a * c)
            carry = upper * pivot, (r - a * d) * pivot
            return carry, carry

        def up(x: Array, row: Tree) -> Tree:
            x = row[1] - row[0] * x
            return x, x

        zero = jnp.zeros_like(right[0])
        _, rows = lax.scan(down, (zero, zero), (below, diagonal, above, right))
        return lax.scan(up, zero, rows, reverse=True)[1]

    below, diagonal, above, right = rng.random((4, 80, size(4096, scale)))
    return fn, (below, diagonal + 3, above, right)


def gemver(scale: float, rng: Generator) -> Case:
    """A rank-two update, then products with the matrix and with its transpose."""

    def fn(a: Array, u: Array, v: Array, y: Array, z: Array) -> Tree:
        a = a + jnp.outer(u[0], v[0]) + jnp.outer(u[1], v[1])
        x = 1.2 * (y @ a) + z
        return a, x, 1.5 * (a @ x)

    n = size(1000, scale, 2)
    u, v, (y, z) = rng.normal(size=(3, 2, n))
    return fn, (rng.normal(size=(n, n)), u, v, y, z)


def correlation(scale: float, rng: Generator) -> Case:
    """The correlation matrix of a table's columns."""

    def fn(data: Array) -> Array:
        data = (data - data.mean(0)) / (data.std(0) * len(data) ** 0.5)
        return data.T @ data

    return fn, (rng.normal(size=(size(1400, scale, 3), size(400, scale, 3))),)


def kmeans(scale: float, rng: Generator) -> Case:
    """Five of Lloyd's iterations: the nearest centre, then the means."""

    def fn(points: Array, centres: Array) -> Array:
        def step(_: Array, c: Array) -> Array:
            nearest = jnp.sum(jnp.square(points[:, None] - c), -1).argmin(1)
            sums = jax.ops.segment_sum(points, nearest, len(c))
            counts = jnp.bincount(nearest, length=len(c))
            return sums / jnp.maximum(counts, 1)[:, None]

        return lax.fori_loop(0, 5, step, centres)

    points = rng.normal(size=(size(16384, scale), 16))
    return fn, (points, rng.normal(size=(32, 16)))


def sparse_cg(scale: float, rng: Generator) -> Case:
    """Twenty conjugate-gradient steps with a sparse matrix in coordinate form."""

    def fn(values: Array, rows: Array, columns: Array, b: Array) -> Array:
        def times(x: Array) -> Array:
            return 20 * x + jax.ops.segment_sum(values * x[columns], rows, len(x))

        def step(_: Array, state: Tree) -> Tree:
            x, r, p, norm = state
            q = times(p)
            x, r = x + norm / (p @ q) * p, r - norm / (p @ q) * q
            return x, r, r + (r @ r) / norm * p, r @ r

        return lax.fori_loop(0, 20, step, (0 * b, b, b, b @ b))[0]

    n = size(16384, scale)
    i, j = rng.integers(0, n, (2, 4 * n), np.int32)
    rows, columns = np.concatenate([i, j]), np.concatenate([j, i])
    order = np.argsort(rows)
    values = np.tile(rng.uniform(-1, 1, 4 * n), 2)
    return fn, (values[order], rows[order], columns[order], rng.normal(size=n))


def viterbi(scale: float, rng: Generator) -> Case:
    """The likeliest states of a hidden Markov model."""

    def fn(move: Array, emit: Array, seen: Array) -> Tree:
        def forward(score: Array, symbol: Array) -> Tree:
            options = score[:, None] + move
            return options.max(0) + emit[symbol], options.argmax(0)

        def backward(state: Array, came_from: Array) -> Tree:
            return came_from[state], state

        score, pointers = lax.scan(forward, emit[seen[0]], seen[1:])
        _, path = lax.scan(backward, score.argmax(), pointers, reverse=True)
        return score.max(), path

    move, emit = np.log(rng.random((64, 64))), np.log(rng.random((20, 64)))
    return fn, (move, emit, rng.integers(0, 20, size(2000, scale), np.int32))


WORKLOADS = {
    build.__name__: (family, build)
    for family, builds in {
        "fused": [nbody, arc_distance],
        "stencil": [hdiff],
        "loop": [floyd_warshall, tridiagonal_sweeps, viterbi],
        "dense": [gemver, correlation],
        "index": [kmeans, sparse_cg],
    }.items()
    for build in builds
}
