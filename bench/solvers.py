"""Race the sparse matrices and the solvers against C, SciPy, Diffrax and NumPyro.

Each job checks its results before it reports, and all run on one processor.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

Array: TypeAlias = np.ndarray[Any, Any]
Arrays: TypeAlias = dict[str, Any]

SIDE = 500  # of the mesh, in nodes


def run(command: list[str], inputs: Arrays) -> Arrays:
    """Run a command on a file of inputs, and return its outputs and its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("in.npz", "out.npz", "peak")]
        np.savez(paths[0], **inputs)
        measure = ["/usr/bin/time", "-f", "%M", "-o", paths[2]]
        subprocess.run([*measure, *command, *paths[:2]], check=True)
        return {**np.load(paths[1]), "mib": int(Path(paths[2]).read_text()) / 1024}


def agree(ours: Array, theirs: Array, tolerance: float) -> None:
    error = np.max(np.abs(ours - theirs)) / np.max(np.abs(theirs))
    if not error <= tolerance:
        raise SystemExit(f"error: the results differ by {error:.1e}")


def report(what: str, ours: float, theirs: float, target: float, note: str) -> bool:
    """Print a line, and tell whether the ratio meets its target."""
    met = bool(theirs >= target * ours)
    ratio = f"{theirs / ours:6.2f}x (target {target}x){'' if met else ' MISSED'}"
    print(f"{what:34} {ours:10.4g} {theirs:10.4g} {ratio}  {note}", flush=True)
    return met


def make_mesh() -> Arrays:
    """Return triangles on a jittered grid, with their stiffness matrices."""
    rng = np.random.default_rng(0)
    ids = np.arange(SIDE * SIDE, dtype=np.int32).reshape(SIDE, SIDE)
    places = np.stack(np.divmod(ids.ravel(), SIDE), 1)
    boundary = ((places == 0) | (places == SIDE - 1)).any(1)
    points = (places + rng.uniform(-0.2, 0.2, places.shape)) / SIDE
    a, b, c, d = ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:], ids[:-1, 1:]
    triangles = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    edges = np.roll(points[triangles], 1, 1) - np.roll(points[triangles], -1, 1)
    areas = np.abs(np.linalg.det(edges[:, :2])) / 2
    return {
        "triangles": triangles,
        "stiffness": edges @ edges.mT / (4 * areas[:, None, None]),
        "boundary": boundary,
        "load": np.bincount(triangles.ravel(), np.repeat(areas, 3)) * 10,
        "k": rng.uniform(0.5, 1.5, len(triangles)),
        "u": np.sin(points.sum(1) * 5),
    }


def local_flows(mesh: Arrays, u: Array) -> tuple[Array, Array]:
    corners = u[mesh["triangles"]]
    return corners.mean(1), np.einsum("tij,tj->ti", mesh["stiffness"], corners)


def residual(mesh: Arrays, u: Array) -> Array:
    mean, flows = local_flows(mesh, u)
    flows *= (mesh["k"] * (1 + mean**2))[:, None]
    total = np.bincount(mesh["triangles"].ravel(), flows.ravel())
    return np.where(mesh["boundary"], u, total - mesh["load"])


def jacobian(mesh: Arrays, u: Array) -> Any:
    """Return the residual's Jacobian, by hand."""
    triangles, k = mesh["triangles"], mesh["k"]
    mean, flows = local_flows(mesh, u)
    blocks = mesh["stiffness"] * (k * (1 + mean**2))[:, None, None]
    blocks += (flows * (k * mean * 2 / 3)[:, None])[:, :, None]
    blocks[mesh["boundary"][triangles]] = 0
    places = np.repeat(triangles, 3), np.tile(triangles, 3).ravel()
    inner = scipy.sparse.csr_array((blocks.ravel(), places))
    return inner + scipy.sparse.diags_array(mesh["boundary"].astype(float))


def scipy_newton(inputs: str, outputs: str) -> None:
    """Solve with the ordering that Reagent picks, and keep the last factors."""
    mesh = dict(np.load(inputs))
    start = time.perf_counter()
    u = np.zeros_like(mesh["load"])
    while True:
        factors = scipy.sparse.linalg.splu(
            jacobian(mesh, u).tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0.01,
            options={"SymmetricMode": True},
        )
        step = factors.solve(residual(mesh, u))
        u -= step
        if np.abs(step).max() <= 1e-7 * np.abs(u).max():  # the next would be its square
            break
        del factors
    adjoint = np.where(mesh["boundary"], 0, factors.solve(2 * u / len(u), "T"))
    mean, flows = local_flows(mesh, u)
    gradient = -(1 + mean**2) * np.sum(flows * adjoint[mesh["triangles"]], 1)
    np.savez(outputs, gradient=gradient, seconds=time.perf_counter() - start)


def race_product(program: str) -> bool:
    mesh = make_mesh()
    a = jacobian(mesh, mesh["u"])
    a.sort_indices()
    parts = {"starts": a.indptr, "columns": a.indices, "values": a.data}
    out = run([program, "product"], parts | {"x": mesh["u"]})
    agree(out["ours.result.0"], a @ mesh["u"], 1e-10)
    agree(out["loop"], a @ mesh["u"], 1e-10)
    return report(
        "CSR product, C loop", out["ours.seconds"], out["loop_seconds"], 1, ""
    )


def race_jacobian(program: str) -> bool:
    mesh = make_mesh()
    out = run([program, "jacobian"], mesh)
    ours = scipy.sparse.csr_array((out["ours.result.0"], out["columns"], out["starts"]))
    probe = np.random.default_rng(1).normal(size=len(mesh["u"]))
    agree(ours @ probe, jacobian(mesh, mesh["u"]) @ probe, 1e-12)
    allowed = 2 * out["colours"] * out["residual.seconds"]
    note = f"{out['colours']} colours; first call {out['ours.first']:.2f} s"
    return report(
        "Jacobian, 2 residuals a colour", out["ours.seconds"], allowed, 1, note
    )


def race_newton(program: str) -> bool:
    mesh = make_mesh()
    with tempfile.TemporaryDirectory() as cache:
        command = ["env", f"XDG_CACHE_HOME={cache}", program, "newton"]
        ours, cached = run(command, mesh), run(command, mesh)
    theirs = run([sys.executable, __file__, "--scipy-newton"], mesh)
    agree(ours["result.1"], theirs["gradient"], 1e-6)
    note = f"first call {ours['first']:.2f} s"
    fast = report("Newton, SciPy", ours["seconds"], theirs["seconds"], 1.5, note)
    small = [
        report("  its memory in MiB", out["mib"], theirs["mib"], 1, how)
        for out, how in ((ours, "compiling with LLVM"), (cached, "code from the cache"))
    ]
    return fast and all(small)


def race_fit(program: str, job: str) -> bool:
    """Time a misfit and its gradient, at Reagent's default tolerances."""
    import diffrax
    import jax
    import jax.numpy as jnp

    def predators(_: Any, y: Any, k: Any) -> Any:
        meetings = y[0] * y[1]
        return jnp.stack([k[0] * y[0] - k[1] * meetings, k[2] * meetings - k[3] * y[1]])

    def robertson(_: Any, y: Any, k: Any) -> Any:
        slow, fast, back = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
        return jnp.stack([back - slow, slow - fast - back, fast])

    stiff = job == "stiff"
    start = np.array([1.0, 0, 0] if stiff else [1.0, 1.0])
    times = np.r_[0, np.logspace(-3, 5, 49)] if stiff else np.linspace(0, 20, 50)
    logs = np.log([0.04, 3e7, 1e4] if stiff else [1.5, 1, 1, 3])

    def solve(at: Any) -> Any:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(robertson if stiff else predators),
            diffrax.Kvaerno5() if stiff else diffrax.Tsit5(),
            *(times[0], times[-1], None, jnp.asarray(start), jnp.exp(at)),
            saveat=diffrax.SaveAt(ts=times),
            stepsize_controller=diffrax.PIDController(rtol=1e-6, atol=1e-9),
        ).ys

    data = np.asarray(solve(logs + 0.1 * np.cos(np.arange(len(logs)))))
    fit = jax.jit(jax.value_and_grad(lambda at: jnp.sum((solve(at) - data) ** 2)))
    value, gradient = fit(logs)
    theirs = min(
        timeit.repeat(lambda: fit(logs)[1].block_until_ready(), number=1, repeat=20)
    )
    ours = run(
        [program, job], {"start": start, "times": times, "logs": logs, "data": data}
    )
    agree(ours["result.0"], np.asarray(value), 1e-3)
    agree(ours["result.1"], np.asarray(gradient), 1e-3)
    note = f"first call {ours['first']:.2f} s"
    return report(f"{job} fit, Diffrax", ours["seconds"], theirs, 5, note)


def race_nuts(program: str) -> bool:
    """Compare the seconds for each effective draw of the worst variable."""
    import jax
    import jax.numpy as jnp
    from numpyro.diagnostics import effective_sample_size
    from numpyro.infer import MCMC, NUTS

    rng = np.random.default_rng(0)
    group, feature = rng.integers(0, 85, 919), rng.normal(size=919)
    y = (
        1.5
        + 0.3 * rng.normal(size=85)[group]
        - 0.7 * feature
        + 0.75 * rng.normal(size=919)
    )
    start = np.zeros(89)

    def potential(x: Any) -> Any:
        expected = (x[0] + jnp.exp(x[2]) * x[4:])[group] + x[1] * feature
        misses = (y - expected) * jnp.exp(-x[3])
        return (x @ x + misses @ misses) / 2 + len(y) * x[3]

    @jax.jit
    def chain(key: Any) -> Any:
        kernel = NUTS(potential_fn=potential)
        mcmc = MCMC(kernel, num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(key, init_params=jnp.asarray(start))
        return mcmc.get_samples()

    keys = jax.random.split(jax.random.key(0), 4)
    compiled = chain.lower(keys[0]).compile()
    began = time.perf_counter()
    theirs = np.stack([compiled(key) for key in keys])
    seconds = time.perf_counter() - began
    out = run(
        [program, "nuts"], {"group": group, "feature": feature, "y": y, "start": start}
    )
    ours = out["result.0"]
    sizes = [effective_sample_size(draws) for draws in (ours, theirs)]
    error = theirs.std((0, 1)) * np.sqrt(1 / sizes[0] + 1 / sizes[1])
    if not np.all(np.abs(ours.mean((0, 1)) - theirs.mean((0, 1))) < 5 * error):
        raise SystemExit("error: the posterior means differ")
    note = f"{sizes[0].min():.0f} and {sizes[1].min():.0f} effective draws"
    costs = out["seconds"] / sizes[0].min(), seconds / sizes[1].min()
    return report("NUTS, NumPyro", *costs, 3, note)


JOBS: dict[str, Callable[[str], bool]] = {
    "product": race_product,
    "jacobian": race_jacobian,
    "newton": race_newton,
    "explicit": lambda program: race_fit(program, "explicit"),
    "stiff": lambda program: race_fit(program, "stiff"),
    "nuts": race_nuts,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/bench/solvers")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--scipy-newton", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.scipy_newton:
        scipy_newton(*options.scipy_newton)
        return 0
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ |= {"JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}
    print(f"{'job and peer, in seconds':34} {'Reagent':>10} {'peer':>10}")
    met = [JOBS[job](options.program) for job in options.only]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
