"""Small named JAX functions, with inputs, that Reagent must run and differentiate.

To add one, write a function and decorate it with `@case(family, *inputs)`. Keep its
inputs away from kinks unless every sane convention agrees there, and avoid
`stop_gradient` and custom derivative rules that differ from the derivative of the
function itself: neither survives export to StableHLO. JAX is no reference for the
derivative of a complex `sign` (it gives 0) or of a maximum over nothing (NaN).
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import sparse
from jax.scipy import linalg as sla
from jax.scipy import special
from numpy.typing import DTypeLike, NDArray

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)

Results: TypeAlias = Array | tuple[Array, ...]
Function = Callable[..., Results]
Input = Callable[[np.random.Generator], NDArray[Any]]

F32 = np.float32
TOLERANCE_F64 = 1e-10
TOLERANCE_F32 = 3e-5


@dataclass(frozen=True)
class Case:
    """A function, its inputs, and how to judge an implementation of it."""

    name: str
    family: str
    fn: Function
    args: tuple[NDArray[Any], ...]
    wrt: tuple[int, ...]  # Arguments to differentiate; empty for none.
    tol: float  # Allowed error, as a share of the result's largest magnitude (or of 1).
    pointwise: bool = False  # Measure each error against its own element instead.
    jax_reverses: bool = True  # False: the reference gradient comes from jacfwd.


CASES: list[Case] = []


def case(
    family: str,
    *inputs: Input,
    wrt: tuple[int, ...] | None = None,
    tol: float | None = None,
    pointwise: bool = False,
    jax_reverses: bool = True,
) -> Callable[[Function], Function]:
    """Register a case. By default every real or complex input is differentiated."""

    def register(fn: Function) -> Function:
        rng = np.random.default_rng(zlib.crc32(fn.__name__.encode()))
        args = tuple(make(rng) for make in inputs)
        inexact = tuple(i for i, a in enumerate(args) if a.dtype.kind in "fc")
        single = any(a.dtype in (np.float32, np.complex64) for a in args)
        default_tol = TOLERANCE_F32 if single else TOLERANCE_F64
        CASES.append(
            Case(
                name=fn.__name__,
                family=family,
                fn=fn,
                args=args,
                wrt=inexact if wrt is None else wrt,
                tol=default_tol if tol is None else tol,
                pointwise=pointwise,
                jax_reverses=jax_reverses,
            )
        )
        return fn

    return register


def real(*shape: int, lo: float = -1, hi: float = 1, dtype: DTypeLike = float) -> Input:
    """Shuffled values in (lo, hi), no two of them close."""

    def make(rng: np.random.Generator) -> NDArray[Any]:
        n = math.prod(shape)
        unit = (rng.permutation(n) + rng.uniform(0.1, 0.4, n)) / max(n, 1)
        return (lo + (hi - lo) * unit).reshape(shape).astype(dtype)

    return make


def positive(*shape: int, dtype: DTypeLike = float) -> Input:
    """Values in (0.5, 2)."""
    return real(*shape, lo=0.5, hi=2, dtype=dtype)


def cplx(*shape: int, dtype: DTypeLike = complex) -> Input:
    """Complex values off both axes, where the branch cuts lie."""

    def part(rng: np.random.Generator) -> NDArray[Any]:
        return real(*shape, lo=0.2)(rng) * rng.choice([-1, 1], shape)

    return lambda rng: np.asarray(part(rng) + 1j * part(rng), dtype)


def ints(*shape: int, lo: int = 0, hi: int, dtype: DTypeLike = np.int32) -> Input:
    """Integers in [lo, hi), with repeats."""
    return lambda rng: np.asarray(rng.integers(lo, hi, shape, dtype=dtype))


def given(values: object, dtype: DTypeLike = None) -> Input:
    """Exactly these values."""
    return lambda _: np.array(values, dtype)


def matrix(*shape: int, spd: bool = False, dtype: DTypeLike = float) -> Input:
    """Well-conditioned matrices whose singular values are far apart."""

    def make(rng: np.random.Generator) -> NDArray[Any]:
        *batch, m, n = shape
        k = min(m, n)
        draw = cplx if np.dtype(dtype).kind == "c" else real
        u = np.linalg.qr(draw(*batch, m, k)(rng))[0]
        v = u if spd else np.linalg.qr(draw(*batch, n, k)(rng))[0]
        return ((u * np.linspace(1, 3, k)) @ v.conj().swapaxes(-1, -2)).astype(dtype)

    return make


KEY = given([2024, 7], np.uint32)
NAN, INF = math.nan, math.inf

# Elementwise


@case("elementwise", real(3, 5), positive(5), real())
def arithmetic(x: Array, y: Array, s: Array) -> Results:
    return (x + y) * (x - s) / y, -x * s


@case("elementwise", real(17), positive(17))
def exp_log(x: Array, y: Array) -> Results:
    return jnp.exp(x), jnp.exp2(x), jnp.log(y), jnp.log10(y), jnp.logaddexp(x, y)


@case("elementwise", given([1e-12, -3e-9, 2e-5, 0.3]), wrt=(), pointwise=True)
def tiny_arguments(x: Array) -> Results:
    return jnp.expm1(x), jnp.log1p(x), jnp.tanh(x), jnp.sinh(x), special.erf(x)


@case("elementwise", real(33, lo=-80, hi=80, dtype=F32), wrt=(), pointwise=True)
def large_arguments_f32(x: Array) -> Results:
    return jnp.exp(x), jnp.tanh(x), lax.logistic(x), jnp.sin(1024 * x), jnp.cos(64 * x)


@case("elementwise", real(17), real(17))
def trigonometry(x: Array, y: Array) -> Results:
    direct = jnp.sin(3 * x), jnp.cos(3 * x), jnp.tan(x)
    inverse = jnp.arcsin(0.9 * x), jnp.arccos(0.9 * y), jnp.arctan(y)
    return *direct, *inverse, jnp.arctan2(x, y)


@case("elementwise", real(17), positive(17))
def hyperbolic(x: Array, y: Array) -> Results:
    inverse = jnp.arcsinh(x), jnp.arccosh(1 + y), jnp.arctanh(0.9 * x)
    return jnp.sinh(x), jnp.cosh(x), jnp.tanh(x), *inverse


@case("elementwise", positive(9), real(9))
def powers(x: Array, y: Array) -> Results:
    roots = jnp.sqrt(x), lax.rsqrt(x), jnp.cbrt(-x), jnp.hypot(x, y)
    return x**y, y**3, x**-2, jnp.square(y), jnp.expm1(y), jnp.log1p(x), *roots


@case("elementwise", given([0.0, -1.5, 2.0]))
def power_of_zero_and_negative(x: Array) -> Results:
    return lax.pow(x, 2.0), lax.pow(x, 3.0)


@case("elementwise", real(17), real(17, lo=-0.9, hi=1.2))
def min_max_abs(x: Array, y: Array) -> Results:
    clamped = lax.clamp(y / 4 - 0.5, x, y / 4 + 0.5)
    return jnp.maximum(x, y), jnp.minimum(x, y), jnp.abs(x), jnp.sign(x) * y, clamped


@case("elementwise", real(11, lo=-5, hi=5), positive(11))
def floor_and_remainder(x: Array, y: Array) -> Results:
    return jnp.floor(x) * y, jnp.ceil(x) * y, lax.rem(x, y), jnp.mod(x, y)


@case("elementwise", given([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.4, -2.6]), wrt=())
def rounding_ties(x: Array) -> Results:
    return jnp.round(x), lax.round(x), x.astype(np.int32), jnp.nextafter(x, 9.0) > x


@case("elementwise", given([NAN, INF, -INF, 0.0, -0.0, 1.0, -2.0]), wrt=())
def non_finite(x: Array) -> Results:
    tests = jnp.isfinite(x), jnp.isnan(x), x < 1, x >= 1, jnp.signbit(x[1:])
    unary = 1 / x, jnp.log(x), jnp.sqrt(x), jnp.exp(x), jnp.tanh(x), jnp.sign(x)
    return *tests, *unary, jnp.maximum(x, 0.5), jnp.minimum(0.5, x), jnp.max(x)


@case("elementwise", real(3, 33, lo=-4, hi=4, dtype=F32))
def activations_f32(x: Array) -> Results:
    nn = jax.nn
    return nn.relu(x), nn.gelu(x), nn.silu(x), nn.softplus(x), nn.elu(x)


@case("elementwise", real(4, 5), real(5), ints(4, 5, hi=2, dtype=bool))
def where(x: Array, y: Array, mask: Array) -> Results:
    root = jnp.sqrt(jnp.where(x > 0.1, x, 1.0))
    return jnp.where(mask, x, y), jnp.where((x > y) | ~mask, root, x * y), jnp.tril(x)


@case("elementwise", real(3), real(3), real(2))
def unused_and_repeated(x: Array, _unused: Array, y: Array) -> Results:
    return x, x, jnp.ones(2), y * y, y * y


# Special functions


@case("special", real(17, lo=-0.9, hi=0.9))
def error_functions(x: Array) -> Results:
    return special.erf(3 * x), special.erfc(3 * x), special.erfinv(x), special.ndtr(x)


@case("special", real(9, lo=0.3, hi=6), given([-0.4, -1.3, -2.6]))
def gamma_functions(x: Array, negative: Array) -> Results:
    reflected = special.gammaln(negative), special.digamma(negative)
    return special.gammaln(x), special.digamma(x), lax.polygamma(1.0, x), *reflected


@case("special", real(9, lo=-12, hi=12), tol=1e-9)
def bessel(x: Array) -> Results:
    return special.i0e(x), special.i1e(x)


@case("special", real(9, lo=0.1, hi=0.9), positive(9))
def logit_and_entropy(p: Array, y: Array) -> Results:
    return special.logit(p), special.expit(y), special.xlogy(p, y), jnp.sinc(y)


@case("special", positive(9), real(9), real(9))
def base_two_and_fma(x: Array, y: Array, z: Array) -> Results:
    fma = getattr(lax, "fma", lambda a, b, c: a * b + c)  # New in JAX 0.12.
    return jnp.log2(x), jnp.exp2(y), fma(x, y, z)


# Complex numbers


@case("complex", cplx(10), cplx(10))
def complex_abs_loss(params: Array, expected: Array) -> Results:
    return jnp.sum(jnp.abs(expected - params))


@case("complex", cplx(7), cplx(7), real(7))
def complex_arithmetic(z: Array, w: Array, x: Array) -> Results:
    return z * w - x, z / w, jnp.conj(z) * w, -(z**3), jnp.prod(z)


@case("complex", cplx(7), real(7), real(7))
def complex_parts(z: Array, x: Array, y: Array) -> Results:
    return z.real * x, z.imag * y, jnp.angle(z), lax.complex(x, y) * z, z / abs(z)


@case("complex", cplx(7), cplx(7))
def complex_functions(z: Array, w: Array) -> Results:
    waves = jnp.sin(z), jnp.cos(z), jnp.tanh(z)
    return jnp.exp(z), jnp.log(z), jnp.log1p(z), jnp.sqrt(z), z**w, *waves


@case("complex", cplx(3, 5, dtype=np.complex64), cplx(5, 4, dtype=np.complex64))
def complex64_matmul(a: Array, b: Array) -> Results:
    return a @ b, jnp.vdot(a[0], b[:, 0])


# Reductions


@case("reduce", real(3, 4, 5))
def sum_axes(x: Array) -> Results:
    return x.sum(), x.sum(1), x.sum((0, 2), keepdims=True), x.mean(-1), x.var(0)


@case("reduce", given([[1.5, -2, 0.5, 3], [2, 0, -1.5, 0.7], [0, 1.2, 0, -2]]))
def prod_with_zeros(x: Array) -> Results:
    """Rows with no, one and two zeros: the derivative is not prod / x."""
    return x.prod(1), x.prod(0)


@case("reduce", real(3, 4, 5))
def max_min(x: Array) -> Results:
    return x.max(), x.max(1), x.min((0, 2)), (x - 5).max(0), x.argmax(1), x.argmin()


@case("reduce", real(5))
def max_of_copies(x: Array) -> Results:
    """However a tie shares the gradient, the shares must sum to one."""
    return jnp.concatenate([x, x]).max(), jnp.maximum(x, x), jnp.stack([x, x]).min(0)


@case("reduce", real(4, 7, lo=-6, hi=6))
def logsumexp_softmax(x: Array) -> Results:
    return special.logsumexp(x, 1), jax.nn.softmax(x, 0), jax.nn.log_softmax(x)


@case("reduce", real(3, 6, lo=0.1, hi=0.6))
def custom_reducer(x: Array) -> Results:
    return lax.reduce(x, 0.0, lambda a, b: a + b - a * b, (1,))


@case("reduce", real(130, 33, dtype=F32), real(33, dtype=F32))
def layer_norm_f32(x: Array, gain: Array) -> Results:
    centred = x - x.mean(1, keepdims=True)
    return centred * lax.rsqrt((centred**2).mean(1, keepdims=True) + 1e-5) * gain


@case("reduce", real(3, 17))
def cumsum(x: Array) -> Results:
    return x.cumsum(1), x.cumsum(0), lax.cumsum(x, 1, reverse=True)


@case("reduce", given([[1.5, -2, 0.5, 1.1, 0.9], [2, 0.8, 0, -1.5, 0.7]]))
def cumprod_with_zero(x: Array) -> Results:
    return x.cumprod(1), lax.cumprod(x, 0, reverse=True)


@case("reduce", real(2, 9))
def cummax_cumlogsumexp(x: Array) -> Results:
    return lax.cummax(x, 1), lax.cummin(x, 1, reverse=True), lax.cumlogsumexp(x, 1)


# Contractions


@case("dot", real(5, 7), real(7, 3), real(7))
def matmul(a: Array, b: Array, v: Array) -> Results:
    return a @ b, a @ v, v @ b, v @ v, b.T @ a.T, a @ a.T, jnp.outer(v, b[0])


@case("dot", real(33, 130, dtype=F32), real(130, 17, dtype=F32))
def matmul_odd_f32(a: Array, b: Array) -> Results:
    return a @ b


@case("dot", real(4, 2, 3, 5), real(5, 6, 4, 2))
def dot_general_permuted(a: Array, b: Array) -> Results:
    batched = lax.dot_general(a, b, (((3,), (0,)), ((1, 0), (3, 2))))
    contracted = lax.dot_general(a, b, (((3, 0), (0, 2)), ((1,), (3,))))
    return batched, contracted, lax.dot_general(a[0], b[0, 0], (((), ()), ((0,), (1,))))


@case("dot", real(3, 4), real(4, 5), real(5, 3))
def einsum(a: Array, b: Array, c: Array) -> Results:
    return jnp.einsum("ij,jk,ki->", a, b, c), jnp.einsum("ii->i", a @ b @ c)


@case("dot", *[real(2, 5, 3, 4, dtype=F32)] * 3)
def causal_attention_f32(q: Array, k: Array, v: Array) -> Results:
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 2
    weights = jax.nn.softmax(jnp.where(jnp.tri(5, dtype=bool), scores, -1e9))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v)


@case("dot", real(5), real(3, 2), wrt=())
def sparse_product(values: Array, x: Array) -> Results:
    columns, starts = np.array([0, 2, 1, 0, 2]), np.array([0, 2, 2, 3, 5])
    a = sparse.BCSR((values, columns, starts), shape=(4, 3))
    return a @ x, a @ x[:, 0]


# Convolution and pooling


@case("conv", real(17), real(4))
def convolve_1d(x: Array, k: Array) -> Results:
    return jnp.convolve(x, k), jnp.correlate(x, k)


@case("conv", real(2, 8, 7, 3, dtype=F32), real(3, 3, 3, 4, dtype=F32))
def conv_strided_nhwc_f32(x: Array, k: Array) -> Results:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, k, (2, 3), "SAME", dimension_numbers=layout)


@case("conv", real(1, 2, 7, 6), real(3, 2, 2, 3))
def conv_dilated(x: Array, k: Array) -> Results:
    atrous = lax.conv_general_dilated(x, k, (1, 2), [(2, 0), (-1, 3)], None, (3, 2))
    transposed = lax.conv_general_dilated(x, k, (1, 1), [(1, 1), (2, 0)], (2, 3))
    return atrous, transposed


@case("conv", real(2, 4, 5, 5), real(6, 2, 3, 2), real(4, 1, 2, 2))
def conv_grouped(x: Array, k: Array, depthwise: Array) -> Results:
    return (
        lax.conv_general_dilated(x, k, (1, 2), "SAME", feature_group_count=2),
        lax.conv_general_dilated(x, depthwise, (1, 1), "VALID", feature_group_count=4),
    )


@case("conv", real(4, 2, 6), real(4, 2, 3))
def conv_batch_grouped(x: Array, k: Array) -> Results:
    return lax.conv_general_dilated(x, k, (1,), "VALID", batch_group_count=2)


@case("pool", real(2, 7, 6))
def max_pool(x: Array) -> Results:
    overlapping = lax.reduce_window(x, -INF, lax.max, (1, 3, 3), (1, 2, 2), "SAME")
    return overlapping, lax.reduce_window(
        x, INF, lax.min, (1, 2, 2), (1, 2, 2), "VALID"
    )


@case("pool", real(7, 6))
def sum_pool(x: Array) -> Results:
    average = lax.reduce_window(x, 0.0, lax.add, (3, 2), (2, 1), "SAME") / 6
    padding = [(1, 0), (2, 1)]
    dilated = lax.reduce_window(
        x, 0.0, lax.add, (2, 2), (1, 2), padding, (2, 1), (1, 3)
    )
    return average, dilated


@case("pool", real(5, 6))
def max_pool_gradient(x: Array) -> Results:
    """A gradient taken by JAX, which exports as select_and_scatter."""

    def loss(v: Array) -> Array:
        return jnp.sin(
            lax.reduce_window(v, -INF, lax.max, (2, 3), (2, 2), "SAME")
        ).sum()

    return jax.grad(loss)(x)


# Data movement


@case("shape", real(4, 5), real())
def pad(x: Array, fill: Array) -> Results:
    general = lax.pad(x, fill, [(1, -2, 1), (-1, 2, 2)])
    return general, jnp.pad(x, ((0, 2), (3, 1))), jnp.pad(x, 2, mode="reflect")


@case("shape", real(7, 10))
def strided_slice(x: Array) -> Results:
    return lax.slice(x, (1, 0), (7, 9), (2, 4)), x[2], x[::-1, 3:], x[1:] - x[:-1]


@case("shape", real(2, 3), real(2, 1), real(2, 4))
def concatenate(a: Array, b: Array, c: Array) -> Results:
    joined = jnp.concatenate([a, b, c, a], 1)
    return joined[:, 2:9], jnp.stack([a, c[:, 1:]]), jnp.tile(b, (2, 3))


@case("shape", real(3, 4, 5))
def reverse_roll(x: Array) -> Results:
    return jnp.flip(x, (0, 2)), jnp.roll(x, 2, 2), jnp.roll(x, (-1, 3), (0, 1))


@case("shape", real(2, 3, 4), real(3, 1))
def transpose_reshape_broadcast(x: Array, y: Array) -> Results:
    shuffled = x.transpose(2, 0, 1).reshape(6, 4).T
    return (
        shuffled,
        lax.broadcast_in_dim(y, (2, 3, 5, 4), (1, 3)),
        x * y * jnp.arange(4),
    )


@case("shape", real(6, 7), given(2, np.int32), given(9, np.int32))
def dynamic_slice(x: Array, inside: Array, beyond: Array) -> Results:
    """Starts out of range are clamped."""
    clamped = lax.dynamic_slice(x, (beyond, -beyond), (3, 2))
    return lax.dynamic_slice(x, (inside, inside), (3, 4)), clamped, x[inside]


@case("shape", real(6, 7), real(2, 3), given(1, np.int32), given(9, np.int32))
def dynamic_update(x: Array, u: Array, inside: Array, beyond: Array) -> Results:
    """The operand is read after it is updated, so it cannot be overwritten."""
    once = lax.dynamic_update_slice(x, u, (inside, inside))
    return once * x, lax.dynamic_update_slice(once, u * u, (inside + 1, beyond))


@case("gather", real(6, 4), ints(3, 5, lo=-6, hi=6))
def take(x: Array, index: Array) -> Results:
    return jnp.take(x, index, 0), x[index, index % 4], x[:, index[0] % 4]


@case("gather", real(3, 6, 2), ints(3, 4, 2, hi=6, dtype=np.int64))
def take_along_axis(x: Array, index: Array) -> Results:
    return jnp.take_along_axis(x, index, 1)


@case("gather", real(5, 3), given([0, 7, 4, -9, 5], np.int32))
def gather_out_of_range(x: Array, index: Array) -> Results:
    return x.at[index].get(mode="clip"), x.at[index].get(mode="fill", fill_value=0.5)


# JAX 0.4 clamps a start that is out of range, but its reverse mode drops that window.
@case(
    "gather",
    real(3, 8, 4),
    given([[0, 1], [7, 0], [3, 2]], np.int32),
    jax_reverses=jax.__version_info__ >= (0, 5),
)
def gather_windows(x: Array, starts: Array) -> Results:
    return jax.vmap(lambda v, s: lax.dynamic_slice(v, (s[0], s[1]), (3, 2)))(x, starts)


@case("scatter", real(5, 3), real(8, 3), given([0, 4, 4, 9, 2, 0, -1, 4], np.int32))
def scatter_add(x: Array, u: Array, index: Array) -> Results:
    """Repeated indices accumulate; those out of range are dropped."""
    return x.at[index].add(u), x.at[index, index % 3].add(u[:, 0])


@case("scatter", real(6, 4), real(3, 4), given([4, 0, 3], np.int32))
def scatter_set(x: Array, u: Array, index: Array) -> Results:
    return x.at[index].set(u), x.at[1:4, ::2].set(u[:, :2]), x.at[2, 1].set(u[0, 0])


@case("scatter", real(6), real(4, hi=1.3), given([4, 0, 3, 1], np.int32))
def scatter_mul_max(x: Array, u: Array, index: Array) -> Results:
    product = x.at[index].multiply(u, unique_indices=True)
    return product, x.at[index // 2].max(u), x.at[index // 2].min(u)


@case("scatter", real(17, 3), ints(17, hi=5))
def segment_sum(x: Array, segment: Array) -> Results:
    batched = jax.vmap(lambda v, s: jax.ops.segment_sum(v, s, 5))
    columns = batched(x.T, jnp.stack([segment, 4 - segment, segment // 2]))
    return jax.ops.segment_sum(x, segment, 6), columns, jnp.bincount(segment, length=5)


@case("sort", real(4, 17))
def sort(x: Array) -> Results:
    return jnp.sort(x), jnp.sort(x, 0, descending=True), x.argsort(), jnp.median(x, 1)


@case("sort", ints(33, hi=4), ints(33, hi=3), real(33))
def stable_sort_by_keys(major: Array, minor: Array, x: Array) -> Results:
    return tuple(lax.sort((major, minor, x), num_keys=2, is_stable=True))


@case("sort", real(3, 17, dtype=F32))
def top_k(x: Array) -> Results:
    return tuple(lax.top_k(x, 4))


@case("sort", real(9, lo=0.1, hi=3.9), real(5))
def interpolate(x: Array, table: Array) -> Results:
    return jnp.interp(x, jnp.arange(5.0), table)


# Fourier transforms


@case("fft", cplx(2, 16), cplx(17))
def fft(a: Array, prime: Array) -> Results:
    return jnp.fft.fft(a), jnp.fft.ifft(prime), jnp.fft.fft2(a[:, :6])


@case("fft", real(3, 12), real(9))
def rfft(even: Array, odd: Array) -> Results:
    return jnp.fft.rfft(even), jnp.fft.rfft(odd), jnp.fft.rfft2(even)


@case("fft", cplx(2, 5))
def irfft(z: Array) -> Results:
    """Imaginary parts at frequency zero and at Nyquist are ignored."""
    return jnp.fft.irfft(z, 8), jnp.fft.irfft(z, 9)


@case("fft", real(6, 10, dtype=F32), real(6, 6, dtype=F32))
def spectral_filter_f32(x: Array, gain: Array) -> Results:
    return jnp.fft.irfft2(jnp.fft.rfft2(x) * gain, x.shape)


# Control flow


@case("control", positive(5), real(5))
def cond(x: Array, y: Array) -> Results:
    """The branch not taken would yield NaN, as would its derivative."""

    def pick(v: Array) -> Array:
        return lax.cond(v.sum() > 0, lambda: jnp.sqrt(v) * y, lambda: jnp.sqrt(-v) + y)

    return pick(x), pick(-x)


@case("control", real(4), given([1, 0, 2, 7, -1], np.int32))
def switch_in_scan(x: Array, choices: Array) -> Results:
    def step(v: Array, choice: Array) -> tuple[Array, Array]:
        return lax.switch(choice, [jnp.sin, lambda u: u * x, jnp.flip], v), v.sum()

    return lax.scan(step, x, choices)


@case("control", real(7, 3, dtype=F32), real(4, 3, dtype=F32), real(4, 4, dtype=F32))
def scan_rnn_f32(xs: Array, u: Array, w: Array) -> Results:
    def step(h: Array, x: Array) -> tuple[Array, Array]:
        h = jnp.tanh(w @ h + u @ x)
        return h, h

    return lax.scan(step, jnp.zeros(4, F32), xs)


@case("control", real(6, 2), cplx(2))
def scan_reversed_complex(xs: Array, z: Array) -> Results:
    def step(c: Array, x: Array) -> tuple[Array, Array]:
        return c * jnp.exp(1j * x) + 0.1, c.real

    return lax.scan(step, z, xs, reverse=True)


@case("control", real(3), real(3), real(3))
def fori_rotating_carry(a: Array, b: Array, c: Array) -> Results:
    """Carried values change places, and one only later depends on the arguments."""

    def body(i: Array, s: tuple[Array, ...]) -> tuple[Array, ...]:
        return s[1], s[2], s[3], jnp.sin(s[0] + i) * c

    return lax.fori_loop(2, 9, body, (a, b, jnp.ones(3), jnp.zeros(3)))


@case("control", real(9))
def fori_in_place(x: Array) -> Results:
    return lax.fori_loop(1, 9, lambda i, v: v.at[i].set(v[i] * v[i - 1] + x[i]), x)


@case("control", real(17), real(lo=0.1, hi=0.3))
def fori_long_stencil(u: Array, rate: Array) -> Results:
    def step(_: Array, v: Array) -> Array:
        return v + 0.1 * rate * (jnp.roll(v, 1) - 2 * v + jnp.roll(v, -1) - v**3)

    return lax.fori_loop(0, 300, step, u)


@case("control", real(3, 4), real(4))
def nested_loops(xs: Array, w: Array) -> Results:
    def outer(c: Array, x: Array) -> tuple[Array, Array]:
        c = lax.fori_loop(0, 4, lambda j, v: jnp.sin(v * w + x[j]), c)
        return c, c @ x

    return lax.scan(outer, w, xs)


@case("control", positive(4), jax_reverses=False)
def while_until_large(x: Array) -> Results:
    def body(s: tuple[Array, Array]) -> tuple[Array, Array]:
        return 1.1 * s[0] + 0.1 * jnp.sin(s[0] * x), s[1] + 1

    return lax.while_loop(lambda s: s[0].sum() < 20, body, (x, jnp.int32(0)))


@case("control", positive(3), given(0, np.int32), jax_reverses=False)
def while_zero_trips(x: Array, n: Array) -> Results:
    return lax.fori_loop(0, n, lambda _, v: jnp.log(-v), x * x)


@case("control", real(4), given(5, np.int32), jax_reverses=False)
def while_triangular(x: Array, n: Array) -> Results:
    """The inner trip count changes with each outer trip."""

    def outer(i: Array, v: Array) -> Array:
        return lax.fori_loop(0, i, lambda _, u: jnp.cos(u) * x + 0.3 * v, v)

    return lax.fori_loop(0, n, outer, x)


@case("control", given([0.3, 1.7, 4.1, 30.0]), jax_reverses=False)
def while_vmapped(x: Array) -> Results:
    return jax.vmap(
        lambda s: lax.while_loop(lambda v: v < 9, lambda v: 1.5 * v + s, s)
    )(x)


@case("control", real(5), real(5, 5))
def checkpoint_and_calls(x: Array, w: Array) -> Results:
    layer = jax.jit(lambda v: jnp.tanh(w @ v))
    return lax.optimization_barrier(jax.checkpoint(layer)(layer(x))) * layer(-x)


# Linear algebra: LAPACK custom calls. Results do not depend on a choice of signs.


@case("linalg", matrix(5, 5), real(5, 2))
def solve(a: Array, b: Array) -> Results:
    return jnp.linalg.solve(a, b)


@case("linalg", matrix(2, 3, 3, dtype=F32))
def inverse_batched_f32(a: Array) -> Results:
    return jnp.linalg.inv(a)


@case("linalg", matrix(3, 3, dtype=complex), cplx(3))
def solve_complex(a: Array, b: Array) -> Results:
    return jnp.linalg.solve(a, b)


@case("linalg", matrix(5, 5, spd=True), real(5, 2))
def cholesky(a: Array, b: Array) -> Results:
    lower = jnp.linalg.cholesky(a)
    return lower, sla.cho_solve((lower, True), b)


@case("linalg", matrix(4, 4, spd=True), real(4, 3))
def triangular_solve(a: Array, b: Array) -> Results:
    """The other triangle is never read, so its gradient is zero."""
    unit = sla.solve_triangular(a, b, trans=1, lower=True, unit_diagonal=True)
    return sla.solve_triangular(a, b), unit


@case("linalg", matrix(5, 3))
def qr(a: Array) -> Results:
    q, r = jnp.linalg.qr(a)
    signs = jnp.sign(jnp.diagonal(r))
    return q * signs, r * signs[:, None]


@case("linalg", matrix(4, 4, spd=True))
def eigh(a: Array) -> Results:
    values, vectors = jnp.linalg.eigh(a)
    return values, vectors**2, (vectors * jnp.log(values)) @ vectors.T


@case("linalg", matrix(5, 3))
def svd(a: Array) -> Results:
    u, s, vt = jnp.linalg.svd(a, full_matrices=False)
    return s, u @ vt, vt**2, jnp.linalg.svd(a.T, compute_uv=False)


@case("linalg", matrix(5, 5))
def slogdet(a: Array) -> Results:
    return *jnp.linalg.slogdet(a), *jnp.linalg.slogdet(-a)


# Zero-size arrays


@case("empty", real(0, 3), real(2, 3))
def empty_operands(e: Array, x: Array) -> Results:
    reduced = e.sum(0) + x, e.prod(0) * x, (e > 0).all(0)
    return (
        jnp.sin(e),
        jnp.concatenate([e, x, e]),
        lax.pad(e, 1.0, [(1, 1, 0)] * 2),
        *reduced,
    )


@case("empty", real(3, 0), real(0, 4), real(4))
def empty_contraction(a: Array, b: Array, x: Array) -> Results:
    return a @ b + x, b @ x, x[2:2]


# Half precision. XLA may keep more precision than asked, hence the loose tolerances.


@case("half", real(5, 8, dtype=F32), real(8, 3, dtype=F32), tol=2e-2)
def bf16_layer(x: Array, w: Array) -> Results:
    x, w = x.astype(jnp.bfloat16), w.astype(jnp.bfloat16)
    return jnp.matmul(x, w, preferred_element_type=F32), jnp.tanh(x @ w).astype(F32)


@case("half", real(17, dtype=np.float16), real(17, dtype=F32), tol=3e-3)
def f16_elementwise(x: Array, y: Array) -> Results:
    z = jnp.exp(x) * y.astype(np.float16) + 0.25
    return z, z.astype(F32).sum()


@case(
    "half", given([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, -0.1, 7e4, 1e-6], F32), wrt=()
)
def half_rounding(x: Array) -> Results:
    """Narrowing rounds to nearest, ties to even; the bits must match exactly."""
    narrow = x.astype(jnp.bfloat16), x.astype(np.float16)
    reduced = lax.reduce_precision(x, exponent_bits=8, mantissa_bits=7)
    return *(v.view(np.uint16) for v in narrow), reduced.view(np.uint32)


# Integers


@case(
    "integer", ints(17, lo=-99, hi=99), given([7, -7, 3, -2, 1] * 3 + [5, 64], np.int32)
)
def integer_arithmetic(a: Array, b: Array) -> Results:
    division = lax.div(a, b), lax.rem(a, b), a // b, a % b
    return *division, a * b - jnp.abs(a), jnp.sign(a), jnp.maximum(a, b), a**3


@case("integer", ints(17, hi=2**32, dtype=np.uint32), ints(17, hi=32, dtype=np.uint32))
def bit_operations(a: Array, n: Array) -> Results:
    signed = a.view(np.int32) >> n.view(np.int32)
    counts = lax.population_count(a), lax.clz(a >> n)
    return (a & (a >> n)) | ~(a << n), a ^ n, a > 2**31, a // (n + 1), signed, *counts


@case(
    "integer", ints(3, 8, lo=-128, hi=128, dtype=np.int8), ints(8, hi=2**62, dtype=int)
)
def integer_wrapping_and_casts(a: Array, big: Array) -> Results:
    casts = (
        a.astype(np.uint16),
        big.astype(np.int16),
        big.view(np.uint8),
        a.astype(bool),
    )
    dot = jnp.matmul(a, a.T, preferred_element_type=np.int32)
    return (
        a * a + a,
        big * big,
        dot,
        (a > 0).any(0),
        (a > -99).all(1),
        a.argmax(1),
        *casts,
    )


@case("integer", given([27, 1, 6, 97], np.int64))
def collatz(start: Array) -> Results:
    def step(s: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(s[0] % 2 == 0, s[0] // 2, 3 * s[0] + 1), s[1] + 1

    return lax.map(lambda n: lax.while_loop(lambda s: s[0] > 1, step, (n, 0))[1], start)


# Threefry random numbers


@case("random", KEY)
def random_bits(key: Array) -> Results:
    a, b = jax.random.split(key)
    return a, jax.random.bits(a, (3, 5), np.uint32), jax.random.permutation(b, 9)


@case("random", KEY, real(17), positive(17), tol=TOLERANCE_F32)
def random_normal_dropout(key: Array, mean: Array, scale: Array) -> Results:
    sample = mean + scale * jax.random.normal(key, (17,), F32)
    keep = jax.random.uniform(jax.random.fold_in(key, 1), (17,), F32) < 0.7
    return jnp.where(keep, sample, 0)
