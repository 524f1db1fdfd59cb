"""The ocean, radio, arm and GPT-2 examples, written for JAX with the same numbers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import load_file

Array = Any
Program = tuple[Callable[..., Any], tuple[Array, ...]]  # a function and its arguments


def ocean() -> Program:
    """Return the misfit and its gradient, with 20 checkpoints of 10 steps each."""
    dx, dt, gravity, coriolis = 5e3, 6, 9.81, 1e-4

    def slope(field: Array, axis: int, side: int) -> Array:
        return (jnp.roll(field, -side, axis) - field) * (side / dx)

    def mean(field: Array, axis: int, side: int) -> Array:
        return (jnp.roll(field, -side, axis) + field) * 0.5

    def simulate(h: Array, depth: Array) -> Array:
        def step(state: Array, _: None) -> Array:
            h, u, v = state
            u += dt * (coriolis * mean(mean(v, 0, 1), 1, -1) - gravity * slope(h, 0, 1))
            v += dt * (
                -coriolis * mean(mean(u, 1, 1), 0, -1) - gravity * slope(h, 1, 1)
            )
            flux_x, flux_y = u * mean(depth + h, 0, 1), v * mean(depth + h, 1, 1)
            h -= dt * (slope(flux_x, 0, -1) + slope(flux_y, 1, -1))
            return (h, u, v), h[::3, ::3]

        segment = jax.checkpoint(lambda state, _: jax.lax.scan(step, state, length=10))
        rest = jnp.zeros_like(h)
        _, record = jax.lax.scan(segment, (h, rest, rest), length=20)
        return record.reshape(200, *record.shape[2:])[60:]

    def misfit(h: Array, depth: Array, observed: Array) -> Array:
        return jnp.sum((simulate(h, depth) - observed) ** 2)

    def bump(x0: int, y0: int, width: int) -> Array:
        x, y = np.ogrid[:128, :96]
        return np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / width**2)

    depth = 4000 - 3000 * bump(85, 55, 15)
    observed = jax.jit(simulate)(2 * bump(40, 35, 6) - 1.5 * bump(50, 45, 5), depth)
    return jax.value_and_grad(misfit), (np.zeros_like(depth), depth, observed)


def radio() -> Program:
    """Return the misfit and its gradient."""
    sources = [(128, 128, 2, 40), (142, 120, 2.5, 25), (157, 112, 3, 30)]
    sources += [(185, 96, 9, 250), (72, 160, 11, 300), (60, 168, 3, 35)]
    i = np.arange(27)
    antennas = 0.9 * (i // 3 + 1) ** 1.7 * np.exp(2j * np.pi * (i % 3) / 3)
    a, b = np.tril_indices(27, -1)
    baselines = np.outer(antennas[a] - antennas[b], np.exp(0.02j * np.arange(48)))
    u, v = (np.int32(np.round(x.ravel())) for x in (baselines.real, baselines.imag))
    k = 2 * np.pi / 256
    seen = sum(
        flux
        * np.exp(-((k * width) ** 2) * (u**2 + v**2) / 2 - 1j * k * (u * x + v * y))
        for x, y, width, flux in sources
    )

    def misfit(root: Array, rows: Array, columns: Array, seen: Array) -> Array:
        error = jnp.fft.fft2(root**2)[rows, columns] - seen
        return jnp.mean(error.real**2 + error.imag**2)

    flat = np.full((256, 256), 0.1, np.float32)
    return jax.value_and_grad(misfit), (flat, v, u, np.complex64(seen))


AXES = np.array([(0, 0, 1), (0, 1, 0), (0, 0, 1), (0, -1, 0)] * 2, float)[:7]
LENGTHS = [0.20, 0.20, 0.22, 0.18, 0.22, 0.08, 0.05]
MASSES = [4.0, 4.0, 3.0, 2.7, 1.7, 1.8, 0.3]
UP = np.array([0, 0, 1.0])


def rotation(axis: Array, angle: Array) -> Array:
    """Return the matrix that turns about a unit axis."""
    skew = np.cross(np.eye(3), axis)
    return np.eye(3) + jnp.sin(angle) * skew + (1 - jnp.cos(angle)) * (skew @ skew)


def acceleration_at(spin: Array, rate: Array, foot: Array, point: Array) -> Array:
    """Return the acceleration of a point of a link."""
    return foot + jnp.cross(rate, point) + jnp.cross(spin, jnp.cross(spin, point))


def torques_for(angles: Array, speeds: Array, accelerations: Array) -> Array:
    """Return the torques that a motion needs."""
    turns = [rotation(axis, angles[i]) for i, axis in enumerate(AXES)]
    motions, spin, rate, foot = [], 0 * UP, 0 * UP, 9.81 * UP
    for i, axis in enumerate(AXES):
        own, carried = axis * speeds[i], spin @ turns[i]
        own_rate = axis * accelerations[i] + jnp.cross(carried, own)
        spin, rate = carried + own, rate @ turns[i] + own_rate
        motions.append((spin, rate, foot @ turns[i]))
        foot = acceleration_at(*motions[i], LENGTHS[i] * UP)

    torques, force, moment, radius = [], 0 * UP, 0 * UP, 0.06
    for i in reversed(range(7)):
        (spin, rate, foot), tip = motions[i], LENGTHS[i] * UP
        bending = (3 * radius**2 + LENGTHS[i] ** 2) / 12
        inertia = MASSES[i] * np.array([bending, bending, radius**2 / 2])
        push = MASSES[i] * acceleration_at(spin, rate, foot, tip / 2)
        moment = moment + inertia * rate + jnp.cross(spin, inertia * spin)
        moment += jnp.cross(tip, force) + jnp.cross(tip / 2, push)
        torques.append(moment @ AXES[i])
        force, moment = turns[i] @ (force + push), turns[i] @ moment
    return jnp.stack(torques[::-1]) + 0.5 * speeds


def arm() -> Program:
    """Return the torques, the accelerations and their Jacobian."""

    def accelerations_of(state: Array, torques: Array) -> Array:
        motion = state[:7], state[7:], jnp.zeros(7)
        mass = jax.jacfwd(torques_for, 2)(*motion)
        return jnp.linalg.solve(mass, torques - torques_for(*motion))

    def control(state: Array, target: Array) -> Array:
        wanted = 25 * (target - state[:7]) - 10 * state[7:]
        torques = jnp.clip(torques_for(state[:7], state[7:], wanted), -60, 60)
        jacobian = jax.jacfwd(accelerations_of)(state, torques)
        return torques, accelerations_of(state, torques), jacobian

    state = np.concatenate([np.arange(1, 8) / 10, (-1.0) ** np.arange(7)])
    return control, (state, np.array([1.5, -0.8, 0.6, 1.4, -1.0, 0.9, -2.0]))


def predict(weights: Array, cache: Array, tokens: Array, start: Array) -> Array:
    """Return the new cache, GPT-2's likeliest next token, and its logits."""

    def dense(name: str, x: Array) -> Array:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(name: str, x: Array) -> Array:
        x = jax.nn.standardize(x, epsilon=1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    count, updated = len(tokens), []
    x = weights["wte.weight"][tokens]
    x += jax.lax.dynamic_slice_in_dim(weights["wpe.weight"], start, count)
    for i, (keys, values) in enumerate(cache):
        qkv = dense(f"h.{i}.attn.c_attn", norm(f"h.{i}.ln_1", x))
        q, k, v = qkv.reshape(count, 3, 12, 64).transpose(1, 2, 0, 3)
        keys = jax.lax.dynamic_update_slice_in_dim(keys, k, start, 1)
        values = jax.lax.dynamic_update_slice_in_dim(values, v, start, 1)
        updated.append((keys, values))
        seen = jnp.arange(keys.shape[1]) <= start + jnp.arange(count)[:, None]
        heads = jax.nn.softmax(jnp.where(seen, q @ keys.mT / 8, -jnp.inf)) @ values
        x += dense(f"h.{i}.attn.c_proj", heads.swapaxes(0, 1).reshape(count, -1))
        hidden = jax.nn.gelu(dense(f"h.{i}.mlp.c_fc", norm(f"h.{i}.ln_2", x)))
        x += dense(f"h.{i}.mlp.c_proj", hidden)
    logits = weights["wte.weight"] @ norm("ln_f", x)[-1]
    return updated, jnp.argmax(logits), logits


def gpt2(folder: Path, length: int) -> tuple[Array, Array]:
    """Return the weights, and an empty cache for a text of that length."""
    weights = load_file(folder / "model.safetensors")
    empty = np.zeros((12, length, 64), np.float32)
    return jax.device_put(weights), [
        (jnp.array(empty), jnp.array(empty)) for _ in range(12)
    ]
