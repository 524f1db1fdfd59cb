"""Races functions whose sizes vary against JAX and ONNX Runtime.

    python sizes.py calls [build/bench/sizes]   # 1,000 calls of random sizes, against jax.jit
    python sizes.py export FOLDER               # MiniLM, once for all lengths, for both engines
    python sizes.py minilm FOLDER               # those two on sentences of 5 to 256 tokens

The last two need what models.py needs. REAGENT names the command, if it is not on the PATH.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import models
import numpy as np

CALLS = 1000
LONGEST = 256
ROUNDS = 3


def race_calls(program: str, sampled: int) -> int:
    """JAX compiles for nearly every call, so a sample of them gives the time of all."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def standard_mass(pt: jax.Array, eta: jax.Array, phi: jax.Array) -> jax.Array:
        mass = jnp.sqrt(pt * 2 * (jnp.cosh(eta) - jnp.cos(phi)))
        return (mass - mass.mean()) / mass.std()

    rng = np.random.default_rng(1)
    events = rng.random((3, 100_000), np.float32)
    standard_mass(*events[:, :1]).block_until_ready()
    start = time.perf_counter()
    for n in rng.integers(100, 100_001, sampled):
        standard_mass(*events[:, :n]).block_until_ready()
    seconds = (time.perf_counter() - start) * CALLS / sampled
    print(f"JAX: {seconds:.1f} s for {CALLS} calls, from {sampled}", flush=True)
    uncached = {**os.environ, "REAGENT_CACHE_MB": "0"}
    return subprocess.run([program, str(seconds)], env=uncached, check=False).returncode


def embed(weights: dict[str, Any], ids: Any, mask: Any) -> Any:
    """MiniLM in JAX. torchax, which models.py uses, takes no symbolic sizes."""
    import jax

    def dense(name: str, x: Any) -> Any:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name: str, x: Any) -> Any:
        x = x - x.mean(-1, keepdims=True)
        x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-12)
        return (
            x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]
        )

    word, position, kind = (
        weights[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    x = norm("embeddings", word[ids] + position[: ids.shape[1]] + kind[0])
    for layer in (f"encoder.layer.{i}" for i in range(6)):
        q, k, v = (
            dense(f"{layer}.attention.self.{name}", x).reshape(*ids.shape, 12, 32)
            for name in ("query", "key", "value")
        )
        scores = jax.numpy.einsum("bqhd,bkhd->bhqk", q, k) / 32**0.5
        shares = jax.nn.softmax(jax.numpy.where(mask[:, None, None] > 0, scores, -1e30))
        mixed = jax.numpy.einsum("bhqk,bkhd->bqhd", shares, v).reshape(x.shape)
        x = norm(
            f"{layer}.attention.output",
            x + dense(f"{layer}.attention.output.dense", mixed),
        )
        wide = jax.nn.gelu(dense(f"{layer}.intermediate.dense", x), approximate=False)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", wide))
    share = mask[..., None].astype(x.dtype)
    return (x * share).sum(1) / share.sum(1)


def export_minilm(folder: Path) -> int:
    import jax
    import torch
    from safetensors.numpy import save_file

    folder.mkdir(exist_ok=True)
    module, inputs = models.minilm(1, 16)
    torch.onnx.export(
        module,
        inputs,
        folder / "minilm.onnx",
        input_names=["ids", "mask"],
        dynamic_axes={"ids": {1: "tokens"}, "mask": {1: "tokens"}},
        opset_version=17,
        dynamo=False,
    )
    weights = {
        name.removeprefix("inner."): w.numpy() for name, w in module.named_parameters()
    }
    save_file(weights, folder / "weights.safetensors")
    shape = jax.export.symbolic_shape("1, tokens", constraints=[f"tokens <= {LONGEST}"])
    tokens = jax.ShapeDtypeStruct(shape, np.int32)
    exported = jax.export.export(jax.jit(embed), platforms=["cpu"])(
        weights, tokens, tokens
    )
    (folder / "minilm.jax").write_bytes(exported.serialize())
    options = (
        f"--weights weights.safetensors --sizes ..{LONGEST} --threads {models.THREADS}"
    )
    command = [
        models.REAGENT,
        "export",
        "minilm.jax",
        *options.split(),
        "-o",
        "libminilm.so",
    ]
    return subprocess.run(command, cwd=folder, check=False).returncode


def exported_function(folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    function = ctypes.CDLL(str(folder.resolve() / "libminilm.so")).minilm
    (work_bytes,) = re.findall(
        r"minilm_WORK_BYTES (\d+)", (folder / "minilm.h").read_text()
    )
    ids, mask = np.zeros(LONGEST, np.int32), np.ones(LONGEST, np.int32)
    length, out = np.zeros(1, np.int64), np.zeros((1, 384), np.float32)
    arrays = ids, mask, length, out, np.zeros(int(work_bytes), np.uint8)

    def call(sentence: np.ndarray) -> np.ndarray:
        length[0] = sentence.size
        ids[: sentence.size] = sentence
        if function(*(ctypes.c_void_p(array.ctypes.data) for array in arrays)):
            raise RuntimeError("the exported function failed")
        return out

    return call


def race_minilm(folder: Path) -> int:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = models.THREADS
    session = onnxruntime.InferenceSession(folder / "minilm.onnx", options)

    def peer(ids: np.ndarray) -> Any:
        return session.run(None, {"ids": ids, "mask": np.ones_like(ids)})[0]

    rng = np.random.default_rng(1)
    lengths = np.linspace(5, LONGEST, 24).astype(int)
    sentences = [rng.integers(1000, 20000, (1, n), np.int32) for n in lengths]
    engines = exported_function(folder), peer

    def seconds(f: Callable[[np.ndarray], Any]) -> list[float]:
        return [
            min(timeit.repeat(partial(f, s), number=1, repeat=3)) for s in sentences
        ]

    ours, theirs = np.min(
        [[seconds(f) for f in engines] for _ in range(ROUNDS)], axis=0
    )
    error = max(np.abs(engines[0](s) - peer(s)).max() for s in sentences)
    for n, a, b in zip(lengths, ours, theirs, strict=True):
        print(f"{n:4} tokens: {1e3 * a:6.2f} ms, ONNX Runtime {1e3 * b:6.2f} ms")
    print(
        f"in all {theirs.sum() / ours.sum():.2f} times as fast; they differ by {error:.1e}"
    )
    return int(ours.sum() > theirs.sum() or not error < 1e-4)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["calls", "export", "minilm"])
    parser.add_argument("path", nargs="?", default="build/bench/sizes")
    parser.add_argument(
        "--sampled", type=int, default=CALLS, help="how many calls JAX makes"
    )
    options = parser.parse_args()
    if options.action == "calls":
        return race_calls(options.path, options.sampled)
    return (export_minilm if options.action == "export" else race_minilm)(
        Path(options.path)
    )


if __name__ == "__main__":
    sys.exit(main())
