"""Networks for tests and benchmarks."""

from dataclasses import replace

import numpy as np

from powerzoo.case import Case
from powerzoo.case.columns import Branch, Bus, BusType, Gen


def two_buses(r=0.05, x=0.1, p_mw=1.0, q_mvar=0.5, rating_mva=0.0):
    """A source and one load, on a base of 1 MVA so that MW are also pu."""
    return Case(
        "two_buses",
        1.0,
        bus=[
            [1, 3, 0, 0, 0, 0, 1, 1, 0, 10, 1, 1.1, 0.9],
            [2, 1, p_mw, q_mvar, 0, 0, 1, 1, 0, 10, 1, 1.1, 0.9],
        ],
        gen=[[1, 0, 0, 99, -99, 1, 1, 1, 99, 0]],
        branch=[[1, 2, r, x, 0, rating_mva, 0, 0, 0, 0, 1]],
    )


def random_feeder(n_bus, seed, n_sources=1, plain=False):
    """Random trees with shuffled rows and numbers, a few percent below their sources.

    Unless ``plain``, they have shunts, line charging, taps, phase shifts, lines written from the
    far end, open ties, negative loads and generators at PQ buses.
    """
    rng = np.random.default_rng(seed)
    n_line = n_bus - n_sources
    child = np.arange(n_sources, n_bus)
    parent = np.where(rng.random(n_line) < 0.7, child - 1, (rng.random(n_line) * child).astype(int))
    ids = rng.permutation(10 * n_bus)[:n_bus] + 1

    bus = np.tile([0.0, BusType.PQ, 0, 0, 0, 0, 1, 1, 0, 10, 1, 1.1, 0.9], (n_bus, 1))
    bus[:, Bus.id] = ids
    bus[:n_sources, Bus.type] = BusType.SLACK
    bus[:, Bus.Pd] = rng.uniform(0, 8 / n_bus, n_bus)
    bus[:, Bus.Qd] = bus[:, Bus.Pd] * rng.uniform(0, 0.7, n_bus)
    gen = np.tile([0.0, 0, 0, 99, -99, 1, 10, 1, 99, 0], (n_sources, 1))
    gen[:, Gen.bus_id] = ids[:n_sources]

    # Scale the impedances so that the lossless drop to the worst bus is 4%.
    z = rng.uniform(0.2, 1, (n_line, 2))
    carried, drop = bus[:, [Bus.Pd, Bus.Qd]] / 10, np.zeros(n_bus)
    for line in reversed(range(n_line)):
        carried[parent[line]] += carried[child[line]]
    for line in range(n_line):
        drop[child[line]] = drop[parent[line]] + z[line] @ carried[child[line]]
    branch = np.zeros((n_line, len(Branch)))
    branch[:, [Branch.from_bus, Branch.to_bus]] = np.column_stack([ids[parent], ids[child]])
    branch[:, [Branch.r, Branch.x]] = z * 0.04 / drop.max()
    branch[:, Branch.status] = 1

    def sometimes(low, high, count):
        return rng.uniform(low, high, count) * (rng.random(count) < 0.3)

    if not plain:
        bus[:, Bus.Pd] -= sometimes(0, 6 / n_bus, n_bus)
        bus[:, Bus.Gs] = sometimes(0, 1 / n_bus, n_bus)
        bus[:, Bus.Bs] = sometimes(-2 / n_bus, 4 / n_bus, n_bus)
        bus[:n_sources, Bus.Va] = rng.uniform(-10, 10, n_sources)
        gen[:, Gen.Vg] = rng.uniform(0.98, 1.05, n_sources)
        small_units = [[ids[-1], 0.2, 0.1, 9, -9, 1, 10, status, 9, 0] for status in (1, 0)]
        gen = np.vstack([gen, small_units])
        branch[:, Branch.b] = sometimes(0, 0.2 / n_bus, n_line)
        branch[:, Branch.ratio] = sometimes(0.98, 1.02, n_line)
        branch[:, Branch.angle] = sometimes(-2, 2, n_line)
        flipped = rng.random(n_line) < 0.4
        branch[flipped, :2] = branch[flipped, 1::-1]
        branch = np.vstack([branch, [ids[0], ids[-1], 0.1, 0.1, 0.05, 0, 0, 0, 0, 0, 0]])
    return Case(f"random_{n_bus}", 10.0, rng.permutation(bus), gen, rng.permutation(branch))


def random_mesh(n_bus, seed, n_sources=1):
    """A ``random_feeder`` with four more lines, one of them in parallel with another."""
    tree, rng = random_feeder(n_bus, seed, n_sources), np.random.default_rng(seed)
    ties = tree.branch[rng.integers(tree.n_line, size=4)].copy()
    ties[:3, :2] = [rng.choice(tree.bus_ids, 2, replace=False) for _ in range(3)]
    ties[:, Branch.x] += 0.3
    bus = tree.bus.copy()
    bus[:, Bus.Va] = 0
    return replace(tree, bus=bus, branch=np.vstack([tree.branch, ties]))


def ring_behind_a_transformer(shift_deg):
    """A source at 1.02 pu, a transformer, and a ring of three buses; on a base of 1 MVA."""
    loads = [(3, 0, 0), (1, 0, 0), (1, 0.09, 0.03), (1, 0.06, 0.02)]
    lines = [(1, 2, 0.03, 0.1, shift_deg), (2, 3, 0.2, 0.08, 0), (3, 4, 0.2, 0.08, 0)]
    lines.append((2, 4, 0.25, 0.1, 0))
    return Case(
        "ring",
        1.0,
        bus=[[n, *load, 0, 0, 1, 1, 0, 10, 1, 1.1, 0.9] for n, load in enumerate(loads, 1)],
        gen=[[1, 0, 0, 99, -99, 1.02, 1, 1, 99, 0]],
        branch=[[*line, 0, 0, 0, 0, 0, shift, 1] for *line, shift in lines],
    )
