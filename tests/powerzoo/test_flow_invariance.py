"""How a network is written down changes nothing in its power flow."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from networks import random_feeder, random_mesh
from numpy.testing import assert_allclose
from reference import published, renumbered, reversed_lines

from powerzoo.powerflow import solve

TOTALS = ("p_loss_mw", "q_loss_mvar", "p_slack_mw", "q_slack_mvar")


def assert_invariant(case, method, seed):
    rng = np.random.default_rng(seed)
    buses, lines = rng.permutation(case.n_bus), rng.permutation(case.n_line)
    flipped = rng.random(case.n_line) < 0.5
    other = renumbered(reversed_lines(case, flipped), rng.permutation(3 * case.n_bus))
    other = replace(
        other, bus=other.bus[buses], gen=rng.permutation(other.gen), branch=other.branch[lines]
    )
    one, two = solve(case, method=method), solve(other, method=method)
    assert one.converged
    for name in ("vm_pu", "va_deg"):
        assert_allclose(getattr(two, name), getattr(one, name)[buses], atol=1e-6, err_msg=name)
    for name in TOTALS:
        assert getattr(two, name) == pytest.approx(getattr(one, name), abs=1e-5), name
    kept = ~flipped[lines]
    assert_allclose(two.p_from_mw[kept], one.p_from_mw[lines][kept], atol=1e-5)


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (random_feeder, "sweep"),
        (random_feeder, "newton"),
        (random_mesh, "newton"),
        (random_mesh, "dc"),
    ],
)
@given(n_bus=st.integers(5, 40), seed=st.integers(0, 2**32), n_sources=st.integers(1, 3))
def test_random_networks(make, method, n_bus, seed, n_sources):
    assert_invariant(make(n_bus, seed, n_sources), method, seed)


@pytest.mark.parametrize("method", ["newton", "dc"])
@given(name=st.sampled_from(["5", "24_ieee_rts", "89pegase", "300"]), seed=st.integers(0, 2**32))
def test_published_networks(method, name, seed):
    assert_invariant(published(name), method, seed)
