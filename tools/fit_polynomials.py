"""Fits the polynomials of the special functions and the vector maths, and writes their headers.

Run it from the project's root, with mpmath installed: python tools/fit_polynomials.py

Each fit is a Remez exchange on a fixed grid. Coefficients are rounded one at a time, lowest first,
and the rest are fitted again, so that they make up for the rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.dps = 60
GRID = 240
REFITS = 4  # rounding the higher coefficients no longer matters
Function = Callable[[mp.mpf], mp.mpf]


@dataclass
class Fit:
    """`count` coefficients of `function` on [low, high], for a type of `bits` significant bits."""

    name: str
    about: str
    function: Function
    low: float
    high: float
    count: int
    bits: int
    weight: Function | None = None  # of the error; without one, it is relative


def peaks(errors: list[mp.mpf], count: int) -> list[int]:
    """The places of up to `count` extrema of alternating sign, the largest among them."""
    found = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[found[-1]] > 0):
            found.append(i)
        elif abs(error) > abs(errors[found[-1]]):
            found[-1] = i
    while len(found) > count:
        found.pop(0 if abs(errors[found[0]]) < abs(errors[found[-1]]) else -1)
    return found


def remez(rows: list[list[mp.mpf]], targets: list[mp.mpf]) -> list[mp.mpf]:
    """The c that makes the largest |rows[i] . c - targets[i]| about least."""
    count = len(rows[0])
    places = [round(i * (GRID - 1) / count) for i in range(count + 1)]
    best = (mp.inf, [])
    for _ in range(5):
        system = mp.matrix([[*rows[p], (-1) ** i] for i, p in enumerate(places)])
        c = list(mp.lu_solve(system, mp.matrix([targets[p] for p in places])))[:count]
        errors = [mp.fdot(row, c) - t for row, t in zip(rows, targets, strict=True)]
        best = min(best, (max(map(abs, errors)), c))
        following = peaks(errors, count + 1)
        if len(following) <= count or following == places:
            break
        places = following
    return best[1]


def table(fit: Fit) -> str:
    """The C definition of the fit's coefficients, lowest power first."""
    middle, half = (fit.high + fit.low) / 2, (fit.high - fit.low) / 2
    xs = [middle - half * mp.cospi((i + mp.mpf(0.5)) / GRID) for i in range(GRID)]
    ys = [fit.function(x) for x in xs]
    weights = [abs(fit.weight(x) if fit.weight else 1 / y) for x, y in zip(xs, ys, strict=True)]
    rows = [[w * x**k for k in range(fit.count)] for x, w in zip(xs, weights, strict=True)]
    targets = [w * y for y, w in zip(ys, weights, strict=True)]
    c: list[mp.mpf] = []
    for k in range(fit.count):
        # Refitting needs powers that keep their sign, or an interval on which they hardly matter.
        if k == 0 or (k < REFITS and fit.low * fit.high >= 0):
            c[k:] = remez([row[k:] for row in rows], targets)
        with mp.workprec(fit.bits):
            c[k] = +c[k]
        targets = [t - c[k] * row[k] for row, t in zip(rows, targets, strict=True)]
    error = float(mp.log(max(map(abs, targets)), 2))
    digits = ", ".join(f"{float(x):.9g}" if fit.bits == 24 else repr(float(x)) for x in c)
    return (
        f"/* {fit.about}, on [{fit.low:.4g}, {fit.high:.4g}]; error 2^{error:.1f} */\n"
        f"static const double {fit.name}[] = {{{digits}}};\n"
    )


def write(path: str, fits: list[Fit]) -> None:
    guard = path.removeprefix("src/").upper().replace("/", "_").replace(".", "_")
    Path(path).write_text(
        "/* Polynomials in t, lowest power first. Written by tools/fit_polynomials.py. */\n"
        f"#ifndef {guard}\n#define {guard}\n\n" + "\n".join(map(table, fits)) + "\n#endif\n"
    )


def erf_inv_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def i1_small(t: mp.mpf) -> mp.mpf:
    return mp.besseli(1, mp.sqrt(t)) / mp.sqrt(t)


def i1_large(t: mp.mpf) -> mp.mpf:
    x = 16 / (t + 1)
    return mp.besseli(1, x) * mp.exp(-x) * mp.sqrt(x)


# fmt: off
SPECIAL = [
    Fit("ERF_INV_MIDDLE", "erf_inv(x) / x, where t + 3.125 = -log(1 - x²)",
        lambda t: erf_inv_ratio(t + 3.125), -3.125, 3.125, 24, 53),
    Fit("ERF_INV_TAIL", "The same, where (t + 3.25)² = -log(1 - x²)",
        lambda t: erf_inv_ratio((t + 3.25) ** 2), -0.75, 0.75, 20, 53),
    Fit("ERF_INV_FAR_TAIL", "The same, where (t + 5)² = -log(1 - x²)",
        lambda t: erf_inv_ratio((t + 5) ** 2), -1, 1.01, 17, 53),
    Fit("BESSEL_I1_SMALL", "I1(x) / x, where t = x²", i1_small, 0, 64, 15, 53),
    Fit("BESSEL_I1_LARGE", "I1(x) exp(-x) sqrt(x), where t = 16 / x - 1", i1_large, -1, 1, 25, 53),
]
# fmt: on

if __name__ == "__main__":
    write("src/opt/expand_tables.h", SPECIAL)
