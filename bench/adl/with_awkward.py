"""Races the eight tasks against Awkward Array, on the events and results that adl.c saves.

    python with_awkward.py [--program build/bench/adl] [--events 1000000]

It compares the histograms first, and exits with 1 if they differ or a target is missed.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

TARGET = 3
FIELDS = ("pt", "eta", "phi", "mass", "extra")
Events = dict[str, Any]


def histogram(x: Any, most: float = 200) -> Any:
    values = ak.to_numpy(ak.flatten(x, axis=None))
    return np.histogram(values, bins=100, range=(0, most))[0]


def momenta(p: Any) -> Any:
    """Four-momenta, computed once for each particle and not for each combination."""
    z = p.pt * np.sinh(p.eta)
    e = np.sqrt(p.pt**2 + z**2 + p.mass**2)
    x, y = p.pt * np.cos(p.phi), p.pt * np.sin(p.phi)
    return ak.zip({"x": x, "y": y, "z": z, "e": e, "extra": p.extra})


def total(members: tuple[Any, ...], field: str) -> Any:
    return sum((member[field] for member in members[1:]), members[0][field])


def mass(members: tuple[Any, ...]) -> Any:
    x, y, z, e = (total(members, field) for field in "xyze")
    return np.sqrt(np.maximum(e**2 - (x**2 + y**2 + z**2), 0))


def met(events: Events) -> Any:
    return histogram(events["met"])


def jet_pt(events: Events) -> Any:
    return histogram(events["jets"].pt)


def central_jet_pt(events: Events) -> Any:
    return histogram(events["jets"].pt[abs(events["jets"].eta) < 1])


def met_with_two_jets(events: Events) -> Any:
    return histogram(events["met"][ak.sum(events["jets"].pt > 40, axis=1) >= 2])


def met_with_muon_pair(events: Events) -> Any:
    pairs = ak.unzip(ak.combinations(momenta(events["muons"]), 2))
    m = mass(pairs)
    good = (total(pairs, "extra") == 0) & (m > 60) & (m < 120)
    return histogram(events["met"][ak.any(good, axis=1)])


def trijet(events: Events) -> Any:
    jets = events["jets"][ak.num(events["jets"]) >= 3]
    triples = ak.combinations(momenta(jets), 3)
    off = abs(mass(ak.unzip(triples)) - 172.5)
    best = ak.unzip(triples[ak.argmin(off, axis=1, keepdims=True)])
    tag = np.maximum(np.maximum(best[0].extra, best[1].extra), best[2].extra)
    pt = np.hypot(total(best, "x"), total(best, "y"))
    return np.concatenate([histogram(pt), histogram(tag, 1)])


def isolated_jets(events: Events) -> Any:
    leptons = ak.concatenate([events["muons"], events["electrons"]], axis=1)
    jets = events["jets"][events["jets"].pt > 30]
    both = ak.cartesian([jets, leptons[leptons.pt > 10]], nested=True)
    jet, lepton = ak.unzip(both)
    around = abs(jet.phi - lepton.phi)
    around = np.minimum(around, np.float32(2 * np.pi) - around)
    near = ak.any((jet.eta - lepton.eta) ** 2 + around**2 < 0.4**2, axis=2)
    return histogram(ak.sum(jets.pt[~near], axis=1))


def third_lepton(events: Events) -> Any:
    electrons = ak.with_field(
        events["electrons"], events["electrons"].extra * 2, "extra"
    )
    leptons = ak.concatenate([events["muons"], electrons], axis=1)
    enough = ak.num(leptons) >= 3
    leptons, missing = leptons[enough], events["met"][enough]
    missing_phi = events["met_phi"][enough]
    index = ak.local_index(leptons)
    pairs = ak.combinations(ak.with_field(momenta(leptons), index, "index"), 2)
    pairs = pairs[total(ak.unzip(pairs), "extra") == 0]
    best = ak.firsts(
        pairs[ak.argmin(abs(mass(ak.unzip(pairs)) - 91.2), axis=1, keepdims=True)]
    )
    others = leptons[(index != best["0"].index) & (index != best["1"].index)]
    third = ak.firsts(others[ak.argmax(others.pt, axis=1, keepdims=True)])
    opening = 1 - np.cos(third.phi - missing_phi)
    return histogram(np.sqrt(2 * third.pt * missing * opening))


TASKS: list[Callable[[Events], Any]] = [
    met,
    jet_pt,
    central_jet_pt,
    met_with_two_jets,
    met_with_muon_pair,
    trijet,
    isolated_jets,
    third_lepton,
]


def load(path: Path) -> tuple[Events, list[Any], Any]:
    """The events, Reagent's histograms, and its times."""
    with np.load(path) as file:
        arrays = iter([file[f"arr_{i}"] for i in range(len(file))])
    events = {}
    for kind in ("jets", "muons", "electrons"):
        counts = np.diff(next(arrays))
        events[kind] = ak.unflatten(ak.zip({f: next(arrays) for f in FIELDS}), counts)
    events["met"], events["met_phi"] = ak.Array(next(arrays)), ak.Array(next(arrays))
    return events, [next(arrays) for _ in TASKS], next(arrays)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/bench/adl")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.npz"
        command = [args.program, str(args.events), str(path)]
        all_met = subprocess.run(command, check=False).returncode == 0
        events, histograms, ours = load(path)
    print("\ntask   Reagent ms   Awkward ms  speed-up")
    for i, task in enumerate(TASKS):
        difference = abs(task(events) - histograms[i]).sum()
        is_right = difference <= 4 + 2e-4 * histograms[i].sum()
        theirs = min(timeit.repeat(partial(task, events), number=1, repeat=args.rounds))
        is_fast = theirs >= TARGET * ours[i]
        verdict = "  WRONG" if not is_right else "" if is_fast else "  MISSED"
        row = f"{1e3 * ours[i]:12.2f} {1e3 * theirs:12.2f} {theirs / ours[i]:9.1f}"
        print(f"{i + 1:4} {row}{verdict}")
        all_met &= bool(is_right and is_fast)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
