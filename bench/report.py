"""Turn a race into the table and the chart of docs/performance.md.

    python bench/race.py --json race.json --keep race
    python bench/report.py race.json race --chart docs/performance.svg

A workload's limit is the longer of two times: its kernels' bytes at the speed of
adding two arrays in as much memory, and their arithmetic at the processor's peak.
"""

import argparse
import json
import math
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

REAGENT = os.environ.get("REAGENT", "build/reagent")
ADD = """func.func @main(%x: {t}, %y: {t}) -> {t} {{
  %z = stablehlo.add %x, %y : {t}
  return %z : {t}
}}"""


def output_of(*command: str | Path) -> subprocess.CompletedProcess[str]:
    """Run a command that must succeed."""
    return subprocess.run(command, capture_output=True, text=True, check=True)


def peak_operations(folder: Path) -> float:
    """Measure the f32 operations a second of all cores."""
    source, program = Path(__file__).parent / "peak" / "fma.c", folder / "fma"
    output_of("cc", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", program)
    return float(output_of(program).stdout) * len(os.sched_getaffinity(0))


def bandwidth(footprint: int, folder: Path) -> float:
    """Measure the bytes a second of an addition that fills this much memory."""
    count = max(footprint // 12, 1024)
    program, inputs = folder / "add.mlir", folder / "add.npz"
    program.write_text(ADD.format(t=f"tensor<{count}xf32>"))
    np.savez(inputs, *np.ones((2, count), np.float32))
    report = json.loads(output_of(REAGENT, "bench", program, inputs, "--json").stdout)
    return 12 * count / float(report["run_min_s"])


def limit_ms(row: dict[str, Any], kept: Path, peak: float, folder: Path) -> Any:
    """Return the least time that the workload's kernels allow, and what sets it."""
    program, inputs = kept / f"{row['name']}.mlir", kept / f"{row['name']}.npz"
    table = output_of(REAGENT, "bench", program, inputs, "--json", "--profile").stderr
    kinds = [line.split() for line in table.split("\n\n")[1].splitlines()[1:]]
    with np.load(inputs) as arrays:
        wide = any(x.real.dtype == np.float64 for x in arrays.values())
    moving = sum(float(k[-4]) for k in kinds) / bandwidth(row["peak_bytes"], folder)
    computing = sum(float(k[-2]) for k in kinds) / (peak / 2 if wide else peak)
    return max((1e3 * moving, "bytes"), (1e3 * computing, "arithmetic"))


def chart(rows: list[dict[str, Any]]) -> str:
    """Draw each speed-up as a bar on a logarithmic axis."""
    left, doubling, pitch, height = 150, 60, 18, 18 * len(rows) + 30
    parts = [f'<rect width="700" height="{height}" fill="white"/>']
    for power in range(9):
        x = left + power * doubling
        parts += [
            f'<path d="M{x} 0V{height - 22}" stroke="#ddd"/>',
            f'<text x="{x}" y="{height - 8}" text-anchor="middle">{2**power}x</text>',
        ]
    for i, row in enumerate(rows):
        y, speedup = 6 + i * pitch, row["run_speedup"]
        end = left + doubling * math.log2(speedup)
        parts += [
            f'<text x="6" y="{y + 11}">{row["name"]}</text>',
            f'<path d="M{left} {y + 7}H{end:.0f}" stroke="#2a6fb0" stroke-width="13"/>',
            f'<text x="{max(end, left) + 5:.0f}" y="{y + 11}">{speedup:.1f}</text>',
        ]
    size = f'width="700" height="{height}" font-family="sans-serif" font-size="12"'
    body = "\n".join(parts)
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n{body}\n</svg>\n'


def main() -> None:
    """Print the table, and write the chart."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("race", type=Path, help="from race.py --json")
    parser.add_argument("kept", type=Path, help="the folder of race.py --keep")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    workloads = json.loads(options.race.read_text())["workloads"]
    rows = [row for row in workloads if row["family"] != "overhead"]
    print("| workload | XLA, ms | ours, ms | run | compile | memory | of its limit |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        peak = peak_operations(Path(scratch))
        for row in rows:
            limit, bound = limit_ms(row, options.kept, peak, Path(scratch))
            print(
                f"| `{row['name']}` | {row['jax_run_ms']:.3g} | {row['run_ms']:.3g}"
                f" | {row['run_speedup']:.2f}x | {row['compile_speedup']:.1f}x"
                f" | {row['memory_saving']:.2f}x"
                f" | {limit / row['run_ms']:.0%} ({bound}) |"
            )
    print(f"\nThe peak was {peak / 1e9:.0f} GFLOP/s in f32.")
    if options.chart:
        options.chart.write_text(chart(rows))


if __name__ == "__main__":
    main()
