"""Writes the files in seeds/, which test_formats.c reads and the fuzzer starts from.

Run it from the source root with the oldest JAX and with the newest:

  .venv-oldest/bin/python tests/bytecode/write_seeds.py oldest
  .venv-newest/bin/python tests/bytecode/write_seeds.py newest
"""

import io
import re
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, export
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

HERE = Path(__file__).parent
AGE = sys.argv[1]
jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
jax.config.update("jax_include_full_tracebacks_in_locations", False)

# JAX has quantised types only in VHLO. test_formats.c has the same in StableHLO.
QUANTISED = """
!x = !vhlo.tensor_v1<2x!vhlo.quant_per_axis_v1<!vhlo.i8_v1:!vhlo.f32_v1, 0, [0.5, 0.25],
                                               [130, 3], 1:250, 0>>
!y = !vhlo.tensor_v1<2x!vhlo.quant_v1<!vhlo.i8_v1:!vhlo.f32_v1, 0.1:-3, -128:127, 1>>
vhlo.func_v1 @main(%x: !x) -> (!y) {
  %y = "vhlo.uniform_quantize_v1"(%x) : (!x) -> !y
  "vhlo.return_v1"(%y) : (!y) -> ()
} {arg_attrs = #vhlo.array_v1<[]>, res_attrs = #vhlo.array_v1<[]>,
   sym_visibility = #vhlo.string_v1<"">}
"""


def write(name: str, data: bytes) -> None:
    (HERE / "seeds" / f"{AGE}_{name}").write_bytes(data)


def bytecode(text: str) -> bytes:
    out = io.BytesIO()
    ir.Module.parse(text).operation.write_bytecode(out)
    return out.getvalue()


def vhlo(text: str, *how: str | bool) -> bytes:
    return stablehlo.serialize_portable_artifact(ir.Module.parse(text), *how)


def without_chlo(text: str) -> str:
    """VHLO holds only the decompositions of these. test_formats.c does the same."""
    return re.sub(r"(?m)^.*// not in VHLO\n", "", text)


@jax.custom_vjp
def clipped(x: Array) -> Array:
    return x


clipped.defvjp(lambda x: (x, None), lambda _, g: (jnp.clip(g, -1, 1),))


def model(params: dict[str, Any], x: Array, unused: Array) -> tuple[Array, ...]:
    """Its own derivatives by w and x would be 2 w sum(x) + 5, and w w."""
    w = params["w"]
    loss = jnp.sum(w * jax.lax.stop_gradient(w) * x) + jnp.sum(5 * clipped(w))
    return (
        loss,
        jnp.argmax(x, 0),
        jax.lax.platform_dependent(cpu=lambda: 1, default=lambda: 2),
    )


def spectrum(x: Array) -> Array:
    """Each platform has a custom call of its own for this."""
    return jnp.linalg.eigvalsh(jnp.diag(x))


def absolute_on_cpu(x: Array) -> Array:
    return jax.lax.platform_dependent(x, cpu=jnp.abs, default=jnp.negative)


def best_two(x: Array) -> Array:
    """Its custom call names a function, and so does that of its VJP."""
    return jnp.sum(jax.lax.approx_max_k(x, 2)[0] ** 2)


def cubic(z: Array) -> Array:
    return jnp.real(z * z * jax.lax.stop_gradient(z))


@partial(jax.tree_util.register_dataclass, data_fields=["w", "u"], meta_fields=[])
@dataclass
class Layer:
    w: Any
    u: Any


export.register_pytree_node_serialization(
    Layer,
    serialized_name="Layer",
    serialize_auxdata=lambda _: b"",
    deserialize_auxdata=lambda _: (),
)


def choosy(layer: Layer, labels: Array, *a: dict[str, Array], spare: Array) -> Array:
    """It uses only the arrays that are called w."""
    return 100 * layer.w + 10 * a[0]["w"] + a[1]["w"]


def serialise(fn: Any, order: int, *specs: Any, **how: Any) -> bytes:
    return export.export(jax.jit(fn), **how)(*specs).serialize(order)


def f32(shape: str) -> Any:
    return jax.ShapeDtypeStruct(export.symbolic_shape(shape), jnp.float32)


with mlir.make_ir_context():
    ops = (HERE / "ops.mlir").read_text()
    write("ops.mlirbc", bytecode(ops))
    version = "0.9.0" if AGE == "oldest" else stablehlo.get_current_version()
    write("ops.vhlo", vhlo(without_chlo(ops), version))
    if AGE == "newest":
        mesh = (HERE / "mesh.mlir").read_text()
        write("mesh.mlirbc", bytecode(mesh))
        write("mesh.vhlo", vhlo(mesh, version, True))
        write("quantised.vhlo", bytecode(QUANTISED))

weights = {"spare": [f32("3")], "w": f32("2")}
both = ["cuda", "cpu"]
write(
    "fixed.jaxexport", serialise(model, 1, weights, f32("3,2"), f32(""), platforms=both)
)
write(
    "symbolic.jaxexport",
    serialise(model, 1, weights, f32("n,2"), f32(""), platforms=both),
)
if AGE == "newest":
    write(
        "complex.jaxexport",
        serialise(cubic, 1, jax.ShapeDtypeStruct((), jnp.complex64)),
    )
    write("lapack.jaxexport", serialise(spectrum, 0, f32("2"), platforms=both))
    write("best.jaxexport", serialise(best_two, 1, f32("4")))
    write("twice.jaxexport", serialise(cubic, 2, f32("")))
    write("once.jaxexport", serialise(cubic, 1, f32("")))
    write("no_cpu.jaxexport", serialise(cubic, 0, f32(""), platforms=["tpu", "cuda"]))
    s = f32("")
    pair = {"u": s, "w": s}
    exported = export.export(jax.jit(choosy))(Layer(s, s), s, pair, pair, spare=s)
    write("choosy.jaxexport", exported.serialize())
    exported = export.export(jax.jit(absolute_on_cpu), platforms=both)(f32("2"))
    write("platforms.vhlo", exported.mlir_module_serialized)
